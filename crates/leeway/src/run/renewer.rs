//! The thread that renews a supervisor's leases, and stores the record of read-only calls.

use std::io;
use std::sync::Weak;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use leeway_store::Epoch;

use super::open_run::OpenRun;

/// How long the record of a read-only call may stay in memory only.
const ROUND: Duration = Duration::from_millis(100);

/// A run, and which of its leases is to be kept.
type Kept = (Weak<OpenRun>, Epoch);

/// The thread ends when this is dropped.
pub(crate) struct Renewer(Sender<Kept>);

impl Renewer {
    pub(crate) fn start(lease: Duration) -> io::Result<Self> {
        let (sender, arrivals) = channel();
        let thread = std::thread::Builder::new().name("leeway-renewer".into());
        thread.spawn(move || keep(&arrivals, ROUND.min(lease / 6)))?;
        Ok(Self(sender))
    }

    pub(super) fn watch(&self, run: Weak<OpenRun>, epoch: Epoch) {
        let _ = self.0.send((run, epoch));
    }
}

fn keep(arrivals: &Receiver<Kept>, round: Duration) {
    // With no run open, it sleeps until there is one.
    while let Ok(first) = arrivals.recv() {
        let mut leases = vec![first];
        let mut last_round = Instant::now();
        while !leases.is_empty() {
            match arrivals.recv_timeout(round.saturating_sub(last_round.elapsed())) {
                Ok(lease) => leases.push(lease),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if last_round.elapsed() >= round {
                leases.retain(|(run, epoch)| run.upgrade().is_some_and(|run| run.keep_up(*epoch)));
                last_round = Instant::now();
            }
        }
    }
}
