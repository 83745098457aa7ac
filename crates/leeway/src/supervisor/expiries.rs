//! What time does to reviews.
//!
//! An expiry or an escalation holds from its moment on, whether or not it is recorded. A run's worker
//! may never come back, so anybody records it, for the sake of listings, webhooks and waiters.

mod retention;
mod waiting;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use leeway_core::effects::Journal;
use leeway_core::ledger::{RunId, Summary, Timestamp};
use leeway_core::reviews::{Review, ReviewNumber};
use leeway_store::fork::PerProcess;
use leeway_store::{Batch, RunInfo};

use super::{RunState, Supervisor};
use crate::{Error, host};

/// How many runs' outlooks are kept, so that listing them again reads no ledger.
const KEPT_RUNS: usize = 100_000;

/// How long a quiet run is kept in the store's index for an answer that leaves no call to make.
const UNREAD_FOR: Duration = Duration::from_secs(7 * 86_400);

#[derive(Default)]
pub(super) struct Deadlines(PerProcess<Mutex<Known>>);

#[derive(Default)]
struct Known {
    outlooks: HashMap<RunId, Arc<Outlook>>,
    reminders: waiting::Reminders,
}

/// Where a run's reviews stood when it was read, without their calls.
struct Outlook {
    /// The run's length, and the time of its last event.
    version: (u64, Timestamp),
    /// How many it has had.
    count: u64,
    /// Each open review, and when it expires.
    open: Vec<(ReviewNumber, Option<Timestamp>)>,
    next_deadline: Option<Timestamp>,
    /// Whether one of them is rejected when it expires.
    may_reject: bool,
    /// Whether the worker that asked last can bear that, while it holds the run.
    anyone_records_expiry: bool,
    /// The reviews that have ended and await their calls, each with whether it only lapsed.
    ended: Vec<(ReviewNumber, bool)>,
}

impl Outlook {
    fn of(run: &RunInfo, journal: &Journal) -> Self {
        let expiry = |it: &Review| (it.id.number, it.approval().and_then(|it| it.expires_at));
        let approvals = || journal.open_reviews().filter_map(Review::approval);
        let latest = approvals().filter(|it| it.expires_at.is_some()).last();
        let ended = journal.reviews().iter().filter(|it| it.awaits_its_call());
        Self {
            version: (run.length, run.summary.updated_at),
            count: journal.reviews().len() as u64,
            open: journal.open_reviews().map(expiry).collect(),
            next_deadline: journal.open_reviews().filter_map(Review::next_deadline).min(),
            may_reject: approvals().any(|it| it.rejects_on_expiry),
            anyone_records_expiry: latest.is_some_and(|it| it.anyone_records_expiry),
            ended: ended.map(|it| (it.id.number, it.has_lapsed())).collect(),
        }
    }

    /// The reviews that can still be answered.
    fn waiting(&self, now: Timestamp) -> impl Iterator<Item = ReviewNumber> {
        let in_time = self.open.iter().filter(move |(_, at)| at.is_none_or(|at| now < at));
        in_time.map(|&(number, _)| number)
    }
}

impl Supervisor {
    /// `run`, counting only the reviews that can still be answered.
    pub(super) fn as_of_now(&self, mut run: RunInfo) -> RunInfo {
        // A ledger that cannot be read must not hide its run from a listing.
        if run.summary.open_reviews > 0
            && let Ok(outlook) = self.outlook(&run)
        {
            run.summary.open_reviews = outlook.waiting(host::now()).count() as u64;
        }
        run
    }

    /// Records each expiry and escalation that is due, in every run.
    #[doc(hidden)]
    pub fn settle_expired_reviews(&self) -> Result<(), Error> {
        self.keep_up_reviews().map(drop)
    }

    /// Returns the pending runs, as they are afterwards.
    fn keep_up_reviews(&self) -> Result<Vec<RunInfo>, Error> {
        let runs = self.pending_runs()?;
        let long_ago = Timestamp(host::now().0.saturating_sub(Timestamp(0).after(UNREAD_FOR).0));
        let mut has_recorded = false;
        for run in &runs {
            // One ledger that is damaged, or too new, must not hold up the others.
            has_recorded |= self.record_deadlines(run).unwrap_or(false);
            if run.summary.updated_at < long_ago {
                let mut summary = run.summary.clone();
                summary.unread_answers = 0;
                self.restate(run, summary)?;
            }
        }
        if has_recorded { self.pending_runs() } else { Ok(runs) }
    }

    /// Says whether there were any.
    fn record_deadlines(&self, run: &RunInfo) -> Result<bool, Error> {
        if run.summary.open_reviews == 0 {
            return Ok(false);
        }
        let outlook = self.outlook(run)?;
        let now = host::now();
        let may_record = outlook.next_deadline.is_some_and(|deadline| deadline <= now)
            && (outlook.anyone_records_expiry || self.state_of(run) != RunState::Running);
        if may_record {
            self.archive().amend(&run.id, |journal| {
                Ok(journal.open_reviews().flat_map(|review| review.events_due(now)).collect())
            })?;
        }
        Ok(may_record)
    }

    /// Tells the store's index what no longer keeps `run`. No event is added, so it keeps its age.
    fn restate(&self, run: &RunInfo, summary: Summary) -> Result<(), Error> {
        if summary != run.summary {
            let records = Vec::new();
            let batch =
                Batch { run: run.id.clone(), position: run.length, epoch: None, records, summary };
            self.store()?.append(batch)?;
        }
        Ok(())
    }

    /// The ledger is read only if it has changed.
    fn outlook(&self, run: &RunInfo) -> Result<Arc<Outlook>, Error> {
        let version = (run.length, run.summary.updated_at);
        let kept = self.with_known(|known| known.outlooks.get(&run.id).cloned());
        if let Some(kept) = kept.filter(|it| it.version == version) {
            return Ok(kept);
        }
        let outlook = Arc::new(Outlook::of(run, &self.journal(&run.id)?));
        self.with_known(|known| {
            if known.outlooks.len() >= KEPT_RUNS {
                known.outlooks.clear();
            }
            known.outlooks.insert(run.id.clone(), Arc::clone(&outlook));
        });
        Ok(outlook)
    }

    fn with_known<T>(&self, act: impl FnOnce(&mut Known) -> T) -> T {
        let known = host::per_process(&self.0.deadlines.0);
        act(&mut host::lock(&known))
    }
}
