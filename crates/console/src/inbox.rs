//! What waits for a person. Every open page asks each second, so a ledger is read only if it grew.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use leeway::ledger::Timestamp;
use leeway::store::RunInfo;
use leeway::{Error, Review, RunId, RunState, Supervisor};

/// Each run's open reviews and unmade calls, with its length and its last event's time when they were read.
type ReviewCache = HashMap<RunId, ((u64, Timestamp), Arc<[Review]>)>;

#[derive(Default)]
pub(crate) struct Inbox(Mutex<Arc<ReviewCache>>);

#[derive(Default)]
pub(crate) struct Waiting {
    /// Oldest first.
    pub reviews: Vec<Review>,
    /// The reviews of calls that were approved and have not been made, oldest first.
    pub unmade: Vec<Review>,
    pub goals: HashMap<RunId, String>,
    /// Runs whose worker died in mid-effect. Their reviews open when they are resumed.
    pub cut_off: Vec<RunInfo>,
    /// Why some runs' reviews are missing. One damaged ledger must not hide the others.
    pub errors: Vec<String>,
}

impl Inbox {
    pub fn read(&self, supervisor: &Supervisor) -> Result<Waiting, Error> {
        let slot = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let before = Arc::clone(&slot());
        let mut cache = ReviewCache::new();
        let mut waiting = Waiting::default();
        for run in supervisor.pending_runs()?.into_iter().rev() {
            let version = (run.length, run.summary.updated_at);
            let mut has_open_reviews = false;
            if run.summary.open_reviews + run.summary.unmade_calls > 0 {
                let kept = before.get(&run.id).filter(|(then, _)| *then == version);
                let read = || pending_reviews(supervisor, &run.id);
                match kept.map_or_else(read, |(_, reviews)| Ok(Arc::clone(reviews))) {
                    Ok(reviews) => {
                        has_open_reviews = waiting.add(&run, &reviews);
                        cache.insert(run.id.clone(), (version, reviews));
                    }
                    Err(error) => waiting.errors.push(error.to_string()),
                }
            }
            if !has_open_reviews
                && run.summary.in_flight > 0
                && supervisor.state_of(&run) == RunState::Interrupted
            {
                waiting.cut_off.push(run);
            }
        }
        *slot() = Arc::new(cache);
        waiting.reviews.sort_by_key(|review| review.opened_at);
        waiting.unmade.sort_by_key(|review| review.opened_at);
        Ok(waiting)
    }
}

impl Waiting {
    /// Says whether any of `reviews` can still be answered.
    fn add(&mut self, run: &RunInfo, reviews: &[Review]) -> bool {
        let now = leeway::now();
        let known = self.reviews.len();
        self.reviews
            .extend(reviews.iter().filter(|it| it.is_open() && !it.has_expired(now)).cloned());
        self.unmade.extend(reviews.iter().filter(|it| it.is_unmade()).cloned());
        self.goals.extend(run.summary.goal.clone().map(|goal| (run.id.clone(), goal)));
        self.reviews.len() > known
    }
}

fn pending_reviews(supervisor: &Supervisor, run: &RunId) -> Result<Arc<[Review]>, Error> {
    let journal = supervisor.journal(run)?;
    Ok(journal.reviews().iter().filter(|it| it.is_open() || it.is_unmade()).cloned().collect())
}
