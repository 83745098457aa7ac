//! Reading ledgers, and adding to one without its lease.

use std::sync::{Arc, Mutex};

use leeway_core::effects::{Effect, Journal};
use leeway_core::ledger::{Chain, ChainError, Entry, Event, Outcome, Record, RunId};
use leeway_store::fork::PerProcess;
use leeway_store::{Appended, Fault, Location, Store, StoreError};
use once_cell::race::OnceBox;

use crate::writer::Writer;
use crate::{Error, host, shared};

/// How many records are read at a time.
const PAGE: u32 = 256;

/// A store, with the name that errors give it.
pub(crate) struct Archive {
    store: OnceBox<Arc<dyn Store>>,
    /// None if the store is the user's own.
    pub(crate) location: Option<Location>,
    /// The run that was last amended or looked at, so that doing so again reads only what is new.
    kept: PerProcess<Mutex<Option<(Journal, Writer)>>>,
}

impl Archive {
    pub(crate) fn of(store: Arc<dyn Store>) -> Self {
        Self { store: OnceBox::with_value(Box::new(store)), ..Self::unopened(None) }
    }

    pub(crate) fn open(location: Location) -> Result<Self, StoreError> {
        Ok(Self { location: Some(location.clone()), ..Self::of(location.open()?) })
    }

    /// One whose store is opened when it is first needed. With no location, it is the user's.
    pub(crate) fn unopened(location: Option<Location>) -> Self {
        Self { store: OnceBox::new(), location, kept: PerProcess::default() }
    }

    pub(crate) fn store(&self) -> Result<&dyn Store, StoreError> {
        if let Some(store) = self.store.get() {
            return Ok(&**store);
        }
        let opened = self.location.clone().map_or_else(Location::shared, Ok)?.open()?;
        Ok(&**self.store.get_or_init(|| Box::new(opened)))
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
            let page = self.store()?.read(run, from, PAGE)?;
            let length = page.len() as u64;
            page.into_iter().try_for_each(&mut take).map_err(|it| self.unreadable(run, it))?;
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
        take: impl FnMut(Record, Entry),
    ) -> Result<Chain, Error> {
        let info = self.store()?.run(run)?.ok_or_else(|| Error::RunNotFound(run.clone()))?;
        let chain = self.replay_first(run, u64::MAX, take)?;
        if chain.length() < info.length {
            return Err(self.events_missing(run).into());
        }
        Ok(chain)
    }

    /// The same for its first `length` events. A run that has fewer, or none, is no error.
    pub(crate) fn replay_first(
        &self,
        run: &RunId,
        length: u64,
        mut take: impl FnMut(Record, Entry),
    ) -> Result<Chain, StoreError> {
        let mut chain = Chain::new(run);
        self.records(run, 0, |record| {
            if chain.length() < length {
                let entry = chain.open(&record)?;
                take(record, entry);
            }
            Ok(())
        })?;
        Ok(chain)
    }

    pub(crate) fn journal(&self, run: &RunId) -> Result<(Journal, Writer), Error> {
        let mut journal = Journal::new(run.clone());
        let chain = self.replay(run, |_, entry| journal.apply(&entry))?;
        Ok((journal, Writer::new(run.clone(), chain)))
    }

    /// Appends the events that `write` makes of the journal. If another writer gets in first, it is
    /// asked again, so what it checked still holds when its events are stored.
    pub(crate) fn amend(
        &self,
        run: &RunId,
        write: impl Fn(&Journal) -> Result<Vec<Event>, Error>,
    ) -> Result<(), Error> {
        let (mut journal, mut writer) = self.take_journal(run)?;
        let result = loop {
            if journal.summary().erased {
                break Err(Error::RunErased(run.clone()));
            }
            let at = host::now();
            writer.unstored = match write(&journal) {
                Ok(events) => events.into_iter().map(|event| Entry { at, event }).collect(),
                Err(refusal) => break Err(refusal),
            };
            let summary = journal.summary_after(writer.unstored.make_contiguous());
            let appended = self.store()?.append(writer.seal(None, summary))?;
            writer.settle(appended, self, |entry, _| journal.apply(entry))?;
            if appended == Appended::Stored {
                break Ok(());
            }
        };
        *host::lock(&self.kept()) = Some((journal, writer));
        result
    }

    /// Shows `look` a run's journal as it is now.
    pub(crate) fn look<T>(
        &self,
        run: &RunId,
        look: impl FnOnce(&Journal) -> T,
    ) -> Result<T, Error> {
        let (journal, writer) = self.take_journal(run)?;
        let seen = look(&journal);
        *host::lock(&self.kept()) = Some((journal, writer));
        Ok(seen)
    }

    fn take_journal(&self, run: &RunId) -> Result<(Journal, Writer), Error> {
        let kept = host::lock(&self.kept()).take_if(|(journal, _)| journal.run() == run);
        match kept {
            Some((mut journal, mut writer)) if !writer.is_deleted(self)? => {
                writer.catch_up(self, |entry, _| journal.apply(entry))?;
                Ok((journal, writer))
            }
            _ => self.journal(run),
        }
    }

    fn kept(&self) -> Arc<Mutex<Option<(Journal, Writer)>>> {
        host::per_process(&self.kept)
    }

    /// Keeps the outcomes among `events` as evidence, in a run that their worker no longer holds.
    pub(crate) fn add_late_results(
        &self,
        run: &RunId,
        events: impl IntoIterator<Item = Event>,
    ) -> Result<(), Error> {
        let late = events.into_iter().filter_map(|event| match event {
            Event::EffectEnded { outcome: Outcome::Abandoned(_), .. } => None,
            Event::EffectEnded { effect, outcome } | Event::LateResult { effect, outcome } => {
                Some(Event::LateResult { effect, outcome: outcome.storable() })
            }
            _ => None,
        });
        let late: Vec<_> = late.collect();
        if late.is_empty() {
            return Ok(());
        }
        self.amend(run, |_| Ok(late.clone()))?;
        let wrongly_returned =
            |it: &Journal| Vec::from_iter(it.effects().iter().filter_map(Effect::wrongly_returned));
        Ok(self
            .look(run, wrongly_returned)?
            .iter()
            .try_for_each(|it| shared::take_back(self, it))?)
    }

    pub(crate) fn unreadable(&self, run: &RunId, error: ChainError) -> StoreError {
        match error {
            ChainError::NewerVersion { .. } | ChainError::UnknownName { .. } => {
                self.error(Fault::NewerVersion, run, error)
            }
            _ => self.error(Fault::Corrupt, run, error),
        }
    }

    pub(crate) fn events_missing(&self, run: &RunId) -> StoreError {
        self.error(Fault::Corrupt, run, "events are missing from its end")
    }

    pub(crate) fn error(
        &self,
        fault: Fault,
        run: &RunId,
        why: impl std::fmt::Display,
    ) -> StoreError {
        let place = self.location.as_ref().map_or("in use".to_owned(), ToString::to_string);
        StoreError::new(fault, place, format!("in run `{run}`, {why}"))
    }
}
