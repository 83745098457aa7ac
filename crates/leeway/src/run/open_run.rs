//! Keeps the store in step with an open run, for as long as its lease is held.
//!
//! There are two locks. The one on the state is never held during I/O or the user's code, so a
//! read-only call never waits for a sync. The one on the writer is held during I/O, so parallel
//! calls share their syncs. Whoever needs both takes the writer's first.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Instant;

use leeway_core::attempt::Attempt;
use leeway_core::effects::EffectGuard;
use leeway_core::ledger::{Chain, Entry, Event, RunId};
use leeway_store::{Appended, Epoch};

use super::lease::{Change, Grant, Lease};
use super::worker::LeaseHolder;
use super::{backlog, reading};
use crate::archive::Archive;
use crate::host::{self, lock};
use crate::writer::{Author, Writer};
use crate::{Error, Supervisor};

pub(super) struct OpenRun {
    pub(super) supervisor: Supervisor,
    pub(super) id: RunId,
    /// Signalled when a task ends, or the run does.
    pub(super) changed: Condvar,
    holder: LeaseHolder,
    state: Mutex<State>,
    writer: Mutex<Writer>,
    pid: u32,
}

pub(super) struct State {
    pub(super) attempt: Attempt,
    pub(super) lease: Lease,
    /// Whether the last append failed.
    pub(super) is_failing: bool,
    pub(super) backlog_bytes: usize,
}

pub(super) type Locked<'a> = MutexGuard<'a, State>;

impl OpenRun {
    pub(super) fn new(
        supervisor: Supervisor,
        holder: LeaseHolder,
        lease: Lease,
        attempt: Attempt,
    ) -> Self {
        let id = attempt.journal().run().clone();
        let is_failing = matches!(lease, Lease::Unreachable(_));
        Self {
            supervisor,
            changed: Condvar::new(),
            holder,
            state: Mutex::new(State { attempt, lease, is_failing, backlog_bytes: 0 }),
            writer: Mutex::new(Writer::new(id.clone(), Chain::new(&id))),
            id,
            pid: std::process::id(),
        }
    }

    /// Reads the run for the first time. Nothing is locked meanwhile, so the lease is renewed.
    pub(super) fn read(&self, from_snapshot: bool) -> Result<(), Error> {
        let mut attempt = self.state()?.attempt.clone();
        let chain = if from_snapshot {
            reading::from_snapshot(self.archive(), &self.id, &mut attempt)?
        } else {
            self.archive().replay_first(&self.id, u64::MAX, |_, entry| attempt.apply(&entry))?
        };
        *lock(&self.writer) = Writer::new(self.id.clone(), chain);
        self.state()?.attempt = attempt;
        Ok(())
    }

    /// Reads the effects that a snapshot has left out, if there are any.
    pub(super) fn read_whole(&self) -> Result<(), Error> {
        if self.last_state()?.attempt.effects.facts().is_partial() {
            let writer = lock(&self.writer);
            let mut whole =
                EffectGuard::new(self.id.clone(), self.supervisor.rules().toolset.clone());
            let length = writer.chain().length();
            let chain =
                self.archive().replay_first(&self.id, length, |_, entry| whole.apply(&entry))?;
            if chain != writer.chain() {
                return Err(self.archive().events_missing(&self.id).into());
            }
            writer.unstored.iter().for_each(|entry| whole.apply(entry));
            lock(&self.state).attempt.complete(whole);
        }
        Ok(())
    }

