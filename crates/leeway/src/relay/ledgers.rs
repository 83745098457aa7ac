//! Adds turns, with no lease, to ledgers that other gateways may be adding to as well.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use leeway_core::ledger::{Event, Labels, RunId};
use leeway_store::{Appended, Fault, StoreError};
use lru::LruCache;

use super::ledger::Ledger;
use super::{Queue, RelayedTurn, Remark, Traffic};
use crate::Supervisor;

const RUNS_KNOWN: NonZeroUsize = NonZeroUsize::new(8_192).expect("not zero");
/// Few enough that no agent's write waits long behind one transaction.
const RUNS_AT_ONCE: usize = 256;

pub(super) struct Ledgers {
    supervisor: Supervisor,
    queue: Arc<Queue>,
    /// Those with nothing to store, kept so that their next turn reads nothing.
    known: LruCache<RunId, Ledger>,
    pending: HashMap<RunId, Ledger>,
}

impl Ledgers {
    pub(super) fn new(supervisor: Supervisor, queue: Arc<Queue>) -> Self {
        Self { supervisor, queue, known: LruCache::new(RUNS_KNOWN), pending: HashMap::new() }
    }

    pub(super) fn add(&mut self, relayed: RelayedTurn) {
        let weight = relayed.weight();
        let RelayedTurn { run, at, turn, alarms } = relayed;
        let ledger = self.pending_ledger(run);
        let events = [Event::TurnRelayed(turn)].into_iter();
        let events = events.chain(alarms.into_iter().map(Event::AlarmRaised));
        ledger.add(at, Labels::new(), events);
        ledger.turns += 1;
        ledger.weight += weight;
    }

    pub(super) fn add_remark(&mut self, remark: Remark) {
        let weight = remark.weight();
        let Remark { run, at, labels, event } = remark;
        let ledger = self.pending_ledger(run);
        ledger.add(at, labels, event);
        ledger.weight += weight;
    }

    fn pending_ledger(&mut self, run: RunId) -> &mut Ledger {
        let known = |run: &RunId| self.known.pop(run).unwrap_or_else(|| Ledger::new(run));
        self.pending.entry(run).or_insert_with_key(known)
    }

    /// What cannot be stored now is kept for the next call, and still counts against the queue.
    pub(super) fn store_all(&mut self) -> Result<(), StoreError> {
        while !self.pending.is_empty() {
            let ledgers = self.pending.values_mut().take(RUNS_AT_ONCE);
            let mut batches: Vec<_> = ledgers.map(Ledger::seal).collect();
            // Two gateways that create the same runs in one order cannot wait for each other in a circle.
            batches.sort_unstable_by(|one, other| one.run.cmp(&other.run));
            let runs: Vec<_> = batches.iter().map(|batch| batch.run.clone()).collect();
            let answers = self.supervisor.archive().store()?.append_many(batches)?;
            for (run, appended) in runs.into_iter().zip(answers) {
                self.settle(run, appended)?;
            }
        }
        Ok(())
    }

    fn settle(&mut self, run: RunId, appended: Appended) -> Result<(), StoreError> {
        let Some(ledger) = self.pending.get_mut(&run) else { return Ok(()) };
        match ledger.settle(appended, self.supervisor.archive()) {
            Ok(()) if appended == Appended::Stored => {
                self.queue.free(ledger.weight, Traffic::Stored(ledger.turns));
                ledger.turns = 0;
                ledger.weight = 0;
                if let Some(ledger) = self.pending.remove(&run) {
                    self.known.put(run, ledger);
                }
            }
            Err(error) if matches!(error.fault, Fault::Corrupt | Fault::NewerVersion) => {
                tracing::warn!(%run, "cannot record: {error}");
                self.queue.free(ledger.weight, Traffic::Dropped(ledger.turns));
                self.pending.remove(&run);
            }
            settled => return settled,
        }
        Ok(())
    }
}
