//! A store in memory that counts what is asked of it, and fails when it is told to.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use leeway::config::Config;
use leeway::ledger::{Record, Worker};
use leeway::store::{Appended, Batch, Epoch, Fault, Listing, Location, RunInfo, Store, StoreError};
use leeway::{Builder, RunId, Supervisor};

#[derive(Clone, Copy)]
pub enum Outage {
    /// An append does not arrive.
    Request,
    /// An append is stored, and its answer does not arrive.
    Answer,
}

pub struct Probe {
    inner: Arc<dyn Store>,
    pub records_read: AtomicUsize,
    pub renewals: AtomicUsize,
    pub loses_snapshots: AtomicBool,
    /// The answer to taking a lease does not arrive, and nor does a request to release one.
    pub loses_word_of_leases: AtomicBool,
    /// Whoever holds this holds up every append.
    pub outage: Mutex<Option<Outage>>,
}

impl Probe {
    pub fn new() -> Arc<Self> {
        let inner = "memory:".parse::<Location>().unwrap().open().unwrap();
        let (records_read, renewals, loses_snapshots, loses_word_of_leases, outage) =
            Default::default();
        Arc::new(Self {
            inner,
            records_read,
            renewals,
            loses_snapshots,
            loses_word_of_leases,
            outage,
        })
    }

    pub fn builder(self: &Arc<Self>) -> Builder {
        Supervisor::builder().config(Config::default()).own_store(self.clone())
    }
}

type Answer<T> = Result<T, StoreError>;

fn lost<T>() -> Answer<T> {
    Err(StoreError::new(Fault::Unavailable, "probe", "the line is down"))
}

impl Store for Probe {
    fn acquire(
        &self,
        run: &RunId,
        by: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Answer<Option<Epoch>> {
        let epoch = self.inner.acquire(run, by, term, over)?;
        if self.loses_word_of_leases.load(SeqCst) { lost() } else { Ok(epoch) }
    }

    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Answer<bool> {
        self.renewals.fetch_add(1, SeqCst);
        self.inner.renew(run, epoch, term)
    }

    fn release(&self, run: &RunId, epoch: Epoch) -> Answer<()> {
        if self.loses_word_of_leases.load(SeqCst) { lost() } else { self.inner.release(run, epoch) }
    }

    fn append(&self, batch: Batch) -> Answer<Appended> {
        match *self.outage.lock().unwrap() {
            None => self.inner.append(batch),
            Some(Outage::Request) => lost(),
            Some(Outage::Answer) => self.inner.append(batch).and(lost()),
        }
    }

    fn read(&self, run: &RunId, from: u64, limit: u32) -> Answer<Vec<Record>> {
        let records = self.inner.read(run, from, limit)?;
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
        Ok(self.inner.snapshot(run)?.filter(|_| !self.loses_snapshots.load(SeqCst)))
    }

    fn keep_snapshot(&self, run: &RunId, text: String) -> Answer<()> {
        self.inner.keep_snapshot(run, text)
    }
}
