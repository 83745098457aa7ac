//! Taking a run's lease, keeping it, and giving it up for good or for a while.

use std::sync::Arc;
use std::time::{Duration, Instant};

use leeway_core::effects::{Attempt, Fate};
use leeway_core::ledger::{RunId, Worker};
use leeway_store::Epoch;

use super::session::{End, Session};
use crate::host::{self, lock};
use crate::{Error, Supervisor};

/// Who asks for a run's lease, and how long they wait for it.
pub(super) struct Applicant {
    pub(super) worker: Worker,
    pub(super) patience: Duration,
}

impl Applicant {
    pub(super) fn acquire(&self, supervisor: &Supervisor, run: &RunId) -> Result<Epoch, Error> {
        let (store, term) = (&supervisor.archive().store, supervisor.lease());
        let (started, mut over) = (Instant::now(), None);
        loop {
            if let Some(epoch) = store.acquire(run, &self.worker, term, over.take())? {
                return Ok(epoch);
            }
            let Some(lease) = store.run(run)?.and_then(|run| run.lease) else { continue };
            let waited = started.elapsed();
            // Its own lease is left behind when a release does not reach the store.
            if lease.holder == self.worker || host::fate(&lease.holder, &self.worker) == Fate::Dead
            {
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
            Some(End::Resting) => {
                state.end = Some(End::Closed);
                return Ok(());
            }
            None => state.end = Some(End::Closing),
        }
        last(&mut state.attempt);
        let epoch = state.epoch;
        drop(state);
        let stored = self.flush();
        lock(&self.state).end = Some(End::Closed);
        self.changed.notify_all();
        let released = self.supervisor.archive().store.release(&self.run, epoch);
        stored.and(released.map_err(Error::from))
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
        self.supervisor.archive().store.release(&self.run, epoch)?;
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
        let caught_up = self.catch_up(&mut writer);
        let mut state = lock(&self.state);
        if caught_up.is_err() || state.end != Some(End::Resting) {
            let is_over = state.end != Some(End::Resting);
            drop(state);
            self.supervisor.archive().store.release(&self.run, epoch)?;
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
