//! Taking a run's lease, keeping it, and giving it up for good or for a while.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use leeway_core::effects::{Attempt, Fate};
use leeway_core::ledger::{RunId, Worker};
use leeway_store::Epoch;
use leeway_store::fork::PerProcess;

use super::session::{End, Session};
use crate::host::{self, lock};
use crate::{Error, Supervisor};

/// How many workers that may have left a lease behind are remembered.
const STRAYS: usize = 4096;

/// The tokens of this process's workers that have stopped, and whose leases the store may still
/// hold, since its answer to taking or releasing one was lost.
#[derive(Default)]
pub(crate) struct Strays(PerProcess<Mutex<VecDeque<[u8; 16]>>>);

impl Strays {
    fn tokens(&self) -> Arc<Mutex<VecDeque<[u8; 16]>>> {
        let Ok(tokens) = self.0.get(|| Ok::<_, Infallible>(Mutex::default()));
        tokens
    }

    fn add(&self, worker: &Worker) {
        let tokens = self.tokens();
        let mut tokens = lock(&tokens);
        tokens.push_front(worker.token);
        tokens.truncate(STRAYS);
    }

    fn remove(&self, worker: &Worker) {
        lock(&self.tokens()).retain(|token| *token != worker.token);
    }

    fn has(&self, worker: &Worker) -> bool {
        lock(&self.tokens()).contains(&worker.token)
    }
}

/// Who asks for a run's lease, and how long they wait for it.
pub(super) struct Applicant {
    pub(super) worker: Worker,
    pub(super) patience: Duration,
}

impl Applicant {
    pub(super) fn acquire(&self, supervisor: &Supervisor, run: &RunId) -> Result<Epoch, Error> {
        let (store, term) = (&supervisor.archive().store, supervisor.lease());
        let (started, mut over, strays) = (Instant::now(), None, supervisor.strays());
        strays.remove(&self.worker);
        loop {
            let acquired = store.acquire(run, &self.worker, term, over.take());
            if let Some(epoch) = acquired.inspect_err(|_| strays.add(&self.worker))? {
                return Ok(epoch);
            }
            let Some(lease) = store.run(run)?.and_then(|run| run.lease) else { continue };
            let waited = started.elapsed();
            let is_own = lease.holder == self.worker || strays.has(&lease.holder);
            if is_own || host::fate(&lease.holder, &self.worker) == Fate::Dead {
                over = Some(lease.epoch);
            } else if waited >= self.patience {
                return Err(Error::RunBusy { run: run.clone(), holder: lease.holder.name });
            } else {
                std::thread::sleep(super::poll_interval(waited).min(self.patience - waited));
            }
        }
    }
}

impl Session {
    /// Stores what `last` adds, and gives the lease up.
    pub(super) fn end(&self, last: impl FnOnce(&mut Attempt)) -> Result<(), Error> {
        let Ok(mut state) = self.view() else { return Ok(()) };
        match state.end {
            Some(End::LeaseLost) => return Err(self.ended(End::LeaseLost)),
            Some(End::Closing | End::Closed) => return Ok(()),
            None if self.outage.is_none() => state.end = Some(End::Closing),
            // It holds no lease.
            Some(End::Resting) | None => {
                state.end = Some(End::Closed);
                return Ok(());
            }
        }
        last(&mut state.attempt);
        let epoch = state.epoch;
        drop(state);
        let stored = self.flush();
        lock(&self.state).end = Some(End::Closed);
        self.changed.notify_all();
        stored.and(self.release(epoch))
    }

    fn release(&self, epoch: Epoch) -> Result<(), Error> {
        let released = self.supervisor.archive().store.release(&self.run, epoch);
        Ok(released.inspect_err(|_| self.supervisor.strays().add(&self.applicant.worker))?)
    }

    /// Whether retention has deleted the run. Another may have been started under its id since.
    fn is_deleted(&self) -> Result<bool, Error> {
        let stored = self.supervisor.archive().store.run(&self.run)?;
        let started_at = lock(&self.state).attempt.journal().summary().started_at;
        Ok(stored.is_none_or(|run| run.summary.started_at != started_at))
    }

    /// Stores everything and gives the lease up, unless a tool or a hook is at work.
    pub(super) fn rest(&self) -> Result<bool, Error> {
        drop(self.view()?);
        let (mut writer, mut state) = (lock(&self.writer), lock(&self.state));
        match state.end {
            Some(End::Resting) => return Ok(true),
            Some(end) => return Err(self.ended(end)),
            None if state.attempt.is_at_work() => return Ok(false),
            None => state.end = Some(End::Closing),
        }
        state.attempt.pause(host::now());
        let epoch = state.epoch;
        drop(state);
        let stored = self.store_all(&mut writer);
        let mut state = lock(&self.state);
        if state.end == Some(End::Closing) {
            (state.end, state.failing) = (stored.is_ok().then_some(End::Resting), stored.is_err());
        }
        drop(state);
        stored?;
        self.release(epoch)?;
        Ok(true)
    }

    /// Takes the lease again. False if the attempt is over.
    pub(super) fn wake(self: &Arc<Self>) -> Result<bool, Error> {
        let Ok(state) = self.view() else { return Ok(false) };
        drop(state);
        let (keeper, mut writer) = (self.supervisor.keeper()?, lock(&self.writer));
        match lock(&self.state).end {
            Some(End::Resting) => {}
            end => return Ok(end.is_none()),
        }
        let (asked, epoch) = (Instant::now(), self.applicant.acquire(&self.supervisor, &self.run)?);
        let caught_up = self.is_deleted().and_then(|is_deleted| {
            if !is_deleted {
                return self.catch_up(&mut writer);
            }
            lock(&self.state).end = Some(End::Closed);
            Ok(())
        });
        let mut state = lock(&self.state);
        if caught_up.is_err() || state.end != Some(End::Resting) {
            let is_over = state.end != Some(End::Resting);
            drop(state);
            self.release(epoch)?;
            return if is_over { Ok(false) } else { caught_up.map(|()| false) };
        }
        (state.end, state.epoch, state.renewed) = (None, epoch, asked);
        if !std::mem::replace(&mut state.is_tended, true) {
            keeper.watch(Arc::downgrade(self));
        }
        Ok(true)
    }

    /// Renews the lease if that is due, and stores waiting events. False once there is no lease.
    pub(crate) fn tend(&self) -> bool {
        let (term, mut state) = (self.supervisor.lease(), lock(&self.state));
        if let Some(end) = state.end {
            // A run that fails to rest stays open.
            state.is_tended = end == End::Closing;
            return state.is_tended;
        }
        let (renewed, epoch) = (state.renewed, state.epoch);
        drop(state);
        if renewed.elapsed() >= term / 3 {
            let asked = Instant::now();
            match self.supervisor.archive().store.renew(&self.run, epoch, term) {
                Ok(true) => lock(&self.state).renewed = asked,
                Ok(false) => {
                    let mut writer = lock(&self.writer);
                    // The run itself may have given this lease up meanwhile.
                    if self.state().is_ok_and(|state| state.epoch == epoch) {
                        self.lose(&mut writer);
                    }
                }
                Err(_) => return true,
            }
        }
        // A failure is left for the next write to meet and report.
        if self.writer.try_lock().is_ok() {
            let _ = self.flush();
        }
        true
    }
}
