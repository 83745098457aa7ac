//! Requests for approval that have expired, which a run's stored summary still counts as open.
//!
//! Only the run's worker records an expiry, and it may never come back.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Mutex;

use leeway_core::ledger::{RunId, Timestamp};
use leeway_store::fork::PerProcess;
use leeway_store::{Batch, Listing, RunInfo};

use super::Supervisor;
use crate::{Error, host};

/// How many runs' deadlines are kept, so that listing them again reads no ledger.
const KEPT_RUNS: usize = 100_000;

/// By run, the length and time at which it was read, and the deadline of each open review.
type Known = HashMap<RunId, ((u64, Timestamp), Vec<Option<Timestamp>>)>;

#[derive(Default)]
pub(super) struct Deadlines(PerProcess<Mutex<Known>>);

impl Supervisor {
    /// `run`, counting only the reviews that can still be answered.
    pub(super) fn as_of_now(&self, mut run: RunInfo) -> RunInfo {
        if run.summary.open_reviews > 0
            && let Some(open) = self.count_open(&run)
        {
            run.summary.open_reviews = open;
        }
        run
    }

    /// Tells the store of each run that waits for nothing but expired reviews, so that retention
    /// may delete it. No event is added.
    #[doc(hidden)]
    pub fn settle_expired_reviews(&self) -> Result<(), Error> {
        let store = self.store()?;
        let mut listing = Listing { unsettled: true, ..Listing::default() };
        loop {
            let page = store.runs(&listing)?;
            let Some(last) = page.last() else { return Ok(()) };
            listing.after = Some(last.id.clone());
            for RunInfo { id, length, summary, .. } in page.into_iter().map(|it| self.as_of_now(it))
            {
                if !summary.is_unsettled() {
                    let records = Vec::new();
                    store.append(Batch {
                        run: id,
                        position: length,
                        epoch: None,
                        records,
                        summary,
                    })?;
                }
            }
        }
    }

    /// Nothing if the ledger cannot be read, which must not hide the run from a listing.
    fn count_open(&self, run: &RunInfo) -> Option<u64> {
        let Ok(known) = self.0.deadlines.0.get(|| Ok::<_, Infallible>(Mutex::default()));
        let version = (run.length, run.summary.updated_at);
        let kept = host::lock(&known).get(&run.id).filter(|it| it.0 == version).cloned();
        let deadlines = match kept {
            Some((_, deadlines)) => deadlines,
            None => {
                let journal = self.journal(&run.id).ok()?;
                let deadlines =
                    Vec::from_iter(journal.open_reviews().map(|it| it.approval()?.expires_at));
                let mut known = host::lock(&known);
                if known.len() >= KEPT_RUNS {
                    known.clear();
                }
                known.insert(run.id.clone(), (version, deadlines.clone()));
                deadlines
            }
        };
        let now = host::now();
        Some(deadlines.iter().filter(|it| it.is_none_or(|deadline| now < deadline)).count() as u64)
    }
}
