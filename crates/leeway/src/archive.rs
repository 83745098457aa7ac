//! Reading ledgers, and adding to one without its lease.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use leeway_core::effects::Journal;
use leeway_core::ledger::{Chain, ChainError, Entry, Event, Record, RunId};
use leeway_store::fork::PerProcess;
use leeway_store::{Appended, Batch, Fault, Location, Store, StoreError};

use crate::{Error, host};

/// How many records are read at a time.
const PAGE: u32 = 256;

/// How often an append may lose the race against the run's other writers.
const RACES: usize = 10_000;

/// What a ledger adds up to, and how far it was read.
type Read = (Journal, Chain);

/// A store, with the name that errors give it.
#[derive(Clone)]
pub(crate) struct Archive {
    pub(crate) store: Arc<dyn Store>,
    /// None if the store is the user's own.
    pub(crate) location: Option<Location>,
    /// The run that was last amended, so that answering its reviews one by one reads it once.
    amended: Arc<PerProcess<Mutex<Option<Read>>>>,
}

impl Archive {
    pub(crate) fn new(store: Arc<dyn Store>, location: Option<Location>) -> Self {
        Self { store, location, amended: Arc::default() }
    }

    /// Whether workers on other machines may be using it.
    pub(crate) fn is_remote(&self) -> bool {
        self.location.as_ref().is_none_or(Location::is_remote)
    }

    /// Gives `take` each record from position `from` on.
    pub(crate) fn records(
        &self,
        run: &RunId,
        mut from: u64,
        mut take: impl FnMut(Record) -> Result<(), ChainError>,
    ) -> Result<(), StoreError> {
        loop {
            let page = self.store.read(run, from, PAGE)?;
            let length = page.len() as u64;
            page.into_iter().try_for_each(&mut take).map_err(|error| match error {
                ChainError::NewerVersion { .. } | ChainError::UnknownName { .. } => {
                    self.error(Fault::NewerVersion, run, error)
                }
                _ => self.error(Fault::Corrupt, run, error),
            })?;
            if length < PAGE.into() {
                return Ok(());
            }
            from += length;
        }
    }

    /// Checks all of a run's chain, and gives `take` each record and its entry.
    pub(crate) fn replay(
        &self,
        run: &RunId,
        mut take: impl FnMut(Record, Entry),
    ) -> Result<Chain, Error> {
        let info = self.store.run(run)?.ok_or_else(|| Error::RunNotFound(run.clone()))?;
        let mut chain = Chain::new(run);
        self.records(run, 0, |record| chain.open(&record).map(|entry| take(record, entry)))?;
        if chain.length() < info.length {
            return Err(self.events_missing(run).into());
        }
        Ok(chain)
    }

    pub(crate) fn journal(&self, run: &RunId) -> Result<(Journal, Chain), Error> {
        let mut journal = Journal::new(run.clone());
        let chain = self.replay(run, |_, entry| journal.apply(&entry))?;
        Ok((journal, chain))
    }

    /// Appends the events that `write` makes of the journal. If another writer gets in first, it is
    /// asked again, so what it checked still holds when its events are stored.
    pub(crate) fn amend(
        &self,
        run: &RunId,
        write: impl Fn(&Journal) -> Result<Vec<Event>, Error>,
    ) -> Result<(), Error> {
        let Ok(amended) = self.amended.get(|| Ok::<_, Infallible>(Mutex::default()));
        let kept = host::lock(&amended).take_if(|(journal, _)| journal.run() == run);
        let (mut journal, mut chain) = match kept.and_then(|kept| self.brought_up_to_date(kept)) {
            Some(kept) => kept,
            None => self.journal(run)?,
        };
        let result = self.append_to(&mut journal, &mut chain, write);
        *host::lock(&amended) = Some((journal, chain));
        result
    }

    /// Nothing if the store's ledger does not go on from this one, as when the run was deleted.
    fn brought_up_to_date(&self, (mut journal, mut chain): Read) -> Option<Read> {
        let run = journal.run().clone();
        let last = self.store.read(&run, chain.length().checked_sub(1)?, 1).ok()?.pop()?;
        (last.hash == chain.head()).then_some(())?;
        self.catch_up(&mut journal, &mut chain).ok()?;
        Some((journal, chain))
    }

    fn catch_up(&self, journal: &mut Journal, chain: &mut Chain) -> Result<(), StoreError> {
        let run = journal.run().clone();
        self.records(&run, chain.length(), |record| {
            chain.open(&record).map(|it| journal.apply(&it))
        })
    }

    fn append_to(
        &self,
        journal: &mut Journal,
        chain: &mut Chain,
        write: impl Fn(&Journal) -> Result<Vec<Event>, Error>,
    ) -> Result<(), Error> {
        let run = &journal.run().clone();
        for _ in 0..RACES {
            let position = chain.length();
            let at = host::now();
            let entries: Vec<_> =
                write(journal)?.into_iter().map(|event| Entry { at, event }).collect();
            let mut sealed = *chain;
            let records = entries.iter().map(|entry| sealed.seal(entry)).collect();
            let summary = journal.summary_after(&entries);
            let batch = Batch { run: run.clone(), position, epoch: None, records, summary };
            if self.store.append(batch)? == Appended::Stored {
                return Ok(());
            }
            self.catch_up(journal, chain)?;
            if chain.length() == position {
                return Err(self.events_missing(run).into());
            }
        }
        Err(self.error(Fault::Locked, run, "other writers kept getting in first").into())
    }

    pub(crate) fn events_missing(&self, run: &RunId) -> StoreError {
        self.error(Fault::Corrupt, run, "events are missing from its end")
    }

    fn error(&self, fault: Fault, run: &RunId, why: impl std::fmt::Display) -> StoreError {
        let place = self.location.as_ref().map_or("in use".to_owned(), ToString::to_string);
        StoreError::new(fault, place, format!("in run `{run}`, {why}"))
    }
}
