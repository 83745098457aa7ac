//! An open run's state, and keeping the store in step with it.
//!
//! There are two locks. The one on the state is never held during I/O, so a read-only call never
//! waits for a sync. The one on the writer is, so parallel calls share theirs. Whoever needs both
//! takes the writer's first.

use std::collections::{HashMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use leeway_core::effects::Attempt;
use leeway_core::ledger::{Chain, Entry, Event, Outcome, RunId};
use leeway_store::{Appended, Batch, Epoch, StoreError};

use super::lease::Applicant;
use crate::emulation::Recollection;
use crate::host::lock;
use crate::{Error, Supervisor};

/// How much of the record of read-only calls may wait for the store. Past that a call waits, and if
/// the store is down the oldest are dropped.
pub(super) const BACKLOG_BYTES: usize = 64 << 20;

pub(crate) struct Session {
    pub(super) supervisor: Supervisor,
    pub(super) run: RunId,
    pub(super) wait: Duration,
    /// Signalled when a task ends, or the run does.
    pub(super) changed: Condvar,
    pub(super) applicant: Applicant,
    pub(super) state: Mutex<State>,
    pub(super) writer: Mutex<Writer>,
    /// Why the store could not be reached, if this only stands in for the run until it can.
    pub(super) outage: Option<StoreError>,
    pid: u32,
}

pub(super) struct State {
    pub(super) attempt: Attempt,
    pub(super) end: Option<End>,
    /// Whether the last append failed.
    pub(super) failing: bool,
    pub(super) backlog_bytes: usize,
    pub(super) emulated: Recollection,
    /// The calls counted by each call limit.
    pub(super) tallies: HashMap<u64, u64>,
    pub(super) epoch: Epoch,
    pub(super) renewed: Instant,
    /// Whether the keeper has it on its list.
    pub(super) is_tended: bool,
}

impl State {
    /// Takes in an event that somebody else stored.
    pub(super) fn apply(&mut self, entry: &Entry) {
        self.attempt.apply(entry);
        self.emulated.note(&entry.event);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    /// Its last events are being stored.
    Closing,
    /// It has given the lease up, and may take it again.
    Resting,
    Closed,
    LeaseLost,
}

pub(super) struct Writer {
    /// As far as it is known to be stored.
    pub(super) chain: Chain,
    pub(super) unstored: VecDeque<Entry>,
}

impl Session {
    pub(super) fn new(
        supervisor: Supervisor,
        run: RunId,
        applicant: Applicant,
        epoch: Epoch,
        wait: Duration,
    ) -> Self {
        let writer = Mutex::new(Writer { chain: Chain::new(&run), unstored: VecDeque::new() });
        let state = Mutex::new(State {
            attempt: supervisor.attempt(&run),
            end: None,
            failing: false,
            backlog_bytes: 0,
            emulated: Recollection::default(),
            tallies: HashMap::new(),
            epoch,
            renewed: Instant::now(),
            is_tended: true,
        });
        let (changed, pid) = (Condvar::new(), std::process::id());
        Self { supervisor, run, wait, changed, applicant, state, writer, outage: None, pid }
    }

    /// The state, whether or not the run is still open.
    pub(super) fn view(&self) -> Result<MutexGuard<'_, State>, Error> {
        // In a forked child, a thread that no longer exists may hold the lock.
        if self.pid != std::process::id() {
            return Err(Error::RunClosed(self.run.clone()));
        }
        Ok(lock(&self.state))
    }

    /// The state of a run that is still open.
    pub(super) fn state(&self) -> Result<MutexGuard<'_, State>, Error> {
        let state = self.view()?;
        state.end.map_or(Ok(state), |end| Err(self.ended(end)))
    }

    pub(super) fn ended(&self, end: End) -> Error {
        match end {
            End::Closing | End::Resting | End::Closed => Error::RunClosed(self.run.clone()),
            End::LeaseLost => Error::LeaseLost(self.run.clone()),
        }
    }

    /// Takes in what others have stored.
    pub(super) fn refresh(&self) -> Result<(), Error> {
        drop(self.state()?);
        self.check_for_outage()?;
        self.catch_up(&mut lock(&self.writer))
    }

    fn check_for_outage(&self) -> Result<(), Error> {
        self.outage.clone().map_or(Ok(()), |error| Err(error.into()))
    }

    /// Returns once every event so far is durable.
    pub(super) fn flush(&self) -> Result<(), Error> {
        let mut writer = lock(&self.writer);
        let result = self.store_all(&mut writer);
        lock(&self.state).failing = result.is_err();
        if result.is_err() {
            shed_steps(&mut writer.unstored);
        }
        result
    }

    /// Keeps the outcomes among `events` as evidence, in a run that this worker no longer holds.
    pub(super) fn testify(&self, events: impl Iterator<Item = Event>) -> Result<(), Error> {
        let late = events.filter_map(|event| match event {
            Event::EffectEnded { outcome: Outcome::Abandoned(_), .. } => None,
            Event::EffectEnded { effect, outcome } | Event::LateResult { effect, outcome } => {
                Some(Event::LateResult { effect, outcome: outcome.storable() })
            }
            _ => None,
        });
        let late: Vec<_> = late.collect();
        if late.is_empty() {
            return Ok(());
        }
        self.supervisor.archive().amend(&self.run, |_| Ok(late.clone()))
    }

    pub(super) fn store_all(&self, writer: &mut Writer) -> Result<(), Error> {
        loop {
            let mut state = lock(&self.state);
            writer.unstored.extend(state.attempt.take_events());
            state.backlog_bytes = 0;
            match state.end {
                Some(End::LeaseLost) => return Err(self.ended(End::LeaseLost)),
                _ if writer.unstored.is_empty() => return Ok(()),
                Some(end @ (End::Resting | End::Closed)) => return Err(self.ended(end)),
                Some(End::Closing) | None => self.check_for_outage()?,
            }
            let (summary, epoch) = (state.attempt.journal().summary().clone(), Some(state.epoch));
            drop(state);

            let (mut chain, position) = (writer.chain, writer.chain.length());
            let records = writer.unstored.iter().map(|entry| chain.seal(entry)).collect();
            let batch = Batch { run: self.run.clone(), position, epoch, records, summary };
            match self.supervisor.archive().store.append(batch)? {
                Appended::Stored => {
                    writer.chain = chain;
                    writer.unstored.clear();
                    return Ok(());
                }
                Appended::Fenced => self.lose(writer),
                Appended::Moved => {
                    self.catch_up(writer)?;
                    if writer.chain.length() == position {
                        return Err(self.supervisor.archive().events_missing(&self.run).into());
                    }
                }
            }
        }
    }

    pub(super) fn catch_up(&self, writer: &mut Writer) -> Result<(), Error> {
        let Writer { chain, unstored } = writer;
        let is_opening = chain.length() == 0;
        let mut is_taken_over = false;
        self.supervisor.archive().records(&self.run, chain.length(), |record| {
            // An append that reported an error may have been stored all the same.
            if unstored.front().is_some_and(|own| chain.clone().seal(own) == record) {
                unstored.pop_front();
                return chain.link(&record);
            }
            let entry = chain.open(&record)?;
            let is_an_aside = matches!(
                entry.event,
                Event::ReviewDecided { .. } | Event::LateResult { .. } | Event::Skipped { .. }
            );
            is_taken_over |= !is_opening && !is_an_aside && !is_a_step(&entry);
            if !is_taken_over {
                lock(&self.state).apply(&entry);
            }
            Ok(())
        })?;
        if is_taken_over {
            self.lose(writer);
            return Err(self.ended(End::LeaseLost));
        }
        // A late result outranks only the decisions before it, and these will be stored first.
        let mut state = lock(&self.state);
        writer.unstored.extend(state.attempt.take_events());
        let late = writer.unstored.iter().filter(|it| matches!(it.event, Event::LateResult { .. }));
        late.for_each(|entry| state.apply(entry));
        Ok(())
    }

    pub(super) fn lose(&self, writer: &mut Writer) {
        let mut state = lock(&self.state);
        if state.end == Some(End::Closed) {
            return;
        }
        state.end = Some(End::LeaseLost);
        writer.unstored.extend(state.attempt.take_events());
        drop(state);
        self.changed.notify_all();
        // The new holder asks about these effects in any case, so evidence is only a help.
        let _ = self.testify(writer.unstored.drain(..).map(|entry| entry.event));
    }
}

fn is_a_step(entry: &Entry) -> bool {
    matches!(entry.event, Event::StepTaken(_) | Event::AlarmRaised(_) | Event::CallRefused { .. })
}

/// Roughly how much memory the record of a call takes.
pub(super) fn weight(arguments: &str, outcome: &Outcome) -> usize {
    let result = if let Outcome::Done(result) = outcome { result.text().len() } else { 0 };
    1024 + arguments.len() + result
}

/// Drops the oldest of the events that no decision rests on, down to the limit.
fn shed_steps(unstored: &mut VecDeque<Entry>) {
    let weigh = |entry: &Entry| match &entry.event {
        Event::StepTaken(step) => weight(step.arguments.json().text(), &step.outcome),
        _ => 1024 * usize::from(is_a_step(entry)),
    };
    let mut total: usize = unstored.iter().map(weigh).sum();
    unstored.retain(|entry| {
        let is_shed = total > BACKLOG_BYTES && is_a_step(entry);
        total -= if is_shed { weigh(entry) } else { 0 };
        !is_shed
    });
}
