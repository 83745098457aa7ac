//! Judges the calls that a gateway holds back, and hears how those ended that it let through.
//!
//! A gateway joins a run for each reply, as a hook does for each event, so any replica can take the
//! next request. Only a method whose name ends in `at_once` is sure not to wait for the store.

mod hearing;
mod held;
mod links;
mod turn;

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use leeway_core::effects::Folders;
use leeway_core::ledger::{Labels, RunId, Summary};
use leeway_core::links::Link;
use leeway_formats::{Dialect, Recapped, id_hash, recap};
use leeway_store::Listing;
use lru::LruCache;

use self::hearing::Hearing;
pub use self::turn::HeldTurn;
use crate::host::lock;
use crate::{Error, Run, Supervisor};

/// How the id of every run that a gateway names begins.
pub const RUN_PREFIX: &str = "gateway/";

/// A shorter id is taken for a number that the provider gives to other calls too.
const SHORTEST_RANDOM_ID: usize = 12;
const RUNS_AT_REST: NonZeroUsize = NonZeroUsize::new(256).expect("not zero");
const UNGUARDED_CALLS: NonZeroUsize = NonZeroUsize::new(16_384).expect("not zero");
/// Others hold a run only while they judge a call. One that has died on another machine takes longer.
const LEASE_WAIT: Duration = Duration::from_secs(5);
/// How many of an agent's newest sessions are compared with a conversation that names none.
const SESSIONS_COMPARED: u32 = 32;

/// The guard of one gateway.
pub struct CallGuard {
    supervisor: Supervisor,
    /// Runs as they were left, so that the next call reads only what is new.
    resting: Mutex<LruCache<RunId, Arc<Mutex<Option<Run>>>>>,
    /// Hashes of the ids of calls that turned out not to be guarded, whose results need no store.
    unguarded: Mutex<LruCache<u64, ()>>,
}

/// Where a request's calls are made.
#[derive(Clone, Debug)]
pub struct Scene {
    /// The dialect of the request.
    pub dialect: &'static Dialect,
    /// The run, as the request names it or by its opening.
    pub run: RunId,
    /// Whether its client chose that name. Otherwise its calls may show that it goes on with another.
    pub is_chosen: bool,
    /// The run of its agent's hooks, if that has any.
    pub hooks: Option<Hooks>,
    /// The run's labels.
    pub labels: Labels,
    /// Where its agent says that it works.
    pub folders: Option<Arc<Folders>>,
    /// Whether it is a subagent's, whose task no person has set.
    pub is_a_subagents: bool,
    /// What is known of the history that it continues, which the provider holds.
    pub link: Option<Link>,
}

/// How to find the run that a coding agent's hooks keep.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Hooks {
    /// It has this id.
    Named(RunId),
    /// Its id begins so, and its goal is one of the request's prompts.
    Prefixed(&'static str),
}

impl CallGuard {
    /// Reads nothing yet.
    pub fn new(supervisor: &Supervisor) -> Self {
        Self {
            supervisor: supervisor.clone(),
            resting: Mutex::new(LruCache::new(RUNS_AT_REST)),
            unguarded: Mutex::new(LruCache::new(UNGUARDED_CALLS)),
        }
    }

    /// Whether the settings could ask for anything about a call to `tool`.
    pub fn may_apply_at_once(&self, tool: &str) -> bool {
        // A tool for which the settings cannot be used is held, and then refused.
        self.supervisor.rules_for(tool).map_or(true, |rules| {
            rules.guards(tool) || !rules.config.commands.is_empty() || rules.journals(tool)
        })
    }

    /// Whether the journal may await the result of a call to `tool`, whose id has this hash.
    pub fn may_await_at_once(&self, tool: &str, id: u64) -> bool {
        (tool.is_empty() || self.may_apply_at_once(tool)) && !lock(&self.unguarded).contains(&id)
    }

    fn note_passing(&self, id: &str, is_unguarded: bool) {
        let mut unguarded = lock(&self.unguarded);
        if is_unguarded && id.len() >= SHORTEST_RANDOM_ID {
            unguarded.put(id_hash(id), ());
        } else {
            unguarded.pop(&id_hash(id));
        }
    }

