//! `--guard-calls`: holds a reply's tool calls back until they are judged.

mod body;
mod deciding;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use hyper::http::request::Parts;
use leeway::relay::{CallGuard, Hooks, Scene};
use leeway::{Labels, RunId, Supervisor};
use leeway_core::effects::Folders;
use leeway_core::judge::Opinions;
use leeway_core::links::{Link, Owed};
use leeway_formats::{Dialect, Screen, Screened, WatchedConversation};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

pub(crate) use self::body::GuardedBody;
use crate::bounded::Bounded;
use crate::budgets::Account;
use crate::error::GatewayError;
use crate::headers::Tenant;
use crate::sender::{RunName, Sender};
use crate::{Gateway, STORE_PATIENCE};

/// For how many sessions it is remembered whether they have hooks.
const SESSIONS: usize = 16_384;

pub(crate) struct Guard {
    calls: CallGuard,
    approval_wait: Duration,
    runs_of_hooks: Bounded<RunName, Option<RunId>>,
    /// The bytes of the requests whose replies are passing, and the most that there may be.
    kept: AtomicUsize,
    most_kept: usize,
}

/// All that is needed to judge the calls in the reply to one request, and to ask the model again.
pub(crate) struct Guarding {
    gateway: Arc<Gateway>,
    guard: Arc<Guard>,
    pub scene: Scene,
    sender: Sender,
    head: Parts,
    /// The client's request, without its compression.
    body: Bytes,
    /// Why its run's journal cannot be gone by, if it cannot.
    pub doubt: Option<String>,
    pub turn: Option<GuardedTurn>,
}

/// The part of that which a request has only if it could be read.
pub(crate) struct GuardedTurn {
    pub tenant: Tenant,
    pub run: RunName,
    pub account: Option<Arc<Account>>,
    /// Set while the loop checks could refuse a call.
    pub looping: Option<WatchedConversation>,
    pub opinions: Option<Arc<Opinions>>,
    /// The conversation so far, if an action is to wait for the judge.
    pub held_for_judge: Option<Arc<Screen>>,
    pub is_structured: bool,
    /// Whether the provider keeps the reply, and the conversation that it keeps it under, if any.
    pub kept_as: Option<Option<String>>,
}

/// A reply that is to be linked to its run, once its id is known.
pub(crate) struct Linking {
    guard: Arc<Guard>,
    scene: Scene,
    body: Bytes,
}

impl Guard {
    pub fn new(supervisor: &Supervisor, approval_wait: Duration) -> Self {
        let most_kept =
            (supervisor.config().gateway.max_in_flight_mb.get() as usize).saturating_mul(1 << 20);
        let (calls, runs_of_hooks) = (CallGuard::new(supervisor), Bounded::new(SESSIONS));
        Self { calls, approval_wait, runs_of_hooks, kept: AtomicUsize::new(0), most_kept }
    }

    /// Does `work` on another thread, and waits a short while for it. An error is in words.
    async fn briefly<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&CallGuard) -> Result<T, leeway::Error> + Send + 'static,
    ) -> Result<T, String> {
        let guard = Arc::clone(self);
        match timeout(STORE_PATIENCE, spawn_blocking(move || work(&guard.calls))).await {
            Ok(Ok(outcome)) => outcome.map_err(|error| error.to_string()),
            _ => Err("the store has not answered in time".into()),
        }
    }

    /// See [`CallGuard::follow`].
    pub async fn follow(
        self: &Arc<Self>,
        name: &str,
    ) -> Result<Option<(Link, Option<Owed>)>, String> {
        let name = name.to_owned();
        self.briefly(move |calls| calls.follow(&name)).await
    }
}

