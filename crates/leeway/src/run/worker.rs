//! Asking the store for a run's lease, and giving it back.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use leeway_core::effects::Fate;
use leeway_core::ledger::{RunId, Worker};
use leeway_store::Epoch;
use leeway_store::fork::PerProcess;

use super::lease::Grant;
use crate::host::{self, lock};
use crate::supervisor::BYSTANDERS_TERM;
use crate::{Error, Supervisor};

/// How many workers that may have left a lease behind are remembered.
const REMEMBERED: usize = 4096;

/// The tokens of this process's workers that have stopped, and whose leases the store may still
/// hold, since its answer to taking or releasing one was lost.
#[derive(Default)]
pub(crate) struct OrphanedLeases(PerProcess<Mutex<VecDeque<[u8; 16]>>>);

impl OrphanedLeases {
    fn tokens(&self) -> Arc<Mutex<VecDeque<[u8; 16]>>> {
        host::per_process(&self.0)
    }

    fn add(&self, worker: &Worker) {
        let tokens = self.tokens();
        let mut tokens = lock(&tokens);
        tokens.push_front(worker.token);
        tokens.truncate(REMEMBERED);
    }

    fn remove(&self, worker: &Worker) {
        lock(&self.tokens()).retain(|token| *token != worker.token);
    }

    fn has(&self, worker: &Worker) -> bool {
        lock(&self.tokens()).contains(&worker.token)
    }
}

/// Who asks for a run's lease, and how long they wait for it.
pub(super) struct LeaseHolder {
    pub(super) run: RunId,
    pub(super) worker: Worker,
    pub(super) patience: Duration,
}

impl LeaseHolder {
    pub(super) fn acquire(&self, supervisor: &Supervisor) -> Result<Grant, Error> {
        let store = supervisor.store()?;
        let orphaned_leases = supervisor.orphaned_leases();
        let started = Instant::now();
        let mut over = None;
        orphaned_leases.remove(&self.worker);
        loop {
            let since = Instant::now();
            let acquired = store.acquire(&self.run, &self.worker, supervisor.lease(), over.take());
            if let Some(epoch) = acquired.inspect_err(|_| orphaned_leases.add(&self.worker))? {
                return Ok(Grant { epoch, since });
            }
            let Some(lease) = store.run(&self.run)?.and_then(|run| run.lease) else { continue };
            let waited = started.elapsed();
            let least =
                if lease.holder.is_a_bystander() { BYSTANDERS_TERM } else { Duration::ZERO };
            let patience = self.patience.max(least);
            let is_own = lease.holder == self.worker || orphaned_leases.has(&lease.holder);
            if is_own || host::fate(&lease.holder, &self.worker) == Fate::Dead {
                over = Some(lease.epoch);
            } else if waited >= patience {
                return Err(Error::RunBusy { run: self.run.clone(), holder: lease.holder.name });
            } else {
                std::thread::sleep(super::poll_interval(waited).min(patience - waited));
            }
        }
    }

    pub(super) fn release(&self, supervisor: &Supervisor, epoch: Epoch) -> Result<(), Error> {
        let released = supervisor.store()?.release(&self.run, epoch);
        Ok(released.inspect_err(|_| supervisor.orphaned_leases().add(&self.worker))?)
    }
}
