//! What lies between a worker and the real store: it asks the schedule about each request.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use leeway::RunId;
use leeway::ledger::{Record, Worker};
use leeway::store::{Appended, Batch, Epoch, Fault, Log, RunInfo, Store, StoreError};

use crate::schedule::Schedule;

thread_local! {
    /// Whether this thread's requests are scheduled. A run is opened before, to keep schedules few.
    pub static IS_RACING: Cell<bool> = const { Cell::new(false) };
}

pub struct Wire {
    pub store: Arc<dyn Store>,
    pub schedule: Arc<Schedule>,
    /// None once the race is over, when nothing more goes wrong.
    pub worker: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Delivery {
    Answered,
    RequestIsLost,
    ReplyIsLost,
}

fn lost() -> StoreError {
    StoreError::new(Fault::Unavailable, "the wire", "it was lost")
}

impl Wire {
    /// The worker, if this request is one of its steps.
    fn step(&self, verb: &str, ledger: &RunId) -> Result<Option<usize>, StoreError> {
        let Some(worker) = self.worker else { return Ok(None) };
        // The other shared ledgers are only read here, and some of them by the clock.
        let is_raced = !ledger.is_shared()
            || ["/key/", "/limit/"].iter().any(|it| ledger.as_str().contains(it));
        let is_a_step = is_raced && IS_RACING.get();
        let is_alive = match is_a_step {
            true => self.schedule.step(worker, &format!("{verb} {ledger}")),
            false => !self.schedule.state().is_dead[worker],
        };
        is_alive.then_some(is_a_step.then_some(worker)).ok_or_else(lost)
    }

    fn write(
        &self,
        batch: Batch,
        store: impl FnOnce(Batch) -> Result<Appended, StoreError>,
    ) -> Result<Appended, StoreError> {
        use Delivery::{Answered, ReplyIsLost, RequestIsLost};
        let Some(worker) = self.step("appends to", &batch.run)? else { return store(batch) };
        match self.schedule.choose(worker, "its append", &[Answered, RequestIsLost, ReplyIsLost]) {
            Answered => store(batch),
            RequestIsLost => Err(lost()),
            ReplyIsLost => store(batch).and(Err(lost())),
        }
    }

    fn as_scheduled(&self, run: &RunId) -> Result<Option<RunInfo>, StoreError> {
        let mut info = self.store.run(run)?;
        if let Some(lease) = info.as_mut().and_then(|it| it.lease.as_mut())
            && self.schedule.state().lapsed.contains(&lease.holder.token)
        {
            lease.remaining = Duration::ZERO;
        }
        Ok(info)
    }
}

impl Log for Wire {
    fn acquire(
        &self,
        run: &RunId,
        worker: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Result<Option<Epoch>, StoreError> {
        self.step("asks for", run)?;
        if let Some(own) = self.worker {
            self.schedule.state().tokens[own].push(worker.token);
        }
        let lapsed =
            self.as_scheduled(run)?.and_then(|it| it.lease).filter(|it| it.remaining.is_zero());
        self.store.acquire(run, worker, term, lapsed.map(|it| it.epoch).or(over))
    }

    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Result<bool, StoreError> {
        self.step("renews", run)?;
        self.store.renew(run, epoch, term)
    }

    fn release(&self, run: &RunId, epoch: Epoch) -> Result<(), StoreError> {
        self.step("lets go of", run)?;
        self.store.release(run, epoch)
    }

    fn append(&self, batch: Batch) -> Result<Appended, StoreError> {
        self.write(batch, |batch| self.store.append(batch))
    }

    fn append_ahead(&self, batch: Batch) -> Result<Appended, StoreError> {
        self.write(batch, |batch| self.store.append_ahead(batch))
    }

    fn read(&self, run: &RunId, from: u64, limit: u32) -> Result<Vec<Record>, StoreError> {
        self.step("reads", run)?;
        self.store.read(run, from, limit)
    }

    fn run(&self, run: &RunId) -> Result<Option<RunInfo>, StoreError> {
        self.step("looks at", run)?;
        self.as_scheduled(run)
    }
}
