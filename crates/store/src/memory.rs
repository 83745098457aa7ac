//! A store that ends with its process.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use leeway_core::ledger::{Record, RunId, Summary, Timestamp, Worker};

use crate::location::{Address, Scheme};
use crate::outbox::{self, NoticeKey};
use crate::threads::lock;
use crate::{
    Appended, Batch, Claim, Epoch, Eraser, Index, Lease, Listing, Location, Log, Notice, Outbox,
    RunInfo, StoreError, row,
};

pub(crate) const SCHEME: Scheme = Scheme {
    names: &["memory"],
    example: "memory:",
    parse: |rest| Ok(matches!(rest, "" | "//").then(|| Location(Arc::new(InMemory)))),
};

pub(crate) struct InMemory;

impl Address for InMemory {
    fn open(&self) -> Result<Arc<dyn crate::Store>, StoreError> {
        Ok(Arc::new(Memory::default()))
    }

    fn url(&self) -> String {
        "memory:".into()
    }
}

#[derive(Default)]
struct Memory {
    runs: Mutex<HashMap<RunId, StoredRun>>,
    /// Apart from the runs, so that no listing passes over them.
    shared: Mutex<HashMap<RunId, StoredRun>>,
    next_number: AtomicUsize,
}

#[derive(Default)]
struct StoredRun {
    number: usize,
    records: Vec<Record>,
    summary: Summary,
    snapshot: Option<String>,
    notice_keys: Vec<NoticeKey>,
    /// By recipient and position: how often it was tried, and when it is due again.
    deliveries: HashMap<(String, u64), (u32, Option<Instant>)>,
    epoch: i64,
    /// Who holds the lease, since when and for how long.
    holder: Option<(Worker, Instant, Duration)>,
}

impl StoredRun {
    fn lease(&self) -> Option<Lease> {
        let (holder, since, term) = self.holder.clone()?;
        let remaining = term.saturating_sub(since.elapsed());
        Some(Lease { epoch: Epoch(self.epoch), holder, remaining })
    }

    fn held(&self) -> Option<Epoch> {
        self.holder.as_ref().map(|_| Epoch(self.epoch))
    }

    fn notice(&self, id: &RunId, key: NoticeKey) -> Notice {
        let record = self.records[key.seq as usize].clone();
        Notice::new(id.clone(), key.seq as u64, record, self.summary.clone(), 0)
    }

    fn info(&self, id: &RunId) -> RunInfo {
        let length = self.records.len() as u64;
        RunInfo { id: id.clone(), length, summary: self.summary.clone(), lease: self.lease() }
    }
}

impl Memory {
    fn table_of(&self, id: &RunId) -> MutexGuard<'_, HashMap<RunId, StoredRun>> {
        lock(if id.is_shared() { &self.shared } else { &self.runs })
    }

    /// Stores `batch` if its run is at its position and lease, once `prepare` has had the run.
    fn store_batch(&self, batch: Batch, prepare: impl FnOnce(&mut StoredRun)) -> Appended {
        let mut runs = self.table_of(&batch.run);
        let Some(run) = runs.get_mut(&batch.run) else {
            return Appended::refused(batch.epoch, None);
        };
        if let Err(refusal) = batch.check(run.records.len() as u64, run.held()) {
            return refusal;
        }
        prepare(run);
        run.notice_keys.extend(outbox::notice_keys(run.records.len() as u64, &batch.records));
        run.records.extend(batch.records);
        run.summary = batch.summary;
        Appended::Stored
    }
}

/// The notices from `since` on, oldest first.
fn notice_keys(runs: &HashMap<RunId, StoredRun>, since: Timestamp) -> Vec<(RunId, NoticeKey)> {
    let all =
        runs.iter().flat_map(|(id, run)| run.notice_keys.iter().map(move |key| (id, run, key)));
    let mut notice_keys: Vec<_> = all.filter(|(_, _, key)| key.at >= row::time(since)).collect();
    notice_keys.sort_by_key(|(_, run, key)| (key.at, run.number, key.seq));
    notice_keys.into_iter().map(|(id, _, key)| (id.clone(), *key)).collect()
}

