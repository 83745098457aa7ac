//! Reading a key's ledger, and adding to it.

use leeway_core::effects::Fate;
use leeway_core::ledger::{Entry, Event, RunId, Timestamp};
use leeway_core::shared::{Claim, HoldId, Key, KeyEvent, Presence, Seen, Trace};
use leeway_store::StoreError;

use super::SharedLedger;
use crate::archive::Archive;
use crate::{Error, host};

/// A key, as it was when it was read.
pub(crate) struct KeyLedger {
    pub(crate) key: Key,
    ledger: SharedLedger,
}

impl KeyLedger {
    pub(crate) fn read(archive: &Archive, id: &RunId) -> Result<Self, StoreError> {
        let mut key = Key::default();
        let mut ledger = SharedLedger::new(id.clone());
        ledger.catch_up(archive, |entry| apply(&mut key, &entry.event))?;
        Ok(Self { key, ledger })
    }

    pub(crate) fn changed_at(&self) -> Timestamp {
        self.ledger.latest().unwrap_or_default()
    }

    /// Adds `event`, unless another has been added since it was read, and says which.
    pub(crate) fn append(
        &mut self,
        archive: &Archive,
        event: KeyEvent,
    ) -> Result<bool, StoreError> {
        let take = |entry: &Entry| apply(&mut self.key, &entry.event);
        // Even an expired key is kept, since it must not give one idempotency key twice.
        match event {
            KeyEvent::Released { .. } => {
                self.ledger.append_durably(archive, Event::Key(event), None, take)
            }
            _ => self.ledger.append(archive, Event::Key(event), None, take),
        }
    }

    pub(crate) fn free(&mut self, archive: &Archive, hold: HoldId) -> Result<(), StoreError> {
        while self.key.is_claimed_by(hold) {
            self.append(archive, KeyEvent::Freed { hold })?;
        }
        Ok(())
    }
}

fn apply(key: &mut Key, event: &Event) {
    if let Event::Key(event) = event {
        key.apply(event);
    }
}

/// Finds the run of `claim` in the store.
pub(crate) fn look_at(archive: &Archive, claim: &Claim) -> Result<Seen, Error> {
    let gone = Seen { presence: Presence::Nobody, trace: Trace::RunIsGone };
    let Some(run) = archive.store()?.run(&claim.run)? else { return Ok(gone) };
    let has_died = |worker| host::fate(worker, &host::worker(archive.is_remote())) == Fate::Dead;
    let presence = match &run.lease {
        None => Presence::Nobody,
        Some(lease) if lease.remaining.is_zero() || has_died(&lease.holder) => Presence::Silent,
        Some(lease) if lease.epoch.0 == claim.epoch => Presence::Claimant,
        Some(_) => Presence::Successor,
    };
    match archive.look(&claim.run, |journal| Trace::of(claim, journal)) {
        Ok(trace) => Ok(Seen { presence, trace }),
        Err(Error::RunNotFound(_)) => Ok(gone),
        Err(error) => Err(error),
    }
}
