//! One run's ledger, as a gateway adds to it with no lease.

use leeway_core::control::Heard;
use leeway_core::effects::Journal;
use leeway_core::judge::Opinions;
use leeway_core::ledger::{Chain, Entry, Event, Labels, RunId, Timestamp, Worker};
use leeway_core::raised::RaisedAlarms;
use leeway_core::recorded::RecordedCalls;
use leeway_store::{Appended, Batch, StoreError};

use crate::archive::Archive;
use crate::host::now;
use crate::writer::Writer;

pub(super) struct Ledger {
    writer: Writer,
    stored: Stored,
    /// How many turns wait, and their weight.
    pub(super) turns: u64,
    pub(super) weight: u64,
}

/// What some of a run's events add up to.
#[derive(Clone)]
struct Stored {
    journal: Journal,
    alarms: RaisedAlarms,
    calls: RecordedCalls,
    heard: Vec<Heard>,
    opinions: Opinions,
}

impl Ledger {
    pub(super) fn new(run: &RunId) -> Self {
        let stored = Stored {
            journal: Journal::new(run.clone()),
            alarms: RaisedAlarms::default(),
            calls: RecordedCalls::default(),
            heard: Vec::new(),
            opinions: Opinions::default(),
        };
        Self { writer: Writer::new(run.clone(), Chain::new(run)), stored, turns: 0, weight: 0 }
    }

    pub(super) fn opinions(&self) -> &Opinions {
        &self.stored.opinions
    }

    pub(super) fn add(
        &mut self,
        at: Timestamp,
        labels: Labels,
        events: impl IntoIterator<Item = Event>,
    ) {
        let labels = (!labels.is_empty()).then_some(Event::LabelsSet { labels });
        let events = labels.into_iter().chain(events);
        self.writer.unstored.extend(events.map(|event| Entry { at, event }));
    }

    /// Takes in what others have stored. One that was erased or deleted is read afresh.
    pub(super) fn catch_up(&mut self, archive: &Archive) -> Result<(), StoreError> {
        if self.writer.is_deleted(archive)? {
            *self = Self::new(self.stored.journal.run());
        }
        self.writer.unstored.clear();
        self.writer.catch_up(archive, |entry, _| self.stored.apply(entry))
    }

    /// Stores those of `events` that the run has not had through another gateway.
    pub(super) fn store_now(
        &mut self,
        archive: &Archive,
        labels: &Labels,
        events: impl IntoIterator<Item = Event>,
    ) -> Result<(), StoreError> {
        self.add(now(), labels.clone(), events);
        loop {
            let appended = archive.store()?.append_ahead(self.seal())?;
            self.settle(appended, archive)?;
            if appended == Appended::Stored {
                return Ok(());
            }
        }
    }

    pub(super) fn seal(&mut self) -> Batch {
        if let Some(&Entry { at, .. }) = self.writer.unstored.front() {
            let worker = Worker { name: "the gateway".into(), token: [0; 16], process: None };
            let event = Event::AttemptStarted { worker, goal: None, joined: true };
            self.writer.unstored.push_front(Entry { at, event });
        }
        let mut sealed = self.stored.clone();
        self.writer.unstored.retain_mut(|entry| {
            if let Event::TurnRelayed(turn) = &mut entry.event {
                sealed.calls.mark(turn);
            }
            let is_news = sealed.lacks(&entry.event);
            if is_news {
                sealed.apply(entry);
            }
            is_news
        });
        self.writer.seal(None, sealed.journal.summary().clone())
    }

    pub(super) fn settle(
        &mut self,
        appended: Appended,
        archive: &Archive,
    ) -> Result<(), StoreError> {
        if appended != Appended::Stored && self.writer.is_deleted(archive)? {
            let unstored = std::mem::take(&mut self.writer.unstored);
            *self = Self {
                turns: self.turns,
                weight: self.weight,
                ..Self::new(self.stored.journal.run())
            };
            self.writer.unstored = unstored;
            return Ok(());
        }
        self.writer.settle(appended, archive, |entry, _| self.stored.apply(entry))
    }
}

impl Stored {
    fn apply(&mut self, entry: &Entry) {
        self.journal.apply(entry);
        self.alarms.apply(&entry.event);
        self.calls.apply(&entry.event);
        self.opinions.apply(&entry.event);
        if let Event::OrderHeard(heard) = &entry.event {
            self.heard.push(heard.clone());
        }
    }

    /// Another gateway, or this one before a restart, may have recorded as much.
    fn lacks(&self, event: &Event) -> bool {
        let summary = self.journal.summary();
        match event {
            _ if summary.erased => false,
            Event::AttemptStarted { .. } => summary.attempts == 0,
            Event::AlarmRaised(alarm) => alarm.departure.is_some() || !self.alarms.has(alarm),
            Event::LabelsSet { labels } => {
                labels.iter().any(|(name, value)| summary.labels.get(name) != Some(value))
            }
            Event::OrderHeard(it) => !it.order.is_among(&self.heard),
            Event::JudgeHeeded(_) => self.opinions.has_news(),
            _ => true,
        }
    }
}
