//! Adds turns, with no lease, to ledgers that other gateways may be adding to as well.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use leeway_core::control::Heard;
use leeway_core::effects::Journal;
use leeway_core::ledger::{Chain, Entry, Event, Labels, RunId, Timestamp, Worker};
use leeway_core::raised::RaisedAlarms;
use leeway_core::recorded::RecordedCalls;
use leeway_store::{Appended, Batch, Fault, StoreError};
use lru::LruCache;

use super::{Queue, RelayedTurn, Remark, Traffic};
use crate::Supervisor;
use crate::archive::Archive;
use crate::host::now;
use crate::writer::Writer;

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

struct Ledger {
    writer: Writer,
    /// What the stored events add up to.
    journal: Journal,
    alarms: RaisedAlarms,
    calls: RecordedCalls,
    heard: Vec<Heard>,
    /// How many turns wait, and their weight.
    turns: u64,
    weight: u64,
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
            let batches: Vec<_> = ledgers.map(Ledger::seal).collect();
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

/// Stores those of the messages that the run has not had through another gateway.
pub(super) fn store_now(
    archive: &Archive,
    run: &RunId,
    labels: &Labels,
    messages: Vec<Heard>,
) -> Result<(), StoreError> {
    let mut ledger = Ledger::new(run);
    ledger.add(now(), labels.clone(), messages.into_iter().map(Event::OrderHeard));
    loop {
        let appended = archive.store()?.append_ahead(ledger.seal())?;
        ledger.settle(appended, archive)?;
        if appended == Appended::Stored {
            return Ok(());
        }
    }
}

impl Ledger {
    fn new(run: &RunId) -> Self {
        let writer = Writer::new(run.clone(), Chain::new(run));
        Self {
            writer,
            journal: Journal::new(run.clone()),
            alarms: RaisedAlarms::default(),
            calls: RecordedCalls::default(),
            heard: Vec::new(),
            turns: 0,
            weight: 0,
        }
    }

    fn add(&mut self, at: Timestamp, labels: Labels, events: impl IntoIterator<Item = Event>) {
        let labels = (!labels.is_empty()).then_some(Event::LabelsSet { labels });
        let events = labels.into_iter().chain(events);
        self.writer.unstored.extend(events.map(|event| Entry { at, event }));
    }

    fn seal(&mut self) -> Batch {
        if let Some(&Entry { at, .. }) = self.writer.unstored.front() {
            let worker = Worker { name: "the gateway".into(), token: [0; 16], process: None };
            let event = Event::AttemptStarted { worker, goal: None, joined: true };
            self.writer.unstored.push_front(Entry { at, event });
        }
        let mut journal = self.journal.clone();
        let mut alarms = self.alarms.clone();
        let mut heard = self.heard.clone();
        let mut calls = self.calls.clone();
        self.writer.unstored.retain_mut(|entry| {
            if let Event::TurnRelayed(turn) = &mut entry.event {
                calls.mark(turn);
            }
            // Another gateway, or this one before a restart, may have recorded as much.
            let is_news = match &entry.event {
                _ if journal.summary().erased => false,
                Event::AttemptStarted { .. } => journal.summary().attempts == 0,
                Event::AlarmRaised(alarm) => !alarms.has(alarm),
                Event::LabelsSet { labels } => {
                    let known = &journal.summary().labels;
                    labels.iter().any(|(name, value)| known.get(name) != Some(value))
                }
                Event::OrderHeard(it) => !it.order.is_among(&heard),
                _ => true,
            };
            if is_news {
                journal.apply(entry);
                alarms.apply(&entry.event);
                calls.apply(&entry.event);
                heard.extend(heard_in(entry));
            }
            is_news
        });
        self.writer.seal(None, journal.summary().clone())
    }

    fn settle(&mut self, appended: Appended, archive: &Archive) -> Result<(), StoreError> {
        if appended != Appended::Stored && self.writer.is_deleted(archive)? {
            let unstored = std::mem::take(&mut self.writer.unstored);
            *self =
                Self { turns: self.turns, weight: self.weight, ..Self::new(self.journal.run()) };
            self.writer.unstored = unstored;
            return Ok(());
        }
        self.writer.settle(appended, archive, |entry, _| {
            self.journal.apply(entry);
            self.alarms.apply(&entry.event);
            self.calls.apply(&entry.event);
            self.heard.extend(heard_in(entry));
        })
    }
}

fn heard_in(entry: &Entry) -> Option<Heard> {
    let Event::OrderHeard(heard) = &entry.event else { return None };
    Some(heard.clone())
}
