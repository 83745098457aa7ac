//! Appending to a ledger that others may append to as well. Only people's orders are stored otherwise.

use std::collections::VecDeque;

use leeway_core::ledger::{Chain, Entry, RunId, Summary};
use leeway_store::{Appended, Batch, Epoch, Fault, StoreError};

use crate::archive::Archive;

/// How often in a row an append may lose the race against the run's other writers.
const MAX_RACES: usize = 10_000;

/// The end of one ledger, and the entries that wait to be added there.
///
/// [Seal](Self::seal) a batch, give it to the store, and [settle](Self::settle) the answer.
pub(crate) struct Writer {
    run: RunId,
    /// As far as it is known to be stored.
    chain: Chain,
    /// As it will be once the latest batch is stored.
    sealed: Chain,
    races: usize,
    pub(crate) unstored: VecDeque<Entry>,
}

/// Who wrote an entry that has turned out to be stored.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Author {
    This,
    Another,
}

impl Writer {
    pub(crate) fn new(run: RunId, chain: Chain) -> Self {
        Self { run, chain, sealed: chain, races: 0, unstored: VecDeque::new() }
    }

    pub(crate) fn chain(&self) -> Chain {
        self.chain
    }

    /// The waiting entries, to be stored if the ledger has not moved and `epoch` is still held.
    pub(crate) fn seal(&mut self, epoch: Option<Epoch>, summary: Summary) -> Batch {
        self.sealed = self.chain;
        let records = self.unstored.iter().map(|entry| self.sealed.seal(entry)).collect();
        Batch { run: self.run.clone(), position: self.chain.length(), epoch, records, summary }
    }

    /// Takes the store's answer to the latest batch, and gives `take` each entry by which the ledger
    /// has grown. If the ledger had moved, seal again.
    pub(crate) fn settle(
        &mut self,
        appended: Appended,
        archive: &Archive,
        mut take: impl FnMut(&Entry, Author),
    ) -> Result<(), StoreError> {
        let races = std::mem::take(&mut self.races);
        match appended {
            Appended::Stored => {
                self.chain = self.sealed;
                self.unstored.drain(..).for_each(|entry| take(&entry, Author::This));
            }
            Appended::Fenced => {}
            Appended::Moved if races == MAX_RACES => {
                let why = "other writers kept getting in first";
                return Err(archive.error(Fault::Locked, &self.run, why));
            }
            Appended::Moved => {
                let position = self.chain.length();
                self.catch_up(archive, take)?;
                if self.chain.length() == position {
                    return Err(archive.events_missing(&self.run));
                }
                self.races = races + 1;
            }
        }
        Ok(())
    }

    /// Gives `take` each entry by which the ledger has grown.
    pub(crate) fn catch_up(
        &mut self,
        archive: &Archive,
        mut take: impl FnMut(&Entry, Author),
    ) -> Result<(), StoreError> {
        archive.records(&self.run, self.chain.length(), |record| {
            // An append that reported an error may have been stored all the same.
            let mut chain = self.chain;
            if let Some(own) = self.unstored.pop_front_if(|own| chain.seal(own) == record) {
                self.chain = chain;
                take(&own, Author::This);
            } else {
                take(&self.chain.open(&record)?, Author::Another);
            }
            Ok(())
        })
    }

    /// Whether the ledger that it knew is gone. Another may have been started under its id since.
    pub(crate) fn is_deleted(&self, archive: &Archive) -> Result<bool, StoreError> {
        let Some(last) = self.chain.length().checked_sub(1) else { return Ok(false) };
        let stored = archive.store()?.read(&self.run, last, 1)?;
        Ok(stored.first().is_none_or(|record| record.hash != self.chain.head()))
    }
}
