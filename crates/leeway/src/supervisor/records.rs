//! What anyone with the store can do: look at runs, and decide their reviews.

use std::collections::HashSet;

use leeway_core::effects::{Fate, Journal};
use leeway_core::ledger::{Entry, RunId};
use leeway_core::reviews::{Channel, Decision, DecisionError, Review, ReviewId, Ruling};
use leeway_store::{Listing, RunInfo};
use schemars::JsonSchema;
use serde::Serialize;

use super::Supervisor;
use crate::{Error, Json, host, schema};

const PAGE: u32 = 500;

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
            runs.extend(page.filter(|run| !listing.unsettled || run.summary.needs_a_person()));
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
    ///
    /// A review that needs several people stays open until the last of them has approved.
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
        // No later than the events' own time, by which every reader judges who was entitled.
        let now = host::now();
        self.archive().amend(run, |journal| {
            let decide = |(id, ruling): (&ReviewId, &Ruling)| {
                let stored = self.storable_ruling(journal, id.number, ruling.clone());
                let event = journal.decide(id.number, stored, schema::fits, now)?;
                if let Some(channel) = ruling.channel
                    && !matches!(ruling.decision, Decision::Reject { .. })
                {
                    self.check_is_trusted(channel, id)?;
                }
                Ok(event)
            };
            ids.iter().zip(&rulings).map(decide).collect()
        })?;
        if rulings.iter().any(|ruling| ruling.decision == Decision::DidNotHappen) {
            // The decision stands either way, and the call's next try gives these back too.
            let _ = self.give_back_decided(ids);
        }
        Ok(())
    }

    /// Checks that a person's `result` for the effect of `review` is of its tool's type. Null, which
    /// says that they do not know it, always is.
    #[doc(hidden)]
    pub fn check_result(&self, review: &Review, result: &Json) -> Result<(), Error> {
        let is_its_own = result.text() == "null" || review.known_result() == Some(result);
        let Some(schema) = review.result_schema.as_ref().filter(|_| !is_its_own) else {
            return Ok(());
        };
        schema::admits(schema, result).map_err(|why| {
            let why = format!("`{}` does not return such a result: {why}", review.question.tool());
            DecisionError::NotAllowed { review: review.id.clone(), why }.into()
        })
    }

    /// Checks that `review` may be answered through `channel`, with more than a rejection.
    #[doc(hidden)]
    pub fn check_channel(&self, review: &Review, channel: Channel) -> Result<(), Error> {
        let not_allowed = |why| DecisionError::NotAllowed { review: review.id.clone(), why };
        channel.check(review).map_err(not_allowed)?;
        self.check_is_trusted(channel, &review.id)
    }

    fn check_is_trusted(&self, channel: Channel, review: &ReviewId) -> Result<(), Error> {
        if self.config().approvals.refuse_channels.contains(&channel) {
            let why = format!("this program takes no approval through {channel}");
            return Err(DecisionError::NotAllowed { review: review.clone(), why }.into());
        }
        Ok(())
    }

    /// The reviews of all calls that were approved and have not been made, oldest first.
    ///
    /// Retention keeps such a run until the call is made or [dismissed](Self::dismiss).
    pub fn unmade_calls(&self) -> Result<Vec<Review>, Error> {
        let mut unmade = Vec::new();
        for run in self.pending_runs()?.iter().rev().filter(|run| run.summary.unmade_calls > 0) {
            let journal = self.journal(&run.id)?;
            unmade.extend(journal.reviews().iter().filter(|it| it.is_unmade()).cloned());
        }
        unmade.sort_by_key(|review| review.opened_at);
        Ok(unmade)
    }

    /// Gives up on a call that has not acted on its review's answer. An approval then no longer
    /// holds, so that the call is asked about anew if it is made after all.
    pub fn dismiss(&self, id: &ReviewId, by: &str, why: Option<&str>) -> Result<(), Error> {
        let now = host::now();
        self.archive().amend(&id.run, |journal| Ok(vec![journal.dismiss(id.number, by, why, now)?]))
    }

    /// Every run that waits for a person or for its agent, as it is stored, the newest first.
    #[doc(hidden)]
    pub fn pending_runs(&self) -> Result<Vec<RunInfo>, Error> {
        let mut runs = Vec::new();
        let mut listing = Listing { unsettled: true, limit: PAGE, ..Listing::default() };
        loop {
            let page = self.store()?.runs(&listing)?;
            let is_last = page.len() < PAGE as usize;
            listing.after = page.last().map(|run| run.id.clone());
            runs.extend(page);
            if is_last {
                return Ok(runs);
            }
        }
    }
}

/// A review that has expired stays open in the ledger until somebody notices.
pub(crate) fn waiting_reviews(journal: &Journal) -> Vec<Review> {
    let now = host::now();
    journal.open_reviews().filter(|review| !review.has_expired(now)).cloned().collect()
}
