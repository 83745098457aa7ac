//! Stores that implement only what they must.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use leeway::config::Config;
use leeway::policy::Interrupt;
use leeway::{Decision, EffectKind, Json, Supervisor, Tool};
use leeway_core::ledger::{Record, RunId, Summary, Timestamp, Worker};
use leeway_store::{
    Appended, Batch, Claim, Epoch, Listing, Log, Notice, RunInfo, Store, StoreError,
};

use crate::{LONG, batch, id, open};

struct LogOnly(Arc<dyn Store>);

/// It implements `Store` itself, as a program may that was written against any release.
struct Direct(Arc<dyn Store>);

impl Log for LogOnly {
    fn acquire(
        &self,
        run: &RunId,
        worker: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Result<Option<Epoch>, StoreError> {
        self.0.acquire(run, worker, term, over)
    }

    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Result<bool, StoreError> {
        self.0.renew(run, epoch, term)
    }

    fn release(&self, run: &RunId, epoch: Epoch) -> Result<(), StoreError> {
        self.0.release(run, epoch)
    }

    fn append(&self, batch: Batch) -> Result<Appended, StoreError> {
        self.0.append(batch)
    }

    fn read(&self, run: &RunId, from: u64, limit: u32) -> Result<Vec<Record>, StoreError> {
        self.0.read(run, from, limit)
    }

    fn run(&self, run: &RunId) -> Result<Option<RunInfo>, StoreError> {
        self.0.run(run)
    }
}

impl Store for Direct {
    fn acquire(
        &self,
        run: &RunId,
        worker: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Result<Option<Epoch>, StoreError> {
        self.0.acquire(run, worker, term, over)
    }

    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Result<bool, StoreError> {
        self.0.renew(run, epoch, term)
    }

    fn release(&self, run: &RunId, epoch: Epoch) -> Result<(), StoreError> {
        self.0.release(run, epoch)
    }

    fn append(&self, batch: Batch) -> Result<Appended, StoreError> {
        self.0.append(batch)
    }

    fn read(&self, run: &RunId, from: u64, limit: u32) -> Result<Vec<Record>, StoreError> {
        self.0.read(run, from, limit)
    }

    fn run(&self, run: &RunId) -> Result<Option<RunInfo>, StoreError> {
        self.0.run(run)
    }

    fn runs(&self, listing: &Listing) -> Result<Vec<RunInfo>, StoreError> {
        self.0.runs(listing)
    }
}

pub fn log_only() -> Arc<dyn Store> {
    Arc::new(LogOnly(open("memory:").unwrap()))
}

pub fn direct() -> Arc<dyn Store> {
    Arc::new(Direct(open("memory:").unwrap()))
}

#[test]
fn a_missing_part_is_an_error_that_names_it() {
    let claim = Claim { recipient: "pager".into(), since: Timestamp(0), term: LONG, limit: 1 };
    let record = batch("r", 0, None, &["a"]).records.remove(0);
    let notice = Notice::new(id("r"), 0, record, Summary::default(), 1);
    let mut errors = vec![("no index", log_only().runs(&Listing::default()).unwrap_err())];
    for store in [log_only(), direct()] {
        errors.extend([
            ("no index", store.alarms(Timestamp(0), 1).unwrap_err()),
            ("no index", store.forget(Timestamp(0), 1).unwrap_err()),
            ("no eraser", store.replace(batch("r", 0, None, &["a"])).unwrap_err()),
            ("no eraser", store.purge().unwrap_err()),
            ("no outbox", store.claim(&claim).unwrap_err()),
            ("no outbox", store.settle("pager", &notice, None).unwrap_err()),
        ]);
        store.keep_snapshot(&id("r"), "only a cache".into()).unwrap();
        assert_eq!(store.snapshot(&id("r")).unwrap(), None);
    }
    for (words, error) in errors {
        assert_eq!(error.code(), "store_unsupported");
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn on_a_log_alone_an_approved_effect_runs_once_and_only_listings_fail() {
    let payments = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&payments);
    let pay = Tool::new("pay")
        .effect(EffectKind::Irreversible)
        .run(move |_: Json, _| Ok(counted.fetch_add(1, SeqCst)));
    let builder = Supervisor::builder().config(Config::default()).own_store(log_only());
    let supervisor = builder.tool(pay).interrupt_on("pay", Interrupt::always()).build().unwrap();
    let attempt =
        || supervisor.run("r").open().unwrap().call("pay", serde_json::json!({"to": "ann"}));

    assert_eq!(attempt().unwrap_err().code(), "needs_review");
    let review = supervisor.reviews_of(&id("r")).unwrap().remove(0);
    supervisor.decide(&review.id, Decision::Approve.by("ann")).unwrap();
    attempt().unwrap();
    attempt().unwrap();
    assert_eq!(payments.load(SeqCst), 1);

    assert_eq!(supervisor.runs(&Listing::default()).unwrap_err().code(), "store_unsupported");
    assert_eq!(supervisor.reviews().unwrap_err().code(), "store_unsupported");
    assert_eq!(supervisor.settle_expired_reviews().unwrap_err().code(), "store_unsupported");
}
