//! A store that ends with its process.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use leeway_core::ledger::{Record, RunId, Summary, Timestamp, Worker};

use crate::notice::{self, Mark};
use crate::{
    Appended, Batch, Claim, Epoch, Lease, Listing, Notice, RunInfo, Store, StoreError, row,
};

#[derive(Default)]
pub(crate) struct Memory {
    runs: Mutex<HashMap<RunId, Run>>,
    next_number: AtomicUsize,
}

#[derive(Default)]
struct Run {
    number: usize,
    records: Vec<Record>,
    summary: Summary,
    snapshot: Option<String>,
    marks: Vec<Mark>,
    /// By recipient and position: how often it was tried, and when it is due again.
    deliveries: HashMap<(String, u64), (u32, Option<Instant>)>,
    epoch: i64,
    /// Who holds the lease, since when and for how long.
    holder: Option<(Worker, Instant, Duration)>,
}

impl Run {
    fn lease(&self) -> Option<Lease> {
        let (holder, since, term) = self.holder.clone()?;
        let remaining = term.saturating_sub(since.elapsed());
        Some(Lease { epoch: Epoch(self.epoch), holder, remaining })
    }

    fn held(&self) -> Option<Epoch> {
        self.holder.as_ref().map(|_| Epoch(self.epoch))
    }

    fn notice(&self, id: &RunId, seq: u64, tries: u32) -> Notice {
        let (record, summary) = (self.records[seq as usize].clone(), self.summary.clone());
        Notice { run: id.clone(), seq, record, summary, tries }
    }

    fn info(&self, id: &RunId) -> RunInfo {
        let (length, summary) = (self.records.len() as u64, self.summary.clone());
        RunInfo { id: id.clone(), length, summary, lease: self.lease() }
    }
}

