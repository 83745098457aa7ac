//! What drift checks need of a run.

use std::time::Duration;

use leeway_core::attempt::{Attempt, escalation};
use leeway_core::drift::{Check, NodeId, Tree, Verdict};
use leeway_core::reviews::Review;

use super::Run;
use crate::Error;
use crate::drift::Harness;

impl Run {
    /// Judges what the agent says of itself against the run's goal, or else its first check.
    pub fn check(&self, check: &Check) -> Result<Verdict, Error> {
        self.harness().check(check)
    }

    /// The harness of the run's goal, for subgoals, the act layer and reports.
    pub fn harness(&self) -> Harness {
        Harness::of(self.clone())
    }

    /// Reads its goals, even once the run is closed.
    pub(crate) fn goals<T>(&self, read: impl FnOnce(&Tree) -> T) -> Result<T, Error> {
        Ok(read(self.open.last_state()?.attempt.goals()))
    }

    /// The review of the drift of `node` that is open, or whose answer has yet to be acted on.
    pub(crate) fn drift_review(&self, node: NodeId) -> Result<Option<Review>, Error> {
        Ok(escalation::review(self.open.last_state()?.attempt.journal(), node).cloned())
    }

    /// Changes the attempt. Its events are stored soon, and by [`sync`](Self::sync) at once.
    pub(crate) fn write<T>(&self, write: impl FnOnce(&mut Attempt) -> T) -> Result<T, Error> {
        Ok(write(&mut self.open.state()?.attempt))
    }

    /// Stores the events so far, and takes in people's decisions.
    pub(crate) fn sync(&self) -> Result<(), Error> {
        self.open.flush().and_then(|()| self.open.refresh())
    }

    /// How long the caller asked to wait for a person.
    pub(crate) fn review_wait(&self) -> Duration {
        self.review_wait
    }
}
