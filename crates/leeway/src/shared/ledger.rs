//! A ledger that has no lease. Whoever has read all of it may add to it.

use leeway_core::ledger::{Chain, Digest, Entry, Event, RunId, Summary, Timestamp};
use leeway_store::{Appended, Batch, StoreError};

use crate::archive::Archive;
use crate::host;
use crate::writer::Writer;

/// A shared ledger, as far as this process has read it.
pub(crate) struct SharedLedger {
    writer: Writer,
    latest: Option<Timestamp>,
}

impl SharedLedger {
    /// The id of the ledger of this `kind` that `fields` name. It is stored, so how it is derived must
    /// never change.
    pub(crate) fn id_of(kind: &str, fields: &[&str]) -> RunId {
        RunId::shared(kind, hex::encode(&Digest::of_fields(fields.iter().copied()).0[..16]))
    }

    /// One that is yet to be read.
    pub(crate) fn new(id: RunId) -> Self {
        let chain = Chain::new(&id);
        Self { writer: Writer::new(id, chain), latest: None }
    }

    /// One that counts as read up to the event at `seq` and with it, if it has that event.
    pub(crate) fn after(
        archive: &Archive,
        id: &RunId,
        seq: u64,
    ) -> Result<Option<Self>, StoreError> {
        let Some(record) = archive.store()?.read(id, seq, 1)?.pop() else { return Ok(None) };
        let entry = record.entry(seq).map_err(|error| archive.unreadable(id, error))?;
        let writer = Writer::new(id.clone(), Chain::ending_with(&record, seq));
        Ok(Some(Self { writer, latest: Some(entry.at) }))
    }

    /// One in which only the last event counts, read to its end, with that event.
    pub(crate) fn read_last(
        archive: &Archive,
        id: &RunId,
    ) -> Result<(Self, Option<Event>), StoreError> {
        let length = archive.store()?.run(id)?.map_or(0, |it| it.length);
        let before_the_last = length.checked_sub(2).map(|seq| Self::after(archive, id, seq));
        let mut ledger =
            before_the_last.transpose()?.flatten().unwrap_or_else(|| Self::new(id.clone()));
        let mut last = None;
        if length > 0 {
            ledger.catch_up(archive, |entry| last = Some(entry.event.clone()))?;
        }
        Ok((ledger, last))
    }

    /// The time of the last event that was read.
    pub(crate) fn latest(&self) -> Option<Timestamp> {
        self.latest
    }

    /// The time that the next event gets. A slow clock never puts it before the last.
    pub(crate) fn next_time(&self) -> Timestamp {
        host::now().max(self.latest.unwrap_or_default())
    }

    /// Gives `take` each entry by which it has grown.
    pub(crate) fn catch_up(
        &mut self,
        archive: &Archive,
        mut take: impl FnMut(&Entry),
    ) -> Result<(), StoreError> {
        self.writer.unstored.clear();
        self.writer.catch_up(archive, |entry, _| {
            self.latest = Some(entry.at);
            take(entry);
        })
    }

    /// The same as [`append`](Self::append), for an event that must be durable at once.
    pub(crate) fn append_durably(
        &mut self,
        archive: &Archive,
        event: Event,
        keep_until: Option<Timestamp>,
        take: impl FnMut(&Entry),
    ) -> Result<bool, StoreError> {
        let store = archive.store()?;
        let append = |batch: Batch| {
            if batch.position == 0 {
                store.append_ahead(Batch { records: Vec::new(), ..batch.clone() })?;
            }
            store.append(batch)
        };
        self.append_with(append, archive, event, keep_until, take)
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
        take: impl FnMut(&Entry),
    ) -> Result<bool, StoreError> {
        self.append_with(
            |batch| archive.store()?.append_ahead(batch),
            archive,
            event,
            keep_until,
            take,
        )
    }

    fn append_with(
        &mut self,
        append: impl FnOnce(Batch) -> Result<Appended, StoreError>,
        archive: &Archive,
        event: Event,
        keep_until: Option<Timestamp>,
        mut take: impl FnMut(&Entry),
    ) -> Result<bool, StoreError> {
        let mut summary = Summary::default();
        summary.updated_at = keep_until.unwrap_or(Timestamp(u64::MAX));
        self.writer.unstored = [Entry { at: self.next_time(), event }].into();
        let appended = append(self.writer.seal(None, summary))?;
        if appended != Appended::Stored {
            self.writer.unstored.clear();
        }
        self.writer.settle(appended, archive, |entry, _| {
            self.latest = Some(entry.at);
            take(entry);
        })?;
        Ok(appended == Appended::Stored)
    }
}