impl Memory {
    fn lock(&self) -> MutexGuard<'_, HashMap<RunId, Run>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The notices from `since` on, oldest first.
fn marks(runs: &HashMap<RunId, Run>, since: Timestamp) -> Vec<(RunId, Mark)> {
    let all = runs.iter().flat_map(|(id, run)| run.marks.iter().map(move |mark| (id, run, mark)));
    let mut marks: Vec<_> = all.filter(|(_, _, mark)| mark.at >= row::time(since)).collect();
    marks.sort_by_key(|(_, run, mark)| (mark.at, run.number, mark.seq));
    marks.into_iter().map(|(id, _, mark)| (id.clone(), *mark)).collect()
}

impl Store for Memory {
    fn acquire(
        &self,
        run: &RunId,
        worker: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Result<Option<Epoch>, StoreError> {
        let mut runs = self.lock();
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let run = runs.entry(run.clone()).or_insert_with(|| Run { number, ..Run::default() });
        if run.lease().is_some_and(|it| !it.remaining.is_zero() && Some(it.epoch) != over) {
            return Ok(None);
        }
        run.epoch += 1;
        run.holder = Some((worker.clone(), Instant::now(), term));
        Ok(run.held())
    }

    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Result<bool, StoreError> {
        let mut runs = self.lock();
        let run = runs.get_mut(run).filter(|run| run.held() == Some(epoch));
        let holder = run.and_then(|run| run.holder.as_mut());
        Ok(holder.map(|holder| (holder.1, holder.2) = (Instant::now(), term)).is_some())
    }

    fn release(&self, run: &RunId, epoch: Epoch) -> Result<(), StoreError> {
        if let Some(run) = self.lock().get_mut(run).filter(|run| run.held() == Some(epoch)) {
            run.holder = None;
        }
        Ok(())
    }

    fn append(&self, batch: Batch) -> Result<Appended, StoreError> {
        let mut runs = self.lock();
        let Some(run) = runs.get_mut(&batch.run) else {
            return Ok(Appended::refused(batch.epoch, None));
        };
        let is_held = batch.epoch.is_none() || batch.epoch == run.held();
        if !is_held || run.records.len() as u64 != batch.position {
            return Ok(Appended::refused(batch.epoch, run.held()));
        }
        run.marks.extend(notice::marks(batch.position, &batch.records));
        run.records.extend(batch.records);
        run.summary = batch.summary;
        Ok(Appended::Stored)
    }

    fn alarms(&self, since: Timestamp, limit: u32) -> Result<Vec<Notice>, StoreError> {
        let runs = self.lock();
        let alarms = marks(&runs, since).into_iter().rev().filter(|(_, mark)| mark.is_alarm);
        let notice = |(id, mark): (RunId, Mark)| runs[&id].notice(&id, mark.seq as u64, 0);
        Ok(alarms.take(limit as usize).map(notice).collect())
    }

    fn claim(&self, claim: &Claim) -> Result<Vec<Notice>, StoreError> {
        let (mut runs, now) = (self.lock(), Instant::now());
        let taken = marks(&runs, claim.since).into_iter().filter_map(|(id, mark)| {
            let (run, seq) = (runs.get_mut(&id)?, mark.seq as u64);
            let delivery =
                run.deliveries.entry((claim.recipient.clone(), seq)).or_insert((0, Some(now)));
            delivery.1.filter(|&due| due <= now)?;
            let tries = delivery.0 + 1;
            *delivery = (tries, now.checked_add(claim.term));
            Some(run.notice(&id, seq, tries))
        });
        Ok(taken.take(claim.limit as usize).collect())
    }

    fn settle(
        &self,
        to: &str,
        notice: &Notice,
        again_in: Option<Duration>,
    ) -> Result<(), StoreError> {
        let (mut runs, key) = (self.lock(), (to.to_owned(), notice.seq));
        if let Some((_, due)) =
            runs.get_mut(&notice.run).and_then(|run| run.deliveries.get_mut(&key))
        {
            *due = due.and(again_in).and_then(|wait| Instant::now().checked_add(wait));
        }
        Ok(())
    }

    fn forget(&self, before: Timestamp, limit: u32) -> Result<u64, StoreError> {
        let is_old = |_: &RunId, run: &mut Run| {
            let is_held = run.lease().is_some_and(|lease| !lease.remaining.is_zero());
            run.summary.updated_at < before && !run.summary.is_unsettled() && !is_held
        };
        Ok(self.lock().extract_if(is_old).take(limit as usize).count() as u64)
    }

    fn read(&self, run: &RunId, from: u64, limit: u32) -> Result<Vec<Record>, StoreError> {
        let runs = self.lock();
        let rest = runs.get(run).and_then(|run| run.records.get(usize::try_from(from).ok()?..));
        Ok(rest.unwrap_or_default().iter().take(limit as usize).cloned().collect())
    }

    fn run(&self, id: &RunId) -> Result<Option<RunInfo>, StoreError> {
        Ok(self.lock().get(id).map(|run| run.info(id)))
    }

    fn snapshot(&self, run: &RunId) -> Result<Option<String>, StoreError> {
        Ok(self.lock().get(run).and_then(|run| run.snapshot.clone()))
    }

    fn keep_snapshot(&self, run: &RunId, text: String) -> Result<(), StoreError> {
        if let Some(run) = self.lock().get_mut(run) {
            run.snapshot = Some(text);
        }
        Ok(())
    }

    fn runs(&self, listing: &Listing) -> Result<Vec<RunInfo>, StoreError> {
        let runs = self.lock();
        let number_of = |id| runs.get(id).map_or(0, |run: &Run| run.number);
        let below = listing.after.as_ref().map_or(usize::MAX, number_of);
        let search = row::searchable(&listing.search);
        let is_listed = |(id, run): &(&RunId, &Run)| {
            run.number < below
                && (!listing.unsettled || run.summary.is_unsettled())
                && (!listing.alarmed || run.summary.alarms > 0)
                && row::words(id, &run.summary).contains(&search)
        };
        let mut listed: Vec<_> = runs.iter().filter(is_listed).collect();
        listed.sort_by_key(|(_, run)| std::cmp::Reverse(run.number));
        Ok(listed.into_iter().take(listing.limit as usize).map(|(id, run)| run.info(id)).collect())
    }
}
