//! One trait before a store's parts.

use std::any::type_name;
use std::time::Duration;

use delegate::delegate;
use leeway_core::ledger::{Record, RunId, Timestamp, Worker};

use crate::log::create_and_append;
use crate::{
    Appended, Batch, Changes, Claim, Delivered, Epoch, Fault, Listing, Log, Notice, RunInfo,
    StoreError,
};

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

    /// See [`Log::append_ahead`].
    fn append_ahead(&self, batch: Batch) -> Result<Appended, StoreError> {
        create_and_append(self, batch)
    }

    /// See [`Eraser::replace`](crate::Eraser::replace).
    fn replace(&self, _batch: Batch) -> Result<Appended, StoreError> {
        Err(no_eraser::<Self>())
    }

    /// See [`Eraser::purge`](crate::Eraser::purge).
    fn purge(&self) -> Result<(), StoreError> {
        Err(no_eraser::<Self>())
    }

    /// See [`Index::alarms`](crate::Index::alarms).
    fn alarms(&self, _since: Timestamp, _limit: u32) -> Result<Vec<Notice>, StoreError> {
        Err(no_index::<Self>())
    }

    /// See [`Index::forget`](crate::Index::forget).
    fn forget(&self, _before: Timestamp, _limit: u32) -> Result<u64, StoreError> {
        Err(no_index::<Self>())
    }

    /// See [`Index::changes`](crate::Index::changes).
    fn changes(&self, _cursor: Option<&str>) -> Result<Changes, StoreError> {
        Ok(Changes::default())
    }

    /// See [`Index::shared`](crate::Index::shared).
    fn shared(&self, _prefix: &str) -> Result<Vec<RunInfo>, StoreError> {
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

    /// See [`Outbox::delivered`](crate::Outbox::delivered).
    #[doc(hidden)]
    fn delivered(&self, _run: &RunId) -> Result<Vec<Delivered>, StoreError> {
        Err(no_outbox::<Self>())
    }

    /// See [`Outbox::mark_delivered`](crate::Outbox::mark_delivered).
    #[doc(hidden)]
    fn mark_delivered(&self, _run: &RunId, _delivered: Vec<Delivered>) -> Result<(), StoreError> {
        Err(no_outbox::<Self>())
    }
}

impl<L: Log + ?Sized> Store for L {
    delegate! {
        #[through(Log)]
        to self {
            fn acquire(&self, run: &RunId, worker: &Worker, term: Duration, over: Option<Epoch>)
                -> Result<Option<Epoch>, StoreError>;
            fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Result<bool, StoreError>;
            fn release(&self, run: &RunId, epoch: Epoch) -> Result<(), StoreError>;
            fn append(&self, batch: Batch) -> Result<Appended, StoreError>;
            fn append_many(&self, batches: Vec<Batch>) -> Result<Vec<Appended>, StoreError>;
            fn append_ahead(&self, batch: Batch) -> Result<Appended, StoreError>;
            fn read(&self, run: &RunId, from: u64, limit: u32) -> Result<Vec<Record>, StoreError>;
            fn run(&self, run: &RunId) -> Result<Option<RunInfo>, StoreError>;
            fn snapshot(&self, run: &RunId) -> Result<Option<String>, StoreError>;
            fn keep_snapshot(&self, run: &RunId, text: String) -> Result<(), StoreError>;
        }
        to self.index().ok_or_else(no_index::<L>)? {
            fn runs(&self, listing: &Listing) -> Result<Vec<RunInfo>, StoreError>;
            fn alarms(&self, since: Timestamp, limit: u32) -> Result<Vec<Notice>, StoreError>;
            fn forget(&self, before: Timestamp, limit: u32) -> Result<u64, StoreError>;
            fn changes(&self, cursor: Option<&str>) -> Result<Changes, StoreError>;
            fn shared(&self, prefix: &str) -> Result<Vec<RunInfo>, StoreError>;
        }
        to self.eraser().ok_or_else(no_eraser::<L>)? {
            fn replace(&self, batch: Batch) -> Result<Appended, StoreError>;
            fn purge(&self) -> Result<(), StoreError>;
        }
        to self.outbox().ok_or_else(no_outbox::<L>)? {
            fn claim(&self, claim: &Claim) -> Result<Vec<Notice>, StoreError>;
            fn settle(&self, to: &str, notice: &Notice, retry: Option<Duration>)
                -> Result<(), StoreError>;
            fn delivered(&self, run: &RunId) -> Result<Vec<Delivered>, StoreError>;
            fn mark_delivered(&self, run: &RunId, delivered: Vec<Delivered>)
                -> Result<(), StoreError>;
        }
    }
}

fn no_index<S: ?Sized>() -> StoreError {
    let why = "it has no index, which it needs to list runs, reviews or alarms, or to delete runs";
    StoreError::new(Fault::Unsupported, type_name::<S>(), why)
}

fn no_eraser<S: ?Sized>() -> StoreError {
    let why = "it has no eraser, which it needs to erase a run";
    StoreError::new(Fault::Unsupported, type_name::<S>(), why)
}

fn no_outbox<S: ?Sized>() -> StoreError {
    let why = "it has no outbox, which it needs to send alerts";
    StoreError::new(Fault::Unsupported, type_name::<S>(), why)
}