impl Log for Memory {
    fn acquire(
        &self,
        run: &RunId,
        worker: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Result<Option<Epoch>, StoreError> {
        let mut runs = self.table_of(run);
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let run =
            runs.entry(run.clone()).or_insert_with(|| StoredRun { number, ..StoredRun::default() });
        if run.lease().is_some_and(|it| !it.remaining.is_zero() && Some(it.epoch) != over) {
            return Ok(None);
        }
        run.epoch += 1;
        run.holder = Some((worker.clone(), Instant::now(), term));
        Ok(run.held())
    }

    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Result<bool, StoreError> {
        let mut runs = self.table_of(run);
        let Some(run) = runs.get_mut(run).filter(|run| run.held() == Some(epoch)) else {
            return Ok(false);
        };
        run.holder = run.holder.take().map(|(worker, ..)| (worker, Instant::now(), term));
        Ok(true)
    }

    fn release(&self, run: &RunId, epoch: Epoch) -> Result<(), StoreError> {
        if let Some(run) = self.table_of(run).get_mut(run).filter(|run| run.held() == Some(epoch)) {
            run.holder = None;
        }
        Ok(())
    }

    fn append(&self, batch: Batch) -> Result<Appended, StoreError> {
        Ok(self.store_batch(batch, |_| {}))
    }

    fn read(&self, run: &RunId, from: u64, limit: u32) -> Result<Vec<Record>, StoreError> {
        let runs = self.table_of(run);
        let rest = runs.get(run).and_then(|run| run.records.get(usize::try_from(from).ok()?..));
        Ok(rest.unwrap_or_default().iter().take(limit as usize).cloned().collect())
    }

    fn run(&self, id: &RunId) -> Result<Option<RunInfo>, StoreError> {
        Ok(self.table_of(id).get(id).map(|run| run.info(id)))
    }

    fn snapshot(&self, run: &RunId) -> Result<Option<String>, StoreError> {
        Ok(self.table_of(run).get(run).and_then(|run| run.snapshot.clone()))
    }

    fn keep_snapshot(&self, run: &RunId, text: String) -> Result<(), StoreError> {
        if let Some(run) = self.table_of(run).get_mut(run).filter(|run| !run.summary.erased) {
            run.snapshot = Some(text);
        }
        Ok(())
    }

    fn index(&self) -> Option<&dyn Index> {
        Some(self)
    }

    fn outbox(&self) -> Option<&dyn Outbox> {
        Some(self)
    }

    fn eraser(&self) -> Option<&dyn Eraser> {
        Some(self)
    }
}

impl Eraser for Memory {
    fn replace(&self, batch: Batch) -> Result<Appended, StoreError> {
        Ok(self.store_batch(batch, |run| {
            let StoredRun { number, epoch, holder, .. } = std::mem::take(run);
            *run = StoredRun { number, epoch, holder, ..StoredRun::default() };
        }))
    }

    fn purge(&self) -> Result<(), StoreError> {
        Ok(())
    }
}

impl Index for Memory {
    fn alarms(&self, since: Timestamp, limit: u32) -> Result<Vec<Notice>, StoreError> {
        let runs = lock(&self.runs);
        let alarms = notice_keys(&runs, since).into_iter().rev().filter(|(_, key)| key.is_alarm);
        let notice = |(id, key): (RunId, NoticeKey)| runs[&id].notice(&id, key);
        Ok(alarms.take(limit as usize).map(notice).collect())
    }

    fn forget(&self, before: Timestamp, limit: u32) -> Result<u64, StoreError> {
        let is_old = |_: &RunId, run: &mut StoredRun| {
            let is_held = run.lease().is_some_and(|lease| !lease.remaining.is_zero());
            run.summary.updated_at < before && !run.summary.is_unsettled() && !is_held
        };
        let mut left = limit as usize;
        for table in [&self.runs, &self.shared] {
            left -= lock(table).extract_if(is_old).take(left).count();
        }
        Ok(u64::from(limit) - left as u64)
    }

    fn shared(&self, prefix: &str) -> Result<Vec<RunInfo>, StoreError> {
        let ledgers = lock(&self.shared);
        let wanted = ledgers.iter().filter(|(id, _)| id.as_str().starts_with(prefix));
        Ok(wanted.map(|(id, ledger)| ledger.info(id)).collect())
    }

    fn runs(&self, listing: &Listing) -> Result<Vec<RunInfo>, StoreError> {
        let runs = lock(&self.runs);
        let number_of = |id| runs.get(id).map_or(0, |run: &StoredRun| run.number);
        let below = listing.after.as_ref().map_or(usize::MAX, number_of);
        let admits = listing.admission();
        let is_listed =
            |(id, run): &(&RunId, &StoredRun)| run.number < below && admits(id, &run.summary);
        let mut listed: Vec<_> = runs.iter().filter(is_listed).collect();
        listed.sort_by_key(|(_, run)| std::cmp::Reverse(run.number));
        Ok(listed.into_iter().take(listing.limit as usize).map(|(id, run)| run.info(id)).collect())
    }
}

impl Outbox for Memory {
    fn claim(&self, claim: &Claim) -> Result<Vec<Notice>, StoreError> {
        let mut runs = lock(&self.runs);
        let now = Instant::now();
        let taken = notice_keys(&runs, claim.since).into_iter().filter_map(|(id, key)| {
            let run = runs.get_mut(&id)?;
            let delivery = (claim.recipient.clone(), key.seq as u64);
            let (tries, due) = run.deliveries.entry(delivery).or_insert((0, Some(now)));
            due.filter(|&due| due <= now)?;
            *due = now.checked_add(claim.term);
            *tries += 1;
            let tries = *tries;
            Some(Notice { tries, ..run.notice(&id, key) })
        });
        Ok(taken.take(claim.limit as usize).collect())
    }

    fn settle(&self, to: &str, notice: &Notice, retry: Option<Duration>) -> Result<(), StoreError> {
        if let Some(run) = lock(&self.runs).get_mut(&notice.run)
            && let Some((_, due)) = run.deliveries.get_mut(&(to.to_owned(), notice.seq))
        {
            *due = due.and(retry).and_then(|wait| Instant::now().checked_add(wait));
        }
        Ok(())
    }
}
