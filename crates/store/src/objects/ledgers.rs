//! Reading a head, and changing it with one conditional write.
//!
//! Every other object that a change needs is written before the head. So a crash may leave a marker or a
//! segment that nothing rests on, and never a head that lacks one.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytes::Bytes;
use leeway_core::ledger::RunId;
use lru::LruCache;

use super::backend::{Swap, Tag};
use super::catalogue::Catalogue;
use super::client::Client;
use super::head::{Card, Head, random};
use super::key::{Folder, Key, Ledger, NoticeMarker};
use super::outbox::Deliveries;
use crate::log::Durability;
use crate::outbox::NoticeKey;
use crate::threads::lock;
use crate::{Appended, Batch, Fault, RunInfo, StoreError};

const HEADS_KEPT: NonZeroUsize = NonZeroUsize::new(2_048).expect("not zero");
const LARGEST_TAIL_KEPT: usize = 64 << 10;
/// How long a change may keep losing the race against a ledger's other writers.
const PATIENCE: Duration = Duration::from_secs(10);
/// Only its name counts, but an object with no bytes is none.
pub(super) const MARKER: Bytes = Bytes::from_static(b"\n");

/// One process's hold on a store.
pub(super) struct Ledgers {
    pub(super) client: Client,
    /// Heads as they were last seen, so that an append is one request. One that is out of date only
    /// fails its condition.
    heads: Mutex<LruCache<Ledger, Seen>>,
    pub(super) catalogue: Mutex<Catalogue>,
    pub(super) deliveries: Mutex<Deliveries>,
}

#[derive(Clone)]
struct Seen {
    head: Option<Head>,
    tag: Option<Tag>,
}

/// A head that is being changed. With none, the ledger does not exist.
pub(super) struct Draft {
    pub(super) head: Option<Head>,
    /// Those among the records that were added.
    pub(super) notices: Vec<NoticeKey>,
}

impl Draft {
    /// The head, if it is at the position and lease that `batch` needs.
    pub(super) fn head_for(&mut self, batch: &Batch) -> Result<&mut Head, Appended> {
        let head = self.head.as_mut().ok_or(Appended::refused(batch.epoch, None))?;
        batch.check(head.card.length, head.card.held()).map(|()| head)
    }
}

/// Whether a draft is to be stored, and the answer then.
pub(super) enum Edit<T> {
    Store(T),
    Leave(T),
}

/// What a change starts from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    /// The head as it was last seen.
    LastSeen,
    /// The head as it is now. The store's time comes with it.
    Afresh,
}

impl Ledgers {
    pub(super) fn new(client: Client) -> Self {
        let heads = Mutex::new(LruCache::new(HEADS_KEPT));
        Self { client, heads, catalogue: Mutex::default(), deliveries: Mutex::default() }
    }

    /// A ledger's head as it is now.
    pub(super) fn head(&self, id: &RunId) -> Result<Option<Head>, StoreError> {
        let ledger = Ledger::of(id);
        let seen = self.fetch(&ledger)?;
        self.keep(ledger, seen.clone());
        Ok(seen.head)
    }

    /// The same, for a ledger that this process is not about to write to.
    pub(super) fn head_of(&self, ledger: &Ledger) -> Result<Option<Head>, StoreError> {
        Ok(self.fetch(ledger)?.head)
    }

    pub(super) fn card(&self, ledger: &Ledger) -> Result<Option<Card>, StoreError> {
        Ok(self.head_of(ledger)?.map(|head| head.card))
    }

    pub(super) fn info(&self, card: &Card) -> Result<RunInfo, StoreError> {
        let damaged = |cause| self.client.damaged(&Ledger::of(&card.id).head(), cause);
        card.info(self.client.now()).map_err(damaged)
    }

