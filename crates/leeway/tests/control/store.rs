//! A store in memory that counts the reads of its orders, and can fail them or hold them up.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use leeway::RunId;
use leeway::ledger::{Record, Worker};
use leeway::store::{Appended, Batch, Epoch, Fault, Listing, Location, RunInfo, Store, StoreError};

type Answer<T> = Result<T, StoreError>;

pub struct Watched {
    inner: Arc<dyn Store>,
    pub reads: AtomicUsize,
    pub records_read: AtomicUsize,
    pub fails: AtomicBool,
    /// Whoever holds this holds up every read of the orders.
    pub line: Mutex<()>,
}

impl Watched {
    pub fn new() -> Arc<Self> {
        let inner = "memory:".parse::<Location>().unwrap().open().unwrap();
        let (reads, records_read, fails, line) = Default::default();
        Arc::new(Self { inner, reads, records_read, fails, line })
    }
}

pub fn orders_ledger() -> RunId {
    RunId::shared("control", "orders")
}

impl Store for Watched {
    fn acquire(
        &self,
        run: &RunId,
        by: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Answer<Option<Epoch>> {
        self.inner.acquire(run, by, term, over)
    }

    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Answer<bool> {
        self.inner.renew(run, epoch, term)
    }

    fn release(&self, run: &RunId, epoch: Epoch) -> Answer<()> {
        self.inner.release(run, epoch)
    }

    fn append(&self, batch: Batch) -> Answer<Appended> {
        self.inner.append(batch)
    }

    fn read(&self, run: &RunId, from: u64, limit: u32) -> Answer<Vec<Record>> {
        if *run != orders_ledger() {
            return self.inner.read(run, from, limit);
        }
        drop(self.line.lock().unwrap());
        if self.fails.load(SeqCst) {
            return Err(StoreError::new(Fault::Unavailable, "test", "the line is down"));
        }
        let records = self.inner.read(run, from, limit)?;
        self.reads.fetch_add(1, SeqCst);
        self.records_read.fetch_add(records.len(), SeqCst);
        Ok(records)
    }

    fn run(&self, run: &RunId) -> Answer<Option<RunInfo>> {
        self.inner.run(run)
    }

    fn runs(&self, listing: &Listing) -> Answer<Vec<RunInfo>> {
        self.inner.runs(listing)
    }

    fn snapshot(&self, run: &RunId) -> Answer<Option<String>> {
        self.inner.snapshot(run)
    }

    fn keep_snapshot(&self, run: &RunId, text: String) -> Answer<()> {
        self.inner.keep_snapshot(run, text)
    }
}
