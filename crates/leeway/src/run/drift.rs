//! What drift checks need of a run.

use std::time::Duration;

use leeway_core::drift::{Check, Verdict};
use leeway_core::effects::Attempt;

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

    /// Reads the attempt, even once the run is closed.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&Attempt) -> T) -> Result<T, Error> {
        Ok(read(&self.session.view()?.attempt))
    }

    /// Changes the attempt. Its events are stored soon, and by [`sync`](Self::sync) at once.
    pub(crate) fn write<T>(&self, write: impl FnOnce(&mut Attempt) -> T) -> Result<T, Error> {
        Ok(write(&mut self.session.state()?.attempt))
    }

    /// Stores the events so far, and takes in people's decisions.
    pub(crate) fn sync(&self) -> Result<(), Error> {
        self.session.flush().and_then(|()| self.session.refresh())
    }

    /// How long the caller asked to wait for a person.
    pub(crate) fn review_wait(&self) -> Duration {
        self.session.wait
    }
}
