//! A ledger that has no lease. Whoever has read all of it may add to it.

use leeway_core::ledger::{Chain, Entry, Event, RunId, Summary, Timestamp};
use leeway_store::{Appended, StoreError};

use crate::archive::Archive;
use crate::host;
use crate::writer::Writer;

/// A shared ledger, as far as this process has read it.
pub(crate) struct SharedLedger {
    writer: Writer,
}

impl SharedLedger {
    /// One that is yet to be read.
    pub(crate) fn new(id: RunId) -> Self {
        let chain = Chain::new(&id);
        Self::after(id, chain)
    }

    /// One that is read from the end of `chain` on.
    pub(crate) fn after(id: RunId, chain: Chain) -> Self {
        Self { writer: Writer::new(id, chain) }
    }

    /// Gives `take` each entry by which it has grown.
    pub(crate) fn catch_up(
        &mut self,
        archive: &Archive,
        mut take: impl FnMut(&Entry),
    ) -> Result<(), StoreError> {
        self.writer.unstored.clear();
        self.writer.catch_up(archive, |entry, _| take(entry))
    }

    /// Adds `event`, unless the ledger has grown, and says which. Either way `take` gets what is new.
    ///
    /// Retention spares the ledger until `keep_until`, or with none for ever. The event is durable
    /// once a run's next append is.
    pub(crate) fn append(
        &mut self,
        archive: &Archive,
        event: Event,
        keep_until: Option<Timestamp>,
        mut take: impl FnMut(&Entry),
    ) -> Result<bool, StoreError> {
        let mut summary = Summary::default();
        summary.updated_at = keep_until.unwrap_or(Timestamp(u64::MAX));
        self.writer.unstored = [Entry { at: host::now(), event }].into();
        let appended = archive.store()?.append_ahead(self.writer.seal(None, summary))?;
        if appended != Appended::Stored {
            self.writer.unstored.clear();
        }
        self.writer.settle(appended, archive, |entry, _| take(entry))?;
        Ok(appended == Appended::Stored)
    }
}
