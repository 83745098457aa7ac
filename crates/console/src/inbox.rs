//! What waits for a person. Every open page asks each second, so a ledger is read only if it grew.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use leeway::ledger::Timestamp;
use leeway::store::RunInfo;
use leeway::{Error, Review, RunId, RunState, Supervisor};

/// Each run's open reviews, with its length and its last event's time when they were read.
type ReviewCache = HashMap<RunId, ((u64, Timestamp), Arc<[Review]>)>;

#[derive(Default)]
pub(crate) struct Inbox(Mutex<Arc<ReviewCache>>);

#[derive(Default)]
pub(crate) struct Waiting {
    /// Oldest first.
    pub reviews: Vec<Review>,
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
        for run in supervisor.unsettled_runs()?.into_iter().rev() {
            let version = (run.length, run.summary.updated_at);
            if run.summary.open_reviews > 0 {
                let kept = before.get(&run.id).filter(|(then, _)| *then == version);
                let read = || supervisor.reviews_of(&run.id).map(Arc::from);
                match kept.map_or_else(read, |(_, reviews)| Ok(Arc::clone(reviews))) {
                    Ok(reviews) => {
                        let open = reviews.iter().filter(|it| !it.has_expired(leeway::now()));
                        waiting.reviews.extend(open.cloned());
                        waiting.goals.extend(run.summary.goal.map(|goal| (run.id.clone(), goal)));
                        cache.insert(run.id, (version, reviews));
                    }
                    Err(error) => waiting.errors.push(error.to_string()),
                }
            } else if run.summary.in_flight > 0
                && supervisor.state_of(&run) == RunState::Interrupted
            {
                waiting.cut_off.push(run);
            }
        }
        *slot() = Arc::new(cache);
        waiting.reviews.sort_by_key(|review| review.opened_at);
        Ok(waiting)
    }
}
