//! The log with leases, which every store has.

use std::time::Duration;

use leeway_core::ledger::{Record, RunId, Summary, Worker};

use crate::{Eraser, Index, Outbox, Store, StoreError};

/// Each run's records, and its one writer. That is all that an agent needs of a store.
///
/// Whatever implements this is a [`Store`].
pub trait Log: Send + Sync {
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
        batches.into_iter().map(|batch| create_and_append(self, batch)).collect()
    }

    /// Appends to a ledger that nobody holds, and creates it if it is new. The batch is stored whole
    /// or not at all. It need only be durable once a later [`append`](Self::append) is.
    ///
    /// A store may put the sync off only if whatever loses the batch ends every caller too, as a
    /// power cut does with a local file. A server that restarts does not.
    fn append_ahead(&self, batch: Batch) -> Result<Appended, StoreError> {
        create_and_append(self, batch)
    }

    /// The store's index, if it has one.
    fn index(&self) -> Option<&dyn Index> {
        None
    }

    /// The store's outbox, if it has one.
    fn outbox(&self) -> Option<&dyn Outbox> {
        None
    }

    /// The store's eraser, if it has one.
    fn eraser(&self) -> Option<&dyn Eraser> {
        None
    }
}

pub(crate) fn create_and_append<S: Store + ?Sized>(
    store: &S,
    batch: Batch,
) -> Result<Appended, StoreError> {
    let nobody = Worker { name: String::new(), token: [0; 16], process: None };
    if batch.position == 0
        && let Some(epoch) = store.acquire(&batch.run, &nobody, Duration::ZERO, None)?
    {
        store.release(&batch.run, epoch)?;
    }
    store.append(batch)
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

impl Batch {
    /// Says why it is not to be stored in a run with this `length`, whose lease has the epoch `held`.
    pub(crate) fn check(&self, length: u64, held: Option<Epoch>) -> Result<(), Appended> {
        let fits = length == self.position && (self.epoch.is_none() || self.epoch == held);
        if fits { Ok(()) } else { Err(Appended::refused(self.epoch, held)) }
    }
}

/// Whether a write to a local file must be on its disk before it returns.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Durability {
    /// A power cut may undo it. That will do for a lease, whose holder the power cut ends too.
    #[default]
    Lazy,
    Synced,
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
    pub(crate) fn refused(named: Option<Epoch>, held: Option<Epoch>) -> Self {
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
