//! Taking a run's lease, and starting an attempt.

use std::sync::Arc;
use std::time::Duration;

use leeway_core::attempt::Attempt;
use leeway_core::drift::Course;
use leeway_core::effects::{Checkpoint, Fate, Opening};
use leeway_core::ledger::{Event, Labels, RunId, Worker};
use leeway_store::StoreError;

use super::embedder::DeferredEmbedder;
use super::lease::Lease;
use super::open_run::OpenRun;
use super::worker::LeaseHolder;
use super::{Owner, Run};
use crate::{Error, Supervisor, host};

const MAX_GOAL_BYTES: usize = 64 << 10;
const MAX_LABELS: usize = 64;
const MAX_LABEL_BYTES: usize = 4096;

/// How to open a run. [`Supervisor::run`] gives one.
#[must_use = "call `open`"]
#[derive(Clone, Debug)]
pub struct RunOptions {
    supervisor: Supervisor,
    id: String,
    goal: Option<String>,
    labels: Labels,
    checkpoint: Option<Checkpoint>,
    joins: bool,
    visits: bool,
    checks_loops: bool,
    wait_for_reviews: Duration,
    wait_for_lease: Duration,
}

impl RunOptions {
    pub(crate) fn new(supervisor: Supervisor, id: String) -> Self {
        Self {
            supervisor,
            id,
            goal: None,
            labels: Labels::new(),
            checkpoint: None,
            joins: false,
            visits: false,
            checks_loops: true,
            wait_for_reviews: Duration::ZERO,
            wait_for_lease: Duration::ZERO,
        }
    }

    /// Says what the run is for. The first 64 KiB are kept.
    pub fn goal(self, goal: impl Into<String>) -> Self {
        let mut goal = goal.into();
        goal.truncate(goal.floor_char_boundary(MAX_GOAL_BYTES));
        Self { goal: Some(goal), ..self }
    }

