//! Where Leeway keeps its ledgers: memory, SQLite and PostgreSQL.
//!
//! A store knows nothing of effects or reviews. It appends to a run if the run is still at the
//! expected position and lease, and hands the records back. Every method blocks, needs no async
//! runtime, and may be called from any thread.

mod error;
pub mod fork;
mod location;
mod memory;
mod notice;
mod postgres;
mod row;
mod sqlite;

use std::time::Duration;

pub use error::{Fault, StoreError};
use leeway_core::ledger::{Record, RunId, Summary, Timestamp, Worker};
pub use location::Location;
pub use notice::{Claim, Notice};

/// A place for ledgers. One conformance suite, in this crate's tests, holds each to this contract.
pub trait Store: Send + Sync {
    /// Makes `worker` the run's one writer for `term`, and creates the run if it is new.
    ///
    /// It returns nothing if another's lease is still running, unless that has the epoch `over`.
    fn acquire(
        &self,
        run: &RunId,
        worker: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Result<Option<Epoch>, StoreError>;

    /// Extends a lease to `term` from now, even a lapsed one. False if it was released or taken.
    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Result<bool, StoreError>;

    /// Gives a lease up, if it is still held.
    fn release(&self, run: &RunId, epoch: Epoch) -> Result<(), StoreError>;

    /// Stores all of `batch` durably, or none of it. After an error, either may be the case.
    fn append(&self, batch: Batch) -> Result<Appended, StoreError>;

    /// Up to `limit` of a run's records, from position `from` on.
    fn read(&self, run: &RunId, from: u64, limit: u32) -> Result<Vec<Record>, StoreError>;

    /// One run, if it exists.
    fn run(&self, run: &RunId) -> Result<Option<RunInfo>, StoreError>;

    /// A page of runs, the most recently created first.
    fn runs(&self, listing: &Listing) -> Result<Vec<RunInfo>, StoreError>;

    /// What [`keep_snapshot`](Self::keep_snapshot) was last given for a run, if it was kept.
    fn snapshot(&self, _run: &RunId) -> Result<Option<String>, StoreError> {
        Ok(None)
    }

    /// Keeps text that makes a run quicker to read. It is derived from the records, and checked
    /// against them, so a store may lose it at any time.
    fn keep_snapshot(&self, _run: &RunId, _text: String) -> Result<(), StoreError> {
        Ok(())
    }

    /// Appends records that no decision rests on, to runs that nobody holds, and creates those that
    /// are new. Each batch is stored whole or not at all, but a power cut may undo it.
    fn append_many(&self, batches: Vec<Batch>) -> Result<Vec<Appended>, StoreError> {
        let nobody = Worker { name: String::new(), token: [0; 16], process: None };
        let append = |batch: Batch| {
            if batch.position == 0
                && let Some(epoch) = self.acquire(&batch.run, &nobody, Duration::ZERO, None)?
            {
                self.release(&batch.run, epoch)?;
            }
            self.append(batch)
        };
        batches.into_iter().map(append).collect()
    }

    /// Up to `limit` of the alarms of all runs from `since` on, the latest first.
    fn alarms(&self, _since: Timestamp, _limit: u32) -> Result<Vec<Notice>, StoreError> {
        Ok(Vec::new())
    }

    /// Takes the oldest notices that a recipient is still owed. No two callers get the same one.
    fn claim(&self, _claim: &Claim) -> Result<Vec<Notice>, StoreError> {
        Ok(Vec::new())
    }

    /// Ends a claim: the notice is due again after `again_in`, or with none, never.
    fn settle(
        &self,
        _recipient: &str,
        _notice: &Notice,
        _again_in: Option<Duration>,
    ) -> Result<(), StoreError> {
        Ok(())
    }

    /// Deletes up to `limit` runs whose last event is older than `before`, and says how many.
    ///
    /// It never deletes one that is [unsettled](Summary::is_unsettled), or whose lease is running.
    fn forget(&self, _before: Timestamp, _limit: u32) -> Result<u64, StoreError> {
        Ok(0)
    }
}

/// Tells a run's leases apart. Each has a higher one than the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Epoch(pub i64);

/// Records to add to a run, and the conditions for it.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The run.
    pub run: RunId,
    /// How many records it must have so far.
    pub position: u64,
    /// The lease that must not have been released or taken. A person's decision needs none.
    pub epoch: Option<Epoch>,
    /// The records. With none, only the summary changes, and the run keeps its age.
    pub records: Vec<Record>,
    /// The run at a glance, with these records.
    pub summary: Summary,
}

/// What became of a [`Batch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appended {
    /// It is durable.
    Stored,
    /// The run is at another position, or does not exist.
    Moved,
    /// The lease is no longer held.
    Fenced,
}

impl Appended {
    /// Why a batch was not stored, given the epoch that it named and the one that is held.
    fn refused(named: Option<Epoch>, held: Option<Epoch>) -> Self {
        if named.is_some() && named != held { Self::Fenced } else { Self::Moved }
    }
}

/// A run, as a listing shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunInfo {
    /// Its id.
    pub id: RunId,
    /// How many records it has.
    pub length: u64,
    /// The run at a glance.
    pub summary: Summary,
    /// Its lease, unless that was released.
    pub lease: Option<Lease>,
}

/// The right to write to a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    /// Which of the run's leases it is.
    pub epoch: Epoch,
    /// Who has it.
    pub holder: Worker,
    /// How long it has left, by the store's clock. Zero if it has lapsed.
    pub remaining: Duration,
}

/// Which runs to list.
#[derive(Clone, Debug)]
pub struct Listing {
    /// Only those with an open review, or an effect whose outcome is not known.
    pub unsettled: bool,
    /// Only those with an alarm.
    pub alarmed: bool,
    /// Only those whose id or goal holds this text, in any letter case.
    pub search: String,
    /// The last run of the page before.
    pub after: Option<RunId>,
    /// How many at most.
    pub limit: u32,
}

impl Default for Listing {
    fn default() -> Self {
        Self { unsettled: false, alarmed: false, search: String::new(), after: None, limit: 100 }
    }
}
