//! One total of a budget: what the store has of it, and what this gateway has yet to add.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use leeway::Supervisor;
use leeway_core::activity::Meter;

pub(crate) struct Total {
    name: Vec<String>,
    counts: Mutex<Counts>,
    /// Held while the store is asked, so that nothing is added twice.
    turn: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Counts {
    stored: Meter,
    storing: Meter,
    unstored: Meter,
    /// Whether what the store has is to be forgotten.
    starts_afresh: bool,
}

impl Total {
    pub fn new(name: Vec<String>) -> Self {
        Self { name, counts: Mutex::default(), turn: Arc::default() }
    }

    pub fn now(&self) -> Meter {
        let counts = self.counts();
        let mut total = counts.stored.clone();
        total.add(&counts.storing);
        total.add(&counts.unstored);
        total
    }

    pub fn add(&self, more: &Meter) {
        self.counts().unstored.add(more);
    }

    pub fn start_afresh(&self) {
        *self.counts() = Counts { starts_afresh: true, ..Counts::default() };
    }

    /// Stores what is new, and learns what others have added. After a failure it goes on counting here.
    pub async fn sync(self: Arc<Self>, supervisor: Supervisor) -> Result<(), leeway::Error> {
        let turn = Arc::clone(&self.turn).lock_owned().await;
        let store = move || {
            let _turn = turn;
            let mut counts = self.counts();
            counts.storing = std::mem::take(&mut counts.unstored);
            let (more, is_afresh) =
                (counts.storing.clone(), std::mem::take(&mut counts.starts_afresh));
            drop(counts);
            let name = Vec::from_iter(self.name.iter().map(String::as_str));
            let stored = supervisor.meter(&name, |total| {
                if is_afresh {
                    *total = Meter::default();
                }
                total.add(&more);
            });
            let counts = &mut *self.counts();
            let storing = std::mem::take(&mut counts.storing);
            if stored.is_err() {
                counts.unstored.add(&storing);
                counts.starts_afresh |= is_afresh;
            }
            stored.map(|stored| counts.stored = stored)
        };
        tokio::task::spawn_blocking(store).await.unwrap_or(Ok(()))
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
