//! The store's one ledger of orders.
//!
//! Each hook is a new process that must read it. So a snapshot of what is in force lies beside it,
//! and only what came later is read.

use std::sync::Arc;

use leeway_core::control::{InForce, Order};
use leeway_core::ledger::{Chain, Digest, Entry, Event, Record, RunId, Summary, Timestamp};
use leeway_store::{Appended, Batch, Fault, Location, StoreError};

use crate::Error;
use crate::archive::Archive;

/// How often in a row an order may lose the race against others.
const MAX_RACES: usize = 1_000;
/// A reader that had to read this many orders leaves a snapshot for the next.
const LONG_TAIL: u64 = 32;

/// The ledger, as far as this process has read it.
pub(super) struct OrderLedger {
    chain: Chain,
    pub(super) in_force: Arc<InForce>,
}

fn id() -> RunId {
    RunId::shared("control", "orders")
}

impl Default for OrderLedger {
    fn default() -> Self {
        Self { chain: Chain::new(&id()), in_force: Arc::default() }
    }
}

impl OrderLedger {
    /// Reads what is new. After an error, all that was known still is.
    pub(super) fn catch_up(&mut self, archive: &Archive) -> Result<(), StoreError> {
        // A gateway that records nothing must not make a store by looking for orders.
        if archive.location.as_ref().and_then(Location::file).is_some_and(|file| !file.exists()) {
            return Ok(());
        }
        if self.chain.length() > 0 && self.read_on(archive)? {
            return Ok(());
        }
        let mut fresh = Self::from_snapshot(archive)?.unwrap_or_default();
        let mut start = fresh.chain.length();
        if !fresh.read_on(archive)? {
            fresh = Self::default();
            start = 0;
            fresh.read_on(archive)?;
        }
        if fresh.chain.length() - start >= LONG_TAIL {
            fresh.keep_snapshot(archive);
        }
        *self = fresh;
        Ok(())
    }

    /// Durably adds the order that `write` makes of those in force, if it makes one. If another
    /// order gets in first, it is asked again.
    pub(super) fn append(
        &mut self,
        archive: &Archive,
        mut write: impl FnMut(&InForce) -> Result<Option<Order>, Error>,
    ) -> Result<Option<Order>, Error> {
        let store = archive.store()?;
        for _ in 0..MAX_RACES {
            self.catch_up(archive)?;
            let Some(mut order) = write(&self.in_force)? else { return Ok(None) };
            let position = self.chain.length();
            order.number = position + 1;
            let mut chain = self.chain;
            let record =
                chain.seal(&Entry { at: order.at, event: Event::OrderGiven(order.clone()) });
            if position == 0 {
                // This creates the ledger, and is not durable by itself.
                store.append_ahead(batch(position, Vec::new()))?;
            }
            if store.append(batch(position, vec![record]))? == Appended::Stored {
                self.chain = chain;
                Arc::make_mut(&mut self.in_force).apply(&order);
                self.keep_snapshot(archive);
                return Ok(Some(order));
            }
        }
        Err(archive.error(Fault::Locked, &id(), "other orders kept getting in first").into())
    }

    /// False if the store has another ledger than the one that is known, as after a restore.
    fn read_on(&mut self, archive: &Archive) -> Result<bool, StoreError> {
        let last_known = self.chain.length().checked_sub(1);
        let mut is_same = last_known.is_none().then_some(true);
        archive.records(&id(), last_known.unwrap_or(0), |record| {
            match is_same {
                None => is_same = Some(record.hash == self.chain.head()),
                Some(false) => {}
                Some(true) => {
                    if let Event::OrderGiven(order) = self.chain.open(&record)?.event {
                        Arc::make_mut(&mut self.in_force).apply(&order);
                    }
                }
            }
            Ok(())
        })?;
        Ok(is_same == Some(true))
    }

    /// Nothing if there is none, or it is damaged or of another release.
    fn from_snapshot(archive: &Archive) -> Result<Option<Self>, StoreError> {
        let text = archive.store()?.snapshot(&id())?.unwrap_or_default();
        let json = text.split_once('\n').filter(|(seal, json)| *seal == seal_of(json));
        let snapshot = json.and_then(|(_, json)| serde_json::from_str(json).ok());
        Ok(snapshot.map(|(chain, in_force)| Self { chain, in_force: Arc::new(in_force) }))
    }

    /// Without it the next process is slower, and no worse.
    fn keep_snapshot(&self, archive: &Archive) {
        if let Ok(json) = serde_json::to_string(&(self.chain, &*self.in_force))
            && let Ok(store) = archive.store()
        {
            let _ = store.keep_snapshot(&id(), format!("{}\n{json}", seal_of(&json)));
        }
    }
}

/// Every order, oldest first.
pub(super) fn history(archive: &Archive) -> Result<Vec<Order>, StoreError> {
    let mut orders = Vec::new();
    archive.replay_first(&id(), u64::MAX, |_, entry| {
        if let Event::OrderGiven(order) = entry.event {
            orders.push(order);
        }
    })?;
    Ok(orders)
}

/// The ledger is never old, so retention spares it.
fn batch(position: u64, records: Vec<Record>) -> Batch {
    let mut summary = Summary::default();
    summary.updated_at = Timestamp(u64::MAX);
    Batch { run: id(), position, epoch: None, records, summary }
}

fn seal_of(json: &str) -> String {
    Digest::of_fields([env!("CARGO_PKG_VERSION"), json]).to_string()
}