    /// Records how the calls ended whose results `body` has. `answered` has a hash of the latest ones' ids.
    pub fn hear(&self, scene: &Scene, body: &[u8], answered: &[u64]) -> Result<(), Error> {
        let (id, summary) = self.run_of(scene, body, || answered.to_vec())?;
        if summary.in_flight + summary.unknown == 0 {
            return Ok(());
        }
        let recap = recap(scene.dialect, body);
        self.in_run(&id, scene, |run| Hearing::new(run, scene, &recap)?.record_endings())
    }

    /// The run of the agent's hooks, if they have one for this request.
    pub fn run_of_hooks(
        &self,
        scene: &Scene,
        body: &[u8],
    ) -> Result<Option<(RunId, Summary)>, Error> {
        let store = self.supervisor.store()?;
        let found = match &scene.hooks {
            None => None,
            Some(Hooks::Named(id)) => store.run(id)?,
            Some(Hooks::Prefixed(prefix)) => {
                let listing = Listing {
                    search: (*prefix).into(),
                    limit: SESSIONS_COMPARED,
                    ..Listing::default()
                };
                let mut runs = store.runs(&listing)?;
                runs.retain(|it| it.id.as_str().starts_with(prefix) && !it.summary.closed);
                let recap = if runs.is_empty() { Vec::new() } else { recap(scene.dialect, body) };
                let is_a_prompt = |goal: &str| {
                    let has = |it: &Recapped<'_>| matches!(it, Recapped::User { text, .. } if text.contains(goal));
                    !goal.is_empty() && recap.iter().any(has)
                };
                let place = scene.labels.get("repository");
                runs.retain(|it| place.is_none() || it.summary.labels.get("repository") == place);
                runs.into_iter().find(|it| it.summary.goal.as_deref().is_some_and(is_a_prompt))
            }
        };
        Ok(found.map(|run| (run.id, run.summary)))
    }

    /// The run that has the request's journal. `calls` gives hashes of its calls' ids, the latest last.
    fn run_of(
        &self,
        scene: &Scene,
        body: &[u8],
        calls: impl FnOnce() -> Vec<u64>,
    ) -> Result<(RunId, Summary), Error> {
        let found = |id: &RunId| -> Result<_, Error> {
            let run = self.supervisor.store()?.run(id)?;
            Ok((id.clone(), run.map(|it| it.summary).unwrap_or_default()))
        };
        let own = found(&scene.run)?;
        if scene.is_chosen || own.1.effects > 0 {
            return Ok(own);
        }
        if let Some(of_hooks) = self.run_of_hooks(scene, body)? {
            return Ok(of_hooks);
        }
        // A client that slides its window, or has the time in its prompt, opens anew each time.
        self.linked_run(&calls())?.map_or(Ok(own), |id| found(&id))
    }

    /// Lends `work` the run, and returns once all that it recorded is durable.
    fn in_run<T>(
        &self,
        id: &RunId,
        scene: &Scene,
        work: impl FnOnce(&Run) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let slot = Arc::clone(lock(&self.resting).get_or_insert(id.clone(), Arc::default));
        let mut resting = lock(&slot);
        let run = match resting.take().filter(|run| run.wake().unwrap_or(false)) {
            Some(run) => run,
            None => self.open(id)?,
        };
        // A hook knows better than a header where its agent works.
        let known = run.labels()?;
        let is_ours = id.as_str().starts_with(RUN_PREFIX);
        let labels = scene
            .labels
            .clone()
            .into_iter()
            .filter(|(name, _)| is_ours || !known.contains_key(name));
        run.add_labels(labels.collect())?;
        let outcome = work(&run);
        run.step_aside()?;
        *resting = Some(run);
        outcome
    }

    fn open(&self, id: &RunId) -> Result<Run, Error> {
        let options = self.supervisor.run(id.as_str()).join().wait_for_lease(LEASE_WAIT);
        // The run's ledger has only the calls that are guarded, so loops are judged by the transcript.
        let options = options.without_loop_checks();
        let run = match options.clone().open() {
            // The record of the run's first turn may have begun its ledger meanwhile.
            Err(Error::LeaseLost(_)) => options.open(),
            run => run,
        };
        Ok(run?.deferring_messages().masking_writes())
    }
}