    /// Stores what `edit` makes of a ledger's head. If another writer gets in first, it is asked again.
    pub(super) fn change<T>(
        &self,
        id: &RunId,
        start: Start,
        durability: Durability,
        edit: impl Fn(&mut Draft) -> Edit<T>,
    ) -> Result<T, StoreError> {
        let (ledger, started) = (Ledger::of(id), Instant::now());
        let mut kept = lock(&self.heads).pop(&ledger).filter(|_| start == Start::LastSeen);
        let mut unused = None;
        while started.elapsed() < PATIENCE {
            let is_current = kept.is_none();
            let seen = kept.take().map_or_else(|| self.fetch(&ledger), Ok)?;
            let old = seen.head.as_ref().map(|head| &head.card);
            if let Some((generation, keys)) = unused.take()
                && old.is_none_or(|card| card.generation != generation)
            {
                self.take_back(keys);
            }
            let mut draft = Draft { head: seen.head.clone(), notices: Vec::new() };
            let answer = match edit(&mut draft) {
                Edit::Store(answer) => answer,
                Edit::Leave(_) if !is_current => continue,
                Edit::Leave(answer) => {
                    self.keep(ledger, seen);
                    return Ok(answer);
                }
            };
            let ahead = self.complete(&mut draft, seen.head.as_ref());
            let bytes = draft.head.as_ref().map(Head::encode).unwrap_or_default();
            let (key, expected) = (&ledger.head(), seen.tag.as_ref());
            match self.client.swap(&Swap { key, expected, bytes, ahead: &ahead, durability })? {
                Some(written) => {
                    let marker = draft.head.as_ref().and_then(|head| head.card.marker);
                    if let Some(old) = old
                        && let Some(version) = old.marker.filter(|it| Some(*it) != marker)
                    {
                        self.client.discard(old.place().unsettled(version));
                    }
                    self.keep(ledger, Seen { head: draft.head, tag: written.tag });
                    return Ok(answer);
                }
                None => unused = draft.head.map(|head| (head.card.generation, ahead)),
            }
        }
        Err(self
            .client
            .error(Fault::Locked, format!("other writers of `{id}` kept getting in first")))
    }

    /// Finishes a draft of the head that follows `old`, and gives the objects that must be there first.
    fn complete(&self, draft: &mut Draft, old: Option<&Head>) -> Vec<(Key, Bytes)> {
        let mut markers = Vec::new();
        let mut segment = None;
        if let Some(Head { card: before, tail }) = old {
            match draft.head.as_mut().filter(|new| new.card.generation == before.generation) {
                None => markers.push(before.generation().leftovers()),
                // A segment has only records that are stored already, so it is true whoever wins.
                Some(new) if tail.len() > self.client.tuning.tail_bytes => {
                    segment = Some((before.generation().segment(before.length), tail.clone()));
                    new.tail = new.tail.slice(tail.len()..);
                    new.card.tail_start = before.length;
                }
                Some(_) => {}
            }
        }
        if let Some(Head { card, .. }) = &mut draft.head {
            if old.is_none() && !card.id.is_shared() {
                markers.push(card.place().created());
            }
            // Each write call unsettles its run for a moment, so a marker stays while the lease does.
            if card.is_unsettled && card.marker.is_none() {
                card.marker = Some(card.version);
                markers.push(card.place().unsettled(card.version));
            } else if !card.is_unsettled && card.lease.is_none() {
                card.marker = None;
            }
            let marker = |notice| NoticeMarker { generation: card.generation(), notice }.key();
            markers.extend(draft.notices.drain(..).map(marker));
            (card.version, card.nonce) = (card.version + 1, random());
        }
        markers.into_iter().map(|key| (key, MARKER)).chain(segment).collect()
    }

    /// Removes what was written for a generation that never began, or that has been erased meanwhile.
    fn take_back(&self, written: Vec<(Key, Bytes)>) {
        let keys = written.into_iter().map(|(key, _)| key);
        // The writer that won may have written the very same one of these.
        let own = keys.filter(|key| !matches!(key.folder, Folder::Unsettled | Folder::Leftovers));
        own.for_each(|key| self.client.discard(key));
    }

    fn fetch(&self, ledger: &Ledger) -> Result<Seen, StoreError> {
        let key = ledger.head();
        let object = self.client.get(&key)?;
        let head = Head::decode(&object.bytes).map_err(|it| self.client.damaged(&key, it))?;
        Ok(Seen { head, tag: object.tag })
    }

    fn keep(&self, ledger: Ledger, seen: Seen) {
        if seen.head.as_ref().is_none_or(|head| head.tail.len() <= LARGEST_TAIL_KEPT) {
            lock(&self.heads).put(ledger, seen);
        }
    }
}
