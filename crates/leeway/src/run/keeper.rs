//! The thread that renews a supervisor's leases, and stores the record of read-only calls.

use std::io;
use std::sync::Weak;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use super::session::Session;

/// How long the record of a read-only call may stay in memory only.
const ROUND: Duration = Duration::from_millis(100);

/// The thread ends when this is dropped.
pub(crate) struct Keeper(Sender<Weak<Session>>);

impl Keeper {
    pub(crate) fn start(lease: Duration) -> io::Result<Self> {
        let (sender, arrivals) = channel();
        let thread = std::thread::Builder::new().name("leeway-keeper".into());
        thread.spawn(move || keep(&arrivals, ROUND.min(lease / 6)))?;
        Ok(Self(sender))
    }

    pub(super) fn watch(&self, session: Weak<Session>) {
        let _ = self.0.send(session);
    }
}

fn keep(arrivals: &Receiver<Weak<Session>>, round: Duration) {
    // With no run open, it sleeps until there is one.
    while let Ok(first) = arrivals.recv() {
        let (mut sessions, mut last_round) = (vec![first], Instant::now());
        while !sessions.is_empty() {
            match arrivals.recv_timeout(round.saturating_sub(last_round.elapsed())) {
                Ok(session) => sessions.push(session),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if last_round.elapsed() >= round {
                sessions.retain(|session| session.upgrade().is_some_and(|it| it.tend()));
                last_round = Instant::now();
            }
        }
    }
}
