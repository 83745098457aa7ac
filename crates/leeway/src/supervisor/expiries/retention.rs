//! Deleting old runs, which reviews that are over must not keep.

use leeway_core::ledger::Timestamp;
use leeway_store::RunInfo;

use crate::{Error, Supervisor, host};

/// Few enough that no agent's write waits long behind one deletion.
const RUNS_AT_ONCE: u32 = 100;

impl Supervisor {
    /// Deletes the runs that have been quiet since `before` and wait for nothing, and says how many.
    #[doc(hidden)]
    pub fn forget_runs(&self, before: Timestamp) -> Result<u64, Error> {
        let pending = self.pending_runs()?;
        for run in &pending {
            let mut summary = run.summary.clone();
            if summary.updated_at < before {
                summary.unread_answers = 0;
            }
            if self.has_only_lapsed(run) {
                summary.open_reviews = 0;
            }
            self.restate(run, summary)?;
        }
        let deleted = self.delete_settled(before);
        // An event would have made its run new again, so expiries are recorded only now.
        for run in &pending {
            let _ = self.record_deadlines(run);
        }
        deleted
    }

    /// Whether its open reviews have all expired, and none into a rejection that its agent must hear of.
    fn has_only_lapsed(&self, run: &RunInfo) -> bool {
        run.summary.open_reviews > 0
            && self
                .outlook(run)
                .is_ok_and(|it| !it.may_reject && it.waiting(host::now()).count() == 0)
    }

    fn delete_settled(&self, before: Timestamp) -> Result<u64, Error> {
        let mut total = 0;
        loop {
            match self.store()?.forget(before, RUNS_AT_ONCE)? {
                0 => return Ok(total),
                count => total += count,
            }
        }
    }
}
