//! A shop's store, which notes the runs that are read and lets a test get a word in.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use leeway::RunId;
use leeway::ledger::{Record, Worker};
use leeway::store::{Appended, Batch, Epoch, Listing, RunInfo, Store, StoreError};

use crate::Shop;

type Answer<T> = Result<T, StoreError>;

pub struct Watched {
    inner: Arc<dyn Store>,
    pub read: Mutex<BTreeSet<String>>,
    pub before_an_intent: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Watched {
    pub fn of(shop: &Shop) -> Arc<Self> {
        let inner = shop.desk().location().unwrap().open().unwrap();
        Arc::new(Self { inner, read: Mutex::default(), before_an_intent: Mutex::default() })
    }
}

impl Store for Watched {
    fn acquire(
        &self,
        run: &RunId,
        worker: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Answer<Option<Epoch>> {
        self.inner.acquire(run, worker, term, over)
    }

    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Answer<bool> {
        self.inner.renew(run, epoch, term)
    }

    fn release(&self, run: &RunId, epoch: Epoch) -> Answer<()> {
        self.inner.release(run, epoch)
    }

    fn append(&self, batch: Batch) -> Answer<Appended> {
        let has_intent = batch.records.iter().any(|it| it.body.contains("effect_started"));
        if let Some(act) = self.before_an_intent.lock().unwrap().take_if(|_| has_intent) {
            act();
        }
        self.inner.append(batch)
    }

    fn read(&self, run: &RunId, from: u64, limit: u32) -> Answer<Vec<Record>> {
        self.read.lock().unwrap().insert(run.to_string());
        self.inner.read(run, from, limit)
    }

    fn run(&self, run: &RunId) -> Answer<Option<RunInfo>> {
        self.inner.run(run)
    }

    fn runs(&self, listing: &Listing) -> Answer<Vec<RunInfo>> {
        self.inner.runs(listing)
    }
}
