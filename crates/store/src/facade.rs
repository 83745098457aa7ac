//! One trait before a store's three parts.

use std::any::type_name;
use std::time::Duration;

use leeway_core::ledger::{Record, RunId, Timestamp, Worker};

use crate::log::create_and_append;
use crate::{Appended, Batch, Claim, Epoch, Fault, Listing, Log, Notice, RunInfo, StoreError};

/// A place for ledgers. A method whose part the store lacks gives [`Fault::Unsupported`].
///
/// To write a store, implement [`Log`], which gives it this trait.
pub trait Store: Send + Sync {
    /// See [`Log::acquire`].
    fn acquire(
        &self,
        run: &RunId,
        worker: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Result<Option<Epoch>, StoreError>;
    /// See [`Log::renew`].
    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Result<bool, StoreError>;
    /// See [`Log::release`].
    fn release(&self, run: &RunId, epoch: Epoch) -> Result<(), StoreError>;
    /// See [`Log::append`].
    fn append(&self, batch: Batch) -> Result<Appended, StoreError>;
    /// See [`Log::read`].
    fn read(&self, run: &RunId, from: u64, limit: u32) -> Result<Vec<Record>, StoreError>;
    /// See [`Log::run`].
    fn run(&self, run: &RunId) -> Result<Option<RunInfo>, StoreError>;
    /// See [`Index::runs`](crate::Index::runs).
    fn runs(&self, listing: &Listing) -> Result<Vec<RunInfo>, StoreError>;

    /// See [`Log::snapshot`].
    fn snapshot(&self, _run: &RunId) -> Result<Option<String>, StoreError> {
        Ok(None)
    }

    /// See [`Log::keep_snapshot`].
    fn keep_snapshot(&self, _run: &RunId, _text: String) -> Result<(), StoreError> {
        Ok(())
    }

    /// See [`Log::append_many`].
    fn append_many(&self, batches: Vec<Batch>) -> Result<Vec<Appended>, StoreError> {
        batches.into_iter().map(|batch| create_and_append(self, batch)).collect()
    }

    /// See [`Index::alarms`](crate::Index::alarms).
    fn alarms(&self, _since: Timestamp, _limit: u32) -> Result<Vec<Notice>, StoreError> {
        Err(no_index::<Self>())
    }

    /// See [`Index::forget`](crate::Index::forget).
    fn forget(&self, _before: Timestamp, _limit: u32) -> Result<u64, StoreError> {
        Err(no_index::<Self>())
    }

    /// See [`Outbox::claim`](crate::Outbox::claim).
    fn claim(&self, _claim: &Claim) -> Result<Vec<Notice>, StoreError> {
        Err(no_outbox::<Self>())
    }

    /// See [`Outbox::settle`](crate::Outbox::settle).
    fn settle(
        &self,
        _recipient: &str,
        _notice: &Notice,
        _again_in: Option<Duration>,
    ) -> Result<(), StoreError> {
        Err(no_outbox::<Self>())
    }
}

impl<L: Log + ?Sized> Store for L {
    fn acquire(
        &self,
        run: &RunId,
        worker: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Result<Option<Epoch>, StoreError> {
        Log::acquire(self, run, worker, term, over)
    }

    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Result<bool, StoreError> {
        Log::renew(self, run, epoch, term)
    }

    fn release(&self, run: &RunId, epoch: Epoch) -> Result<(), StoreError> {
        Log::release(self, run, epoch)
    }

    fn append(&self, batch: Batch) -> Result<Appended, StoreError> {
        Log::append(self, batch)
    }

    fn read(&self, run: &RunId, from: u64, limit: u32) -> Result<Vec<Record>, StoreError> {
        Log::read(self, run, from, limit)
    }

    fn run(&self, run: &RunId) -> Result<Option<RunInfo>, StoreError> {
        Log::run(self, run)
    }

    fn snapshot(&self, run: &RunId) -> Result<Option<String>, StoreError> {
        Log::snapshot(self, run)
    }

    fn keep_snapshot(&self, run: &RunId, text: String) -> Result<(), StoreError> {
        Log::keep_snapshot(self, run, text)
    }

    fn append_many(&self, batches: Vec<Batch>) -> Result<Vec<Appended>, StoreError> {
        Log::append_many(self, batches)
    }

    fn runs(&self, listing: &Listing) -> Result<Vec<RunInfo>, StoreError> {
        self.index().ok_or_else(no_index::<L>)?.runs(listing)
    }

    fn alarms(&self, since: Timestamp, limit: u32) -> Result<Vec<Notice>, StoreError> {
        self.index().ok_or_else(no_index::<L>)?.alarms(since, limit)
    }

    fn forget(&self, before: Timestamp, limit: u32) -> Result<u64, StoreError> {
        self.index().ok_or_else(no_index::<L>)?.forget(before, limit)
    }

    fn claim(&self, claim: &Claim) -> Result<Vec<Notice>, StoreError> {
        self.outbox().ok_or_else(no_outbox::<L>)?.claim(claim)
    }

    fn settle(&self, to: &str, notice: &Notice, retry: Option<Duration>) -> Result<(), StoreError> {
        self.outbox().ok_or_else(no_outbox::<L>)?.settle(to, notice, retry)
    }
}

fn no_index<S: ?Sized>() -> StoreError {
    let why = "it has no index, which it needs to list runs, reviews or alarms, or to delete runs";
    StoreError::new(Fault::Unsupported, type_name::<S>(), why)
}

fn no_outbox<S: ?Sized>() -> StoreError {
    let why = "it has no outbox, which it needs to send alerts";
    StoreError::new(Fault::Unsupported, type_name::<S>(), why)
}