    /// Says what the run is about, such as its tenant. Scopes, rules, limits and orders go by these.
    ///
    /// A run keeps its labels when it is opened again, and one that is given anew is replaced.
    pub fn labels(
        mut self,
        labels: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.labels.extend(labels.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Says that the agent continues from the state that was saved with this [`Run::checkpoint`].
    pub fn checkpoint(self, checkpoint: Checkpoint) -> Self {
        Self { checkpoint: Some(checkpoint), ..self }
    }

    /// Carries on the current attempt, for an agent that lives in another process, as a hook does.
    ///
    /// The agent keeps every result that it was given, calls in flight stay so, and loop detection
    /// remembers. Leave with [`Run::detach`], which is also what dropping such a run does.
    ///
    /// It reads a snapshot and the latest events, so it stays quick however long the run gets.
    pub fn join(self) -> Self {
        Self { joins: true, ..self }
    }

    /// Opens it only to settle an effect whose key another run needs. Its attempt is not ended.
    pub(crate) fn visit(self, joins: bool) -> Self {
        Self { visits: true, joins, ..self }
    }

    /// Opens it for a caller that shows it only some of the agent's calls.
    pub(crate) fn without_loop_checks(self) -> Self {
        Self { checks_loops: false, ..self }
    }

    /// Makes [`Run::call`] wait this long for a person, before it gives [`Error::NeedsReview`].
    pub fn wait_for_reviews(self, timeout: Duration) -> Self {
        Self { wait_for_reviews: timeout, ..self }
    }

    /// Waits this long for another worker to let go, before it gives [`Error::RunBusy`].
    pub fn wait_for_lease(self, timeout: Duration) -> Self {
        Self { wait_for_lease: timeout, ..self }
    }

    /// A run that stands in for this one while the store cannot be reached. It checks read-only
    /// calls for loops, stores nothing, and refuses all else with the store's `error`.
    #[doc(hidden)]
    pub fn stand_in(self, error: StoreError) -> Result<Run, Error> {
        let holder = self.holder()?;
        let run = self.unread(holder, Lease::Unreachable(error));
        run.add_labels(self.labels)?;
        Ok(run)
    }

    /// Opens the run, or resumes it.
    pub fn open(self) -> Result<Run, Error> {
        let holder = self.holder()?;
        if let Some(other) = self.checkpoint.as_ref().map(Checkpoint::run)
            && *other != holder.run
        {
            let why = format!("the checkpoint is of run `{other}`, not `{}`", holder.run);
            return Err(Error::Invalid(why));
        }
        let renewer = self.supervisor.renewer()?;
        let worker = holder.worker.clone();
        let grant = holder.acquire(&self.supervisor)?;
        let run = self.unread(holder, Lease::Held(grant));
        renewer.watch(Arc::downgrade(&run.open), grant.epoch);
        let visits = self.visits;
        if let Err(error) = self.start_attempt(&run.open, worker) {
            if let Err(Error::LeaseLost(_)) = run.detach() {
                // A gateway's record takes no lease, so the store may still have this one.
                let _ = run.open.release(grant.epoch);
            }
            return Err(error);
        }
        if !visits {
            run.reconcile_all()?;
        }
        Ok(run)
    }

    fn holder(&self) -> Result<LeaseHolder, Error> {
        let worker = host::worker(self.supervisor.archive().is_remote());
        let run: RunId = self.id.parse()?;
        if run.is_shared() {
            return Err(Error::Invalid(format!(
                "the id `{run}` is of a kind that Leeway keeps for itself"
            )));
        }
        check_labels(&self.labels)?;
        Ok(LeaseHolder { run, worker, patience: self.wait_for_lease })
    }

    /// The run, before any of its ledger is read.
    fn unread(&self, holder: LeaseHolder, lease: Lease) -> Run {
        let setup = self.supervisor.drift();
        let mut detector = setup.detector().clone();
        let embedder =
            setup.instrument().embedder().map(|it| Arc::new(DeferredEmbedder::new(it.clone())));
        if let Some(embedder) = &embedder {
            detector = detector.with_embedder(embedder.clone());
            if let Some(course) =
                Course::new(&setup.instrument().clone().with_embedder(embedder.clone()))
            {
                detector = detector.with_course(course);
            }
        }
        let mut attempt =
            Attempt::new(holder.run.clone(), self.supervisor.rules().toolset.clone(), detector);
        if let Some(judge) = self.supervisor.judge() {
            attempt.watch_with(judge.lookout());
        }
        attempt.loops.is_off = !self.checks_loops;
        let open = Arc::new(OpenRun::new(self.supervisor.clone(), holder, lease, attempt));
        let owner = Some(Arc::new(Owner {
            open: Arc::clone(&open),
            is_a_guest: self.joins || self.visits,
        }));
        Run {
            open,
            review_wait: self.wait_for_reviews,
            embedder,
            counts: Arc::default(),
            memory: Arc::default(),
            defers_messages: false,
            masks_writes: false,
            _owner: owner,
        }
    }

    fn start_attempt(mut self, open: &OpenRun, worker: Worker) -> Result<(), Error> {
        open.read(self.joins)?;
        let mut state = open.state()?;
        if state.attempt.journal().summary().erased {
            return Err(Error::RunErased(open.id.clone()));
        }
        let last = state.attempt.journal().worker();
        let predecessor = last.map_or(Fate::Dead, |last| host::fate(last, &worker));
        // A run that is joined has only the goal that it can read, and keeps the first that it got.
        let has_one = state.attempt.journal().summary().goal.is_some();
        let goal = self
            .goal
            .take()
            .filter(|_| !self.joins || (self.supervisor.stores_goals() && !has_one));
        let goal = goal.map(|goal| self.supervisor.masked_goal(&goal));
        let opening = Opening { worker, goal, predecessor, checkpoint: self.checkpoint.take() };
        if self.joins {
            state.attempt.join(opening, host::now());
        } else {
            state.attempt.open(opening, host::now());
        }
        set_labels(&mut state.attempt, self.labels);
        drop(state);
        open.flush()
    }
}

impl Run {
    pub(crate) fn add_labels(&self, labels: Labels) -> Result<(), Error> {
        set_labels(&mut self.open.state()?.attempt, labels);
        Ok(())
    }
}

fn set_labels(attempt: &mut Attempt, mut labels: Labels) {
    let known = &attempt.journal().summary().labels;
    labels.retain(|name, value| known.get(name) != Some(value));
    if !labels.is_empty() {
        attempt.record(Event::LabelsSet { labels }, host::now());
    }
}

/// Checks that `labels` are within the limits, and that each can be written as `NAME=VALUE`.
#[doc(hidden)]
pub fn check_labels(labels: &Labels) -> Result<(), Error> {
    if labels.len() > MAX_LABELS {
        return Err(Error::Invalid(format!("a run may be given {MAX_LABELS} labels")));
    }
    for (name, value) in labels {
        let why = if name.len() + value.len() > MAX_LABEL_BYTES {
            format!("a label may take {MAX_LABEL_BYTES} bytes")
        } else if name.is_empty() || name.contains(|c: char| c == '=' || c.is_whitespace()) {
            format!("{name:?} cannot name a label: it is empty, or has `=` or a space")
        } else if value.is_empty() {
            format!("the label {name:?} has no value")
        } else if name.contains(char::is_control) || value.contains(char::is_control) {
            format!("the label {name:?} has a control character")
        } else {
            continue;
        };
        return Err(Error::Invalid(why));
    }
    Ok(())
}
