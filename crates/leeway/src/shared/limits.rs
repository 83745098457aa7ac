//! Reserving amounts in the ledgers of limits.

use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use leeway_core::ledger::{Entry, Event, RunId, Timestamp};
use leeway_core::rules::Charge;
use leeway_core::shared::{Amount, HoldId, LimitEvent, Tally};
use leeway_store::StoreError;
use leeway_store::fork::PerProcess;
use lru::LruCache;

use super::SharedLedger;
use crate::archive::Archive;
use crate::host::{self, lock};

/// How many totals a process keeps in memory.
const KEPT: NonZeroUsize = NonZeroUsize::new(10_000).expect("it is not zero");

/// A ledger no longer than this is read whole, and not searched for where its window starts.
const SHORT: u64 = 256;

/// The totals that this process has lately used.
#[derive(Default)]
pub(crate) struct Tallies(PerProcess<Mutex<LruCache<RunId, Slot>>>);

/// Its lock is held while the store is asked, so that a process's own calls do not race each other.
type Slot = Arc<Mutex<Option<Total>>>;

/// One total of a limit, as far as it has been read.
pub(crate) struct Total {
    tally: Tally,
    ledger: SharedLedger,
    window: Option<Duration>,
    /// Whether nothing can have been added since it was read, as far as this process knows.
    is_fresh: bool,
}

/// Its name is a digest, since `per` may be personal.
pub(crate) fn ledger_of(charge: &Charge) -> RunId {
    SharedLedger::id_of("limit", &[charge.limit.as_str(), charge.per.as_str()])
}

impl Tallies {
    /// Lends `work` the total that `charge` adds to.
    pub(crate) fn with<T>(
        &self,
        archive: &Archive,
        charge: &Charge,
        work: impl FnOnce(&mut Total) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let id = ledger_of(charge);
        let Ok(slots) = self.0.get(|| Ok::<_, Infallible>(Mutex::new(LruCache::new(KEPT))));
        let slot = Arc::clone(lock(&slots).get_or_insert(id.clone(), Slot::default));
        let mut slot = lock(&slot);
        let mut total = match slot.take_if(|it| it.serves(charge.window)) {
            Some(total) => Total { is_fresh: false, ..total },
            None => Total::read(archive, id, charge.window)?,
        };
        // After an error it is read anew, since an append may have been stored all the same.
        let result = work(&mut total)?;
        *slot = Some(total);
        Ok(result)
    }
}

impl Total {
    pub(crate) fn read(
        archive: &Archive,
        id: RunId,
        window: Option<Duration>,
    ) -> Result<Self, StoreError> {
        let length = archive.store()?.run(&id)?.map_or(0, |it| it.length);
        let ledger = match window.filter(|_| length > SHORT) {
            Some(window) => from_window(archive, id, length, window)?,
            None => SharedLedger::new(id),
        };
        let mut total = Self { tally: Tally::default(), ledger, window, is_fresh: length == 0 };
        total.refresh(archive)?;
        Ok(total)
    }

    /// Once nothing in it counts, retention may delete its ledger, and another may take its place.
    fn serves(&mut self, window: Option<Duration>) -> bool {
        self.used();
        self.window == window && (!self.tally.is_empty() || self.ledger.latest().is_none())
    }

    /// Takes in what others have added.
    pub(crate) fn refresh(&mut self, archive: &Archive) -> Result<(), StoreError> {
        if !std::mem::replace(&mut self.is_fresh, true) {
            self.ledger.catch_up(archive, |entry| apply(&mut self.tally, entry))?;
        }
        Ok(())
    }

    pub(crate) fn used(&mut self) -> &Amount {
        self.tally.used(self.window, host::now())
    }

    /// When its window next lets go of an amount.
    pub(crate) fn next_fall(&mut self) -> Option<Timestamp> {
        self.used();
        Some(self.tally.oldest()?.after(self.window?))
    }

    pub(crate) fn has(&mut self, hold: HoldId) -> bool {
        self.used();
        self.tally.has(hold)
    }

    /// Adds `event`, unless another has been added since it was read, and says which.
    pub(crate) fn append(
        &mut self,
        archive: &Archive,
        event: LimitEvent,
    ) -> Result<bool, StoreError> {
        let keep_until = self.window.map(|window| self.ledger.next_time().after(window));
        self.is_fresh = true;
        self.ledger
            .append(archive, Event::Limit(event), keep_until, |it| apply(&mut self.tally, it))
    }
}

fn apply(tally: &mut Tally, entry: &Entry) {
    if let Event::Limit(event) = &entry.event {
        tally.apply(entry.at, event);
    }
}

/// The ledger, to be read from its first event that still counts. Its times never fall.
fn from_window(
    archive: &Archive,
    id: RunId,
    length: u64,
    window: Duration,
) -> Result<SharedLedger, StoreError> {
    let now = host::now();
    let mut ledger = SharedLedger::new(id.clone());
    let mut unknown = 0..length;
    while !unknown.is_empty() {
        let middle = unknown.start.midpoint(unknown.end);
        match SharedLedger::after(archive, &id, middle)? {
            Some(later) if later.latest().is_some_and(|at| at.after(window) <= now) => {
                ledger = later;
                unknown.start = middle + 1;
            }
            _ => unknown.end = middle,
        }
    }
    Ok(ledger)
}

/// Adds an event about an earlier reservation. That needs no settings and reads no total, so
/// whoever decides a review can do it.
pub(super) fn amend(archive: &Archive, id: &RunId, event: &LimitEvent) -> Result<(), StoreError> {
    loop {
        let Some(stored) = archive.store()?.run(id)? else { return Ok(()) };
        let Some(last) = stored.length.checked_sub(1) else { return Ok(()) };
        let Some(mut ledger) = SharedLedger::after(archive, id, last)? else { return Ok(()) };
        let keep_until = Some(stored.summary.updated_at);
        if ledger.append(archive, Event::Limit(event.clone()), keep_until, |_| {})? {
            return Ok(());
        }
    }
}
