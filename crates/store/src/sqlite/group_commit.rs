//! Writes that arrive together share one transaction, and so one sync.
//!
//! There is no writer thread. A caller that finds nobody committing does it, for itself and for all
//! who are queued, then hands over to the first who came meanwhile. So a lone caller never waits
//! for another thread, and nobody is answered before the sync.

use std::sync::Mutex;
use std::sync::mpsc::{SyncSender, sync_channel};

use rusqlite::Connection;

use super::connection::ForkSafeConnection;
use crate::StoreError;
use crate::log::Durability;
use crate::threads::lock;

type Work = Box<dyn FnOnce(&Connection) -> rusqlite::Result<()> + Send>;

pub(super) struct GroupCommit {
    connection: ForkSafeConnection,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: Vec<(Work, SyncSender<Signal>)>,
    /// The most that any who are waiting need.
    durability: Durability,
    committing: bool,
}

enum Signal {
    Lead,
    Committed(Result<(), StoreError>),
}

impl GroupCommit {
    pub(super) fn new(connection: ForkSafeConnection) -> Self {
        Self { connection, queue: Mutex::default() }
    }

    /// Runs `work` in a transaction, and returns once that is committed.
    pub(super) fn commit<T: Send + 'static>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (answer, answered) = sync_channel(1);
        let (signal, signalled) = sync_channel(1);
        let work: Work = Box::new(move |db| work(db).map(|value| drop(answer.send(value))));
        let mut queue = lock(&self.queue);
        queue.waiting.push((work, signal));
        queue.durability = queue.durability.max(durability);
        let is_first = !std::mem::replace(&mut queue.committing, true);
        drop(queue);
        if is_first {
            self.lead();
        }
        loop {
            match signalled.recv().expect("a leader answers all that it took") {
                Signal::Lead => self.lead(),
                Signal::Committed(result) => {
                    return result.map(|()| answered.recv().expect("committed work has run"));
                }
            }
        }
    }

    /// For work that cannot be done in a transaction. Commits wait meanwhile.
    pub(super) fn connection(&self) -> &ForkSafeConnection {
        &self.connection
    }

    fn lead(&self) {
        let next = Queue { committing: true, ..Queue::default() };
        let Queue { waiting, durability, .. } = std::mem::replace(&mut *lock(&self.queue), next);
        let (works, signals): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
        let result = self.connection.with(|handle| {
            handle.write(durability, |db, file| {
                works.into_iter().try_for_each(|work| work(db)).map_err(|it| file.failure(it))
            })
        });
        let mut queue = lock(&self.queue);
        let successor = queue.waiting.first();
        queue.committing = successor.is_some_and(|(_, signal)| signal.send(Signal::Lead).is_ok());
        drop(queue);
        for signal in signals {
            let _ = signal.send(Signal::Committed(result.clone()));
        }
    }
}
