//! Adds turns to ledgers that other gateways may be adding to as well.
//!
//! No lease is taken. An append that finds its run longer than it thought reads what is new, and
//! tries again.

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroUsize;
use std::sync::Arc;

use leeway::effects::Journal;
use leeway::ledger::{Chain, Entry, Event, Worker};
use leeway::store::{Appended, Batch, Store};
use leeway::{Error, RunId};
use leeway_core::standing::Standing;
use lru::LruCache;

use super::Sighting;
use crate::ledgers::Ledgers;
use crate::metrics::Metrics;

const RUNS_KNOWN: NonZeroUsize = NonZeroUsize::new(8_192).expect("not zero");
/// Few enough that no agent's write waits long behind one transaction.
const RUNS_AT_ONCE: usize = 256;
/// How often a run is tried again at once, before it waits for the next write.
const RACES: usize = 4;
const PAGE: u32 = 1_024;

pub(super) struct Writer {
    ledgers: Arc<Ledgers>,
    metrics: Arc<Metrics>,
    known: LruCache<RunId, End>,
    pending: HashMap<RunId, Pending>,
    pub is_failing: bool,
}

/// The end of a ledger.
#[derive(Clone)]
struct End {
    journal: Journal,
    chain: Chain,
    standing: Standing,
}

struct Pending {
    end: End,
    entries: VecDeque<Entry>,
    turns: u64,
    weight: u64,
}

impl Writer {
    pub fn new(ledgers: Arc<Ledgers>, metrics: Arc<Metrics>) -> Self {
        let known = LruCache::new(RUNS_KNOWN);
        Self { ledgers, metrics, known, pending: HashMap::new(), is_failing: false }
    }

    /// What cannot be stored now is kept for the next call, and still counts against the queue.
    pub fn write(&mut self, sightings: Vec<Sighting>) {
        for sighting in sightings {
            let (weight, Sighting { run, at, turn, alarms }) = (sighting.weight(), sighting);
            let pending = self.pending.entry(run).or_insert_with_key(|run| {
                let end = self.known.pop(run).unwrap_or_else(|| End::new(run));
                Pending { end, entries: VecDeque::new(), turns: 0, weight: 0 }
            });
            let events = [Event::TurnRelayed(turn)].into_iter();
            let events = events.chain(alarms.into_iter().map(Event::AlarmRaised));
            pending.entries.extend(events.map(|event| Entry { at, event }));
            (pending.turns, pending.weight) = (pending.turns + 1, pending.weight + weight);
        }
        if self.pending.is_empty() {
            return;
        }
        let result = self.store_all();
        match (&result, self.is_failing) {
            (Err(error), false) => tracing::warn!("cannot record, so turns are queued: {error}"),
            (Ok(()), true) => tracing::info!("recording again"),
            _ => {}
        }
        self.is_failing = result.is_err();
    }

    fn store_all(&mut self) -> Result<(), Error> {
        let store = self.ledgers.open()?.store;
        for _ in 0..RACES {
            let runs: Vec<_> = self.pending.keys().cloned().collect();
            runs.chunks(RUNS_AT_ONCE).try_for_each(|runs| self.store(&*store, runs))?;
        }
        Ok(())
    }

    fn store(&mut self, store: &dyn Store, runs: &[RunId]) -> Result<(), Error> {
        let sealed = runs.iter().filter_map(|run| Some(self.pending.get_mut(run)?.seal(run)));
        let (batches, ends): (Vec<_>, Vec<_>) = sealed.unzip();
        for ((run, end), appended) in runs.iter().zip(ends).zip(store.append_many(batches)?) {
            let Some(pending) = self.pending.get_mut(run) else { continue };
            let (turns, weight) = (pending.turns, pending.weight);
            if appended == Appended::Stored {
                self.metrics.recorded.inc_by(turns);
                self.known.put(run.clone(), end);
            } else if pending.catch_up(store, run)? {
                continue;
            } else {
                let cause = self.ledgers.open()?.supervisor.journal(run).err();
                let why = cause.map_or("its ledger cannot be read".into(), |it| it.to_string());
                tracing::warn!(%run, "cannot record: {why}");
                self.metrics.dropped.inc_by(turns);
            }
            self.metrics.queued_bytes.dec_by(weight);
            self.pending.remove(run);
        }
        Ok(())
    }
}

impl End {
    fn new(run: &RunId) -> Self {
        Self {
            journal: Journal::new(run.clone()),
            chain: Chain::new(run),
            standing: Standing::default(),
        }
    }

    fn apply(&mut self, entry: &Entry) {
        self.journal.apply(entry);
        self.standing.apply(&entry.event);
    }

    /// Another gateway, or this one before a restart, may have recorded an alarm that goes on.
    fn has(&self, event: &Event) -> bool {
        match event {
            Event::AttemptStarted { .. } => self.chain.length() > 0,
            Event::AlarmRaised(alarm) => self.standing.has(alarm),
            _ => false,
        }
    }
}

impl Pending {
    /// The entries as a batch, and the end of the ledger once that is stored.
    fn seal(&mut self, run: &RunId) -> (Batch, End) {
        let position = self.end.chain.length();
        if let Some(&Entry { at, .. }) = self.entries.front().filter(|_| position == 0) {
            let worker = Worker { name: "the gateway".into(), token: [0; 16], process: None };
            let event = Event::AttemptStarted { worker, goal: None, joined: false };
            self.entries.push_front(Entry { at, event });
        }
        let (mut end, mut records) = (self.end.clone(), Vec::new());
        self.entries.retain(|entry| {
            let is_news = !end.has(&entry.event);
            if is_news {
                records.push(end.chain.seal(entry));
                end.apply(entry);
            }
            is_news
        });
        let summary = end.journal.summary().clone();
        (Batch { run: run.clone(), position, epoch: None, records, summary }, end)
    }

    /// Takes in what others have stored. False if that cannot be read.
    fn catch_up(&mut self, store: &dyn Store, run: &RunId) -> Result<bool, Error> {
        let start = self.end.chain.length();
        'reading: loop {
            let records = store.read(run, self.end.chain.length(), PAGE)?;
            for record in &records {
                // An append that reported an error may have been stored all the same.
                let is_own = self
                    .entries
                    .front()
                    .is_some_and(|own| self.end.chain.clone().seal(own) == *record);
                let Ok(entry) = self.end.chain.open(record) else { break 'reading };
                self.end.apply(&entry);
                self.entries.pop_front_if(|_| is_own);
            }
            if records.len() < PAGE as usize {
                if self.end.chain.length() > start {
                    return Ok(true);
                }
                break;
            }
        }
        // What we knew of the run no longer holds: it was deleted, and perhaps begun again.
        self.end = End::new(run);
        Ok(start > 0)
    }
}