impl Guarding {
    pub fn new(
        gateway: &Arc<Gateway>,
        guard: &Arc<Guard>,
        dialect: &'static Dialect,
        (head, body): (&Parts, &Bytes),
        (sender, session): (&Sender, &RunName),
        labels: &Labels,
    ) -> Result<Box<Self>, GatewayError> {
        let scene = Scene {
            dialect,
            run: session.id(),
            is_chosen: sender.has_chosen_a_name(),
            hooks: sender.hooks(),
            labels: labels.clone(),
            folders: None,
            is_a_subagents: sender.is_a_subagent,
            link: None,
        };
        let kept = guard.kept.fetch_add(body.len(), Ordering::Relaxed) + body.len();
        let (gateway, guard, sender) = (Arc::clone(gateway), Arc::clone(guard), sender.clone());
        let (head, body) = (head.clone(), body.clone());
        let guarding =
            Box::new(Self { gateway, guard, scene, sender, head, body, doubt: None, turn: None });
        if kept > guarding.guard.most_kept { Err(GatewayError::Busy) } else { Ok(guarding) }
    }

    /// The run in which the agent's hooks record, if it has any. `run` is the one that the request names.
    pub async fn run_of_hooks(&mut self, run: &RunName, screened: &Screened) -> Option<RunId> {
        let hooks = self.scene.hooks.clone()?;
        // A hook makes its run at a prompt, so only then can the answer have changed.
        let is_a_prompt = screened.answered.is_empty();
        let known = self.guard.runs_of_hooks.lock().get(run).cloned();
        if let Some(known) = known.filter(|_| !is_a_prompt) {
            return known;
        }
        if matches!(hooks, Hooks::Prefixed(_)) {
            self.locate();
        }
        let (scene, body) = (self.scene.clone(), self.body.clone());
        let found =
            self.guard.briefly(move |calls| calls.run_of_hooks(&scene, &body)).await.ok()?;
        let id = found.map(|(id, _)| id);
        self.guard.runs_of_hooks.lock().insert(run.clone(), id.clone(), 1);
        id
    }

    /// Has the results in the request recorded, and does not wait for that. The next call does it if this fails.
    pub fn hear(&self, screened: &Screened) {
        let mut results = screened.calls.iter().zip(&screened.answered);
        if results.any(|(call, &id)| self.guard.calls.may_await_at_once(&call.tool, id)) {
            let (guard, scene) = (Arc::clone(&self.guard), self.scene.clone());
            let (body, answered) = (self.body.clone(), screened.answered.clone());
            spawn_blocking(move || {
                if let Err(error) = guard.calls.hear(&scene, &body, &answered) {
                    tracing::warn!(run = %scene.run, "cannot record how a call ended: {error}");
                }
            });
        }
    }

    /// Nothing if what came before is not known, since a wrong link would outlast the trouble.
    pub fn linking(&self) -> Option<Linking> {
        let (guard, scene, body) = (Arc::clone(&self.guard), self.scene.clone(), self.body.clone());
        self.doubt.is_none().then_some(Linking { guard, scene, body })
    }

    /// Adds what a coding agent's prompt says of where it works, as its hooks would.
    fn locate(&mut self) {
        let Some(agent) = self.sender.agent.filter(|_| self.scene.folders.is_none()) else {
            return;
        };
        let Some(folder) = self.sender.folder(&self.body) else { return };
        self.scene.labels.entry("agent".into()).or_insert_with(|| agent.name.into());
        let repository = Labels::from([("repository".into(), leeway::repository_name(&folder))]);
        if leeway::check_labels(&repository).is_ok()
            && !self.scene.labels.contains_key("repository")
        {
            self.scene.labels.extend(repository);
        }
        self.scene.folders = Some(Arc::new(Folders { project: folder.clone(), current: folder }));
    }

    fn may_apply(&self, tool: &str) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.looping.is_some())
            || self.guard.calls.may_apply_at_once(tool)
    }
}

impl Drop for Guarding {
    fn drop(&mut self) {
        self.guard.kept.fetch_sub(self.body.len(), Ordering::Relaxed);
    }
}

impl Linking {
    /// `name` is the id of the reply, or of its conversation.
    pub async fn link(self, name: String, owed: Option<Owed>) -> Result<(), String> {
        let Self { guard, scene, body } = self;
        let is_owed = owed.is_some();
        let link = move |calls: &CallGuard| calls.link_reply(&scene, &body, &name, owed);
        if !is_owed {
            return guard.briefly(link).await;
        }
        let linked =
            spawn_blocking(move || link(&guard.calls).map_err(|error| error.to_string())).await;
        linked.unwrap_or_else(|error| Err(error.to_string()))
    }
}
