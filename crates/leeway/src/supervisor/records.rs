//! What anyone with the store can do: look at runs, and decide their reviews.

use std::collections::HashSet;

use leeway_core::effects::{Fate, Journal};
use leeway_core::ledger::{Entry, RunId};
use leeway_core::reviews::{DecisionError, Review, ReviewId, Ruling};
use leeway_store::{Listing, RunInfo};
use schemars::JsonSchema;
use serde::Serialize;

use super::Supervisor;
use crate::{Error, host, schema};

/// Whether anybody is at work on a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunState {
    /// A worker holds it.
    Running,
    /// Its worker let go of it, without ending the attempt.
    Detached,
    /// Its worker died, or fell silent.
    Interrupted,
    /// Its last attempt ended in good order.
    Closed,
}

impl Supervisor {
    /// A page of runs, the most recently created first.
    pub fn runs(&self, listing: &Listing) -> Result<Vec<RunInfo>, Error> {
        let mut runs = Vec::new();
        let mut rest = listing.clone();
        loop {
            let page = self.store()?.runs(&rest)?;
            let is_last = page.len() < rest.limit as usize;
            rest.after = page.last().map(|run| run.id.clone());
            let page =
                page.into_iter().filter(|run| !run.id.is_shared()).map(|run| self.as_of_now(run));
            runs.extend(page.filter(|run| !listing.unsettled || run.summary.is_unsettled()));
            rest.limit = listing.limit - runs.len() as u32;
            if is_last || rest.limit == 0 {
                return Ok(runs);
            }
        }
    }

    /// One run, as a listing shows it.
    pub fn run_info(&self, run: &RunId) -> Result<RunInfo, Error> {
        let info = self.store()?.run(run)?.ok_or_else(|| Error::RunNotFound(run.clone()));
        info.map(|info| self.as_of_now(info))
    }

    /// Every run with an open review, or an effect whose outcome is not known.
    pub fn unsettled_runs(&self) -> Result<Vec<RunInfo>, Error> {
        let mut runs: Vec<RunInfo> = Vec::new();
        loop {
            let after = runs.last().map(|run| run.id.clone());
            let page = self.runs(&Listing { unsettled: true, after, ..Listing::default() })?;
            if page.is_empty() {
                return Ok(runs);
            }
            runs.extend(page);
        }
    }

    /// Whether anybody is at work on a run, as far as this machine can tell.
    pub fn state_of(&self, run: &RunInfo) -> RunState {
        let Some(lease) = &run.lease else {
            return if run.summary.closed { RunState::Closed } else { RunState::Detached };
        };
        let fate = host::fate(&lease.holder, &host::worker(self.archive().is_remote()));
        if lease.remaining.is_zero() || fate == Fate::Dead {
            RunState::Interrupted
        } else {
            RunState::Running
        }
    }

    /// A run's events, oldest first, once their chain is checked.
    pub fn history(&self, run: &RunId) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        self.archive().replay(run, |_, entry| entries.push(entry))?;
        Ok(entries)
    }

    /// Gives `take` each of a run's events as soon as it is checked, and keeps none.
    #[doc(hidden)]
    pub fn each_entry(&self, run: &RunId, mut take: impl FnMut(Entry)) -> Result<(), Error> {
        self.archive().replay(run, |_, entry| take(entry)).map(drop)
    }

    /// A run's effects and reviews.
    pub fn journal(&self, run: &RunId) -> Result<Journal, Error> {
        Ok(self.archive().journal(run)?.0)
    }

    /// Every review in the store that waits for a person, oldest first.
    pub fn reviews(&self) -> Result<Vec<Review>, Error> {
        let mut reviews = Vec::new();
        for run in self.unsettled_runs()?.iter().rev().filter(|run| run.summary.open_reviews > 0) {
            reviews.extend(self.reviews_of(&run.id)?);
        }
        reviews.sort_by_key(|review| review.opened_at);
        Ok(reviews)
    }

    /// The reviews of one run that wait for a person, oldest first.
    pub fn reviews_of(&self, run: &RunId) -> Result<Vec<Review>, Error> {
        Ok(waiting_reviews(&self.journal(run)?))
    }

    /// One review, open or not.
    pub fn review(&self, id: &ReviewId) -> Result<Review, Error> {
        let review = self.journal(&id.run)?.review(id.number).cloned();
        Ok(review.ok_or_else(|| DecisionError::NotFound(id.clone()))?)
    }

    /// Answers a review. Of two people who do so at once, one gets an error that names the other.
    pub fn decide(&self, id: &ReviewId, ruling: Ruling) -> Result<(), Error> {
        self.decide_all(std::slice::from_ref(id), vec![ruling])
    }

    /// Answers several reviews of one run, in order. If any answer does not fit, none is taken.
    pub fn decide_all(&self, ids: &[ReviewId], rulings: Vec<Ruling>) -> Result<(), Error> {
        let reviews = ids.iter().collect::<HashSet<_>>().len();
        if reviews != rulings.len() || reviews != ids.len() {
            return Err(DecisionError::WrongCount { reviews, decisions: rulings.len() }.into());
        }
        let Some(ReviewId { run, .. }) = ids.first() else { return Ok(()) };
        if ids.iter().any(|id| id.run != *run) {
            return Err(DecisionError::SeveralRuns.into());
        }
        self.archive().amend(run, |journal| {
            let decide = |(id, ruling): (&ReviewId, &Ruling)| {
                journal.decide(id.number, ruling.clone(), schema::fits, host::now())
            };
            Ok(ids.iter().zip(&rulings).map(decide).collect::<Result<_, _>>()?)
        })
    }
}

/// A review that has expired stays open in the ledger until the run's worker notices.
pub(crate) fn waiting_reviews(journal: &Journal) -> Vec<Review> {
    let now = host::now();
    journal.open_reviews().filter(|review| !review.has_expired(now)).cloned().collect()
}
