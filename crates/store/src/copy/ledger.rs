//! Copying one ledger.

use std::time::Duration;

use leeway_core::ledger::{Chain, Event, Record, RunId};

use crate::outbox::notice_keys;
use crate::{Batch, RunInfo, Store, StoreError};

/// How many records are read at a time.
const PAGE: u32 = 256;
/// How often a ledger is read again because it was erased or deleted meanwhile.
const READINGS: usize = 3;
const OTHER_EVENTS: &str = "the destination has other events under this id";

/// A ledger whose chain is checked. Its summary is that of exactly these records.
pub(super) struct Ledger {
    pub(super) info: RunInfo,
    pub(super) records: Vec<Record>,
}

/// Why a ledger is not copied.
pub(super) enum Obstacle {
    Store(StoreError),
    /// It concerns this ledger alone.
    Own(String),
}

impl From<StoreError> for Obstacle {
    fn from(error: StoreError) -> Self {
        match error.fault {
            crate::Fault::Corrupt => Self::Own(error.to_string()),
            _ => Self::Store(error),
        }
    }
}

/// What the destination needs, to have a ledger.
pub(super) enum Need {
    /// The records that follow this chain, which it has.
    From(Chain),
    /// To have its records, of which there are this many, erased as they were at the source.
    Erasure(u64),
    /// Nothing: it has the ledger, and has gone on from there.
    Nothing,
}

impl Ledger {
    /// Nothing if it has been deleted since it was listed.
    pub(super) fn read(store: &dyn Store, id: &RunId) -> Result<Option<Self>, Obstacle> {
        let mut why = String::new();
        for _ in 0..READINGS {
            let Some(info) = store.run(id)? else { return Ok(None) };
            let mut records = Vec::new();
            match walk(store, id, Chain::new(id), info.length, |record| records.push(record)) {
                Ok(_) => return Ok(Some(Self { info, records })),
                Err(Obstacle::Own(found)) => why = found,
                Err(other) => return Err(other),
            }
        }
        Err(Obstacle::Own(why))
    }

    /// `there` is the ledger with this id in the destination.
    pub(super) fn need(&self, to: &dyn Store, there: Option<&RunInfo>) -> Result<Need, Obstacle> {
        let length = there.map_or(0, |it| it.length);
        let common = length.min(self.info.length);
        let chain = self.walk_in(to, Chain::new(&self.info.id), common)?;
        let is_the_same = self.begins_with(chain);
        match there {
            _ if is_the_same && length > self.info.length => Ok(Need::Nothing),
            _ if is_the_same => Ok(Need::From(chain)),
            Some(there) if there.summary.erased && !self.info.summary.erased => Ok(Need::Nothing),
            _ if self.has_erased(to, chain, length)? => Ok(Need::Erasure(length)),
            _ => Err(Obstacle::Own(OTHER_EVENTS.into())),
        }
    }

    fn begins_with(&self, chain: Chain) -> bool {
        let last = self.records[..chain.length() as usize].last();
        last.is_none_or(|last| last.hash == chain.head())
    }

    /// Checks the destination's links from the end of `chain` up to `length`.
    fn walk_in(&self, to: &dyn Store, chain: Chain, length: u64) -> Result<Chain, Obstacle> {
        walk(to, &self.info.id, chain, length, drop).map_err(|obstacle| match obstacle {
            Obstacle::Own(why) => Obstacle::Own(format!("in the destination, {why}")),
            other => other,
        })
    }

    /// Whether it is the record of an erasure, which took the destination's `length` events too.
    fn has_erased(&self, to: &dyn Store, checked: Chain, length: u64) -> Result<bool, Obstacle> {
        let first = self.records.first().and_then(|record| record.entry(0).ok());
        let Some(Event::RunErased(erasure)) = first.map(|entry| entry.event) else {
            return Ok(false);
        };
        let there = self.walk_in(to, checked, length)?;
        Ok(length < erasure.length || there.head() == erasure.hash)
    }

    /// Its records from `start` on, in batches of about `bytes`.
    pub(super) fn batches(&self, mut start: usize, bytes: usize) -> Vec<Batch> {
        let mut batches = Vec::new();
        while batches.is_empty() || start < self.records.len() {
            let mut size = 0;
            let fits = |record: &&Record| {
                let is_first = size == 0;
                size += record.body.len();
                is_first || size <= bytes
            };
            let records = Vec::from_iter(self.records[start..].iter().take_while(fits).cloned());
            let (run, summary) = (self.info.id.clone(), self.info.summary.clone());
            let position = start as u64;
            start += records.len();
            batches.push(Batch { run, position, epoch: None, records, summary });
        }
        batches
    }

    pub(super) fn erase_in(&self, to: &dyn Store, length: u64) -> Result<(), StoreError> {
        let batch = self.batches(0, usize::MAX).remove(0);
        to.replace(Batch { position: length, ..batch }).map(drop)
    }

    /// Reads back what follows the `checked` chain, and gives the copy what it has beside its records.
    pub(super) fn finish(
        &self,
        from: &dyn Store,
        to: &dyn Store,
        there: Option<&RunInfo>,
        checked: Chain,
    ) -> Result<(), Obstacle> {
        let id = &self.info.id;
        if !self.begins_with(self.walk_in(to, checked, self.info.length)?) {
            return Err(Obstacle::Own(OTHER_EVENTS.into()));
        }
        if id.is_shared() {
            return Ok(());
        }
        if checked.length() < self.info.length
            && let Some(snapshot) = from.snapshot(id)?
        {
            to.keep_snapshot(id, snapshot)?;
        }
        if notice_keys(0, &self.records).next().is_some() {
            to.mark_delivered(id, from.delivered(id)?)?;
        }
        // No worker holds the copy. A lease that has lapsed tells a console that one was cut off.
        let lapsed = there.and_then(|it| it.lease.as_ref()).filter(|it| it.remaining.is_zero());
        match (&self.info.lease, lapsed) {
            (Some(lease), _) => drop(to.acquire(id, &lease.holder, Duration::ZERO, None)?),
            (None, Some(lease)) => to.release(id, lease.epoch)?,
            (None, None) => {}
        }
        Ok(())
    }
}

/// Checks a ledger's links from the end of `chain` up to `length`, and gives `take` each record.
fn walk(
    store: &dyn Store,
    id: &RunId,
    mut chain: Chain,
    length: u64,
    mut take: impl FnMut(Record),
) -> Result<Chain, Obstacle> {
    while chain.length() < length {
        let limit = u32::try_from(length - chain.length()).map_or(PAGE, |left| left.min(PAGE));
        let page = store.read(id, chain.length(), limit)?;
        if page.is_empty() {
            return Err(Obstacle::Own("events are missing from its end".into()));
        }
        for record in page {
            chain.link(&record).map_err(|error| Obstacle::Own(error.to_string()))?;
            take(record);
        }
    }
    Ok(chain)
}
