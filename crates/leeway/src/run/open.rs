//! Taking a run's lease, and starting an attempt.

use std::sync::Arc;
use std::time::Duration;

use leeway_core::effects::{Checkpoint, Fate, Opening};
use leeway_core::ledger::RunId;
use leeway_store::{Epoch, StoreError};

use super::Run;
use super::lease::Applicant;
use super::session::Session;
use crate::{Error, Supervisor, host};

const MAX_GOAL_BYTES: usize = 64 << 10;

/// How to open a run. [`Supervisor::run`] gives one.
#[must_use = "call `open`"]
#[derive(Clone, Debug)]
pub struct RunOptions {
    supervisor: Supervisor,
    id: String,
    goal: Option<String>,
    checkpoint: Option<Checkpoint>,
    joins: bool,
    wait_for_reviews: Duration,
    wait_for_lease: Duration,
}

impl RunOptions {
    pub(crate) fn new(supervisor: Supervisor, id: String) -> Self {
        let (wait_for_reviews, wait_for_lease) = Default::default();
        Self {
            supervisor,
            id,
            goal: None,
            checkpoint: None,
            joins: false,
            wait_for_reviews,
            wait_for_lease,
        }
    }

    /// Says what the run is for. The first 64 KiB are kept.
    pub fn goal(self, goal: impl Into<String>) -> Self {
        let mut goal = goal.into();
        goal.truncate(goal.floor_char_boundary(MAX_GOAL_BYTES));
        Self { goal: Some(goal), ..self }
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
        let applicant = Applicant { worker: host::worker(true), patience: Duration::ZERO };
        let mut session =
            Session::new(self.supervisor, self.id.parse()?, applicant, Epoch(0), Duration::ZERO);
        session.outage = Some(error);
        session.state()?.failing = true;
        Ok(Run::owning(Arc::new(session), false))
    }

    /// Opens the run, or resumes it.
    pub fn open(self) -> Result<Run, Error> {
        let (id, supervisor): (RunId, _) = (self.id.parse()?, &self.supervisor);
        if let Some(other) = self.checkpoint.as_ref().map(Checkpoint::run).filter(|it| **it != id) {
            return Err(Error::Invalid(format!("the checkpoint is of run `{other}`, not `{id}`")));
        }
        let keeper = supervisor.keeper()?;
        let worker = host::worker(supervisor.archive().is_remote());
        let applicant = Applicant { worker: worker.clone(), patience: self.wait_for_lease };
        let epoch = applicant.acquire(supervisor, &id)?;
        let session = Session::new(supervisor.clone(), id, applicant, epoch, self.wait_for_reviews);
        let session = Arc::new(session);
        keeper.watch(Arc::downgrade(&session));

        let Self { goal, checkpoint, joins, .. } = self;
        let read = if joins { session.restore() } else { session.refresh() };
        let opened = read.and_then(|()| {
            let attempt = &mut session.state()?.attempt;
            let last = attempt.journal().worker();
            let predecessor = last.map_or(Fate::Dead, |last| host::fate(last, &worker));
            let opening = Opening { worker, goal, predecessor, checkpoint };
            if joins {
                attempt.join(opening, host::now())
            } else {
                attempt.open(opening, host::now())
            }
            Ok(())
        });
        if let Err(error) = opened.and_then(|()| session.flush()) {
            let _ = session.end(|_| {});
            return Err(error);
        }
        let run = Run::owning(session, joins);
        run.reconcile_all()?;
        Ok(run)
    }
}