    /// The state, whether or not the run is still open.
    pub(super) fn last_state(&self) -> Result<Locked<'_>, Error> {
        // In a forked child, a thread that no longer exists may hold the lock.
        if self.pid != std::process::id() {
            return Err(Error::RunClosed(self.id.clone()));
        }
        Ok(lock(&self.state))
    }

    /// The state of a run that is still open, with the supervisor's latest tools.
    pub(super) fn state(&self) -> Result<Locked<'_>, Error> {
        let mut state = self.last_state()?;
        state.lease.check_open(&self.id)?;
        state.attempt.retool(&self.supervisor.rules().toolset);
        Ok(state)
    }

    /// The same, once the store is known to work and people's decisions are taken in.
    pub(super) fn current_state(&self) -> Result<Locked<'_>, Error> {
        let state = self.state()?;
        if !state.is_failing && !state.attempt.journal().expects_news() {
            return Ok(state);
        }
        drop(state);
        self.flush()?;
        self.refresh()?;
        self.state()
    }

    /// Takes in what others have stored.
    pub(super) fn refresh(&self) -> Result<(), Error> {
        self.state()?.lease.epoch(&self.id)?;
        self.take_in(&mut lock(&self.writer), None)
    }

    /// Returns once every event so far is durable.
    pub(super) fn flush(&self) -> Result<(), Error> {
        self.flush_with(&mut lock(&self.writer))
    }

    /// Stores what `last` adds, and gives the lease up for good.
    pub(super) fn end(&self, last: impl FnOnce(&mut Attempt)) -> Result<(), Error> {
        let Ok(mut state) = self.last_state() else { return Ok(()) };
        let epoch = match state.lease {
            Lease::Held(grant) => grant.epoch,
            Lease::Lost => return Err(Error::LeaseLost(self.id.clone())),
            Lease::Leaving(_) | Lease::Closed => return Ok(()),
            Lease::Resting | Lease::Unreachable(_) => {
                state.lease.change(Change::Close);
                return Ok(());
            }
        };
        state.lease.change(Change::Leave);
        last(&mut state.attempt);
        drop(state);
        let stored = self.flush();
        self.change_lease(Change::Close);
        self.changed.notify_all();
        stored.and(self.release(epoch))
    }

    /// Stores everything and gives the lease up, unless a tool or a hook is at work. A guest's tools
    /// run elsewhere, so it leaves them in flight.
    pub(super) fn rest(&self, is_a_guest: bool) -> Result<bool, Error> {
        drop(self.last_state()?);
        let mut writer = lock(&self.writer);
        let mut state = lock(&self.state);
        if matches!(state.lease, Lease::Resting) {
            return Ok(true);
        }
        state.lease.check_open(&self.id)?;
        let epoch = state.lease.epoch(&self.id)?;
        if !is_a_guest && state.attempt.effects.facts().is_at_work() {
            return Ok(false);
        }
        state.lease.change(Change::Leave);
        if !is_a_guest {
            state.attempt.effects.pause(host::now());
        }
        drop(state);
        let stored = self.flush_with(&mut writer);
        self.change_lease(if stored.is_ok() { Change::Rest } else { Change::Stay });
        stored?;
        self.release(epoch)?;
        Ok(true)
    }

    /// Takes the lease again if the run rests and its attempt is not over, and returns the new epoch.
    pub(super) fn wake(&self) -> Result<Option<Epoch>, Error> {
        let mut writer = lock(&self.writer);
        if !matches!(lock(&self.state).lease, Lease::Resting) {
            return Ok(None);
        }
        let grant = self.holder.acquire(&self.supervisor)?;
        let caught_up = self.close_if_deleted().and_then(|()| self.take_in(&mut writer, None));
        if caught_up.is_ok() && self.change_lease(Change::Wake(grant)) {
            return Ok(Some(grant.epoch));
        }
        self.release(grant.epoch)?;
        match caught_up {
            Ok(()) | Err(Error::LeaseLost(_) | Error::RunClosed(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Renews the lease `epoch` if that is due, and stores waiting events. False once it is over.
    pub(super) fn keep_up(&self, epoch: Epoch) -> bool {
        let term = self.supervisor.lease();
        let now = Instant::now();
        let lease = lock(&self.state).lease.clone();
        if !lease.holds(epoch) {
            return false;
        }
        if lease.needs_renewal(term, now) {
            match self.archive().store().and_then(|store| store.renew(&self.id, epoch, term)) {
                Ok(true) => drop(self.change_lease(Change::Renew(Grant { epoch, since: now }))),
                Ok(false) => {
                    let mut writer = lock(&self.writer);
                    // The run itself may have given this lease up meanwhile.
                    if lock(&self.state).lease.holds(epoch) {
                        self.lose(&mut writer);
                    }
                }
                Err(_) => return true,
            }
        }
        if let Ok(mut writer) = self.writer.try_lock() {
            // A failure is left for the next write to meet and report.
            let _ = self.flush_with(&mut writer);
        }
        true
    }

    pub(super) fn release(&self, epoch: Epoch) -> Result<(), Error> {
        self.holder.release(&self.supervisor, epoch)
    }

    fn archive(&self) -> &Archive {
        self.supervisor.archive()
    }

    /// Retention may have deleted the run, and another may have been started under its id since.
    fn close_if_deleted(&self) -> Result<(), Error> {
        let stored = self.archive().store()?.run(&self.id)?;
        let mut state = lock(&self.state);
        let started_at = state.attempt.journal().summary().started_at;
        if stored.is_some_and(|run| run.summary.started_at == started_at) {
            return Ok(());
        }
        state.lease.change(Change::Close);
        Err(Error::RunClosed(self.id.clone()))
    }

    fn change_lease(&self, change: Change) -> bool {
        lock(&self.state).lease.change(change)
    }

    fn flush_with(&self, writer: &mut Writer) -> Result<(), Error> {
        let result = self.store_all(writer);
        lock(&self.state).is_failing = result.is_err();
        if result.is_err() {
            backlog::shed_steps(&mut writer.unstored);
        }
        result
    }

    fn store_all(&self, writer: &mut Writer) -> Result<(), Error> {
        loop {
            let mut state = lock(&self.state);
            writer.unstored.extend(state.attempt.take_events());
            state.backlog_bytes = 0;
            if writer.unstored.is_empty() && !matches!(state.lease, Lease::Lost) {
                return Ok(());
            }
            let epoch = state.lease.epoch(&self.id)?;
            let mut summary = state.attempt.journal().summary().clone();
            drop(state);
            self.supervisor.withhold_goals(writer.unstored.iter_mut(), &mut summary);
            match self.archive().store()?.append(writer.seal(Some(epoch), summary))? {
                Appended::Stored => {
                    return Ok(writer.settle(Appended::Stored, self.archive(), |_, _| {})?);
                }
                Appended::Moved => self.take_in(writer, Some(Appended::Moved))?,
                Appended::Fenced => self.lose(writer),
            }
        }
    }

    /// Applies what others have stored, as found by an append or else by reading on.
    fn take_in(&self, writer: &mut Writer, appended: Option<Appended>) -> Result<(), Error> {
        let mut is_taken_over = false;
        let take = |entry: &Entry, author| {
            is_taken_over |= author == Author::Another && needs_the_lease(entry);
            if author == Author::Another && !is_taken_over {
                lock(&self.state).attempt.apply(entry);
            }
        };
        let read = match appended {
            Some(appended) => writer.settle(appended, self.archive(), take),
            None => writer.catch_up(self.archive(), take),
        };
        if is_taken_over {
            self.lose(writer);
            return Err(Error::LeaseLost(self.id.clone()));
        }
        read?;
        // A late result outranks only the decisions before it, and these will be stored first.
        let mut state = lock(&self.state);
        writer.unstored.extend(state.attempt.take_events());
        let late = writer.unstored.iter().filter(|it| matches!(it.event, Event::LateResult { .. }));
        late.for_each(|entry| state.attempt.apply(entry));
        Ok(())
    }

    fn lose(&self, writer: &mut Writer) {
        let mut state = lock(&self.state);
        if !state.lease.change(Change::Lose) {
            return;
        }
        writer.unstored.extend(state.attempt.take_events());
        drop(state);
        self.changed.notify_all();
        // The new holder asks about these effects in any case, so evidence is only a help.
        let _ =
            self.archive().add_late_results(&self.id, writer.unstored.drain(..).map(|it| it.event));
    }
}

/// Whether another worker must have taken the run over, to write this.
fn needs_the_lease(entry: &Entry) -> bool {
    entry.event.needs_the_lease() && !backlog::is_a_step(entry)
}
