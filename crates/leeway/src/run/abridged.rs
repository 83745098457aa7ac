//! Joining a run from its snapshot, and reading the rest of its ledger when that is needed.
//!
//! Whatever is wrong with a snapshot, it is passed over and the whole ledger is read.

use std::sync::MutexGuard;

use leeway_core::effects::Snapshot;
use leeway_core::ledger::{Chain, Entry};

use super::session::{Session, State};
use crate::Error;
use crate::host::lock;

/// The events after a snapshot, each with the chain before it, and the chain after them all.
type Tail = (Vec<(Chain, Entry)>, Chain);

impl Session {
    /// Reads the run for the first time, and leaves a later snapshot if one is due.
    pub(super) fn restore(&self) -> Result<(), Error> {
        let (store, mut writer) = (&self.supervisor.archive().store, lock(&self.writer));
        let stored = store.snapshot(&self.run).ok().flatten();
        let shortcut = stored.as_deref().and_then(Snapshot::parse).and_then(|snapshot| {
            let (tail, chain) = self.tail_after(&snapshot).ok()?;
            // Only a record that links to it shows that it is of this very ledger.
            let fits = !tail.is_empty() && tail.iter().all(|(_, it)| snapshot.admits(&it.event));
            fits.then_some(((tail, chain), snapshot))
        });
        let whole = || {
            let empty = Snapshot::new(&self.run);
            self.tail_after(&empty).map(|tail| (tail, empty))
        };
        let ((tail, chain), snapshot) = shortcut.map_or_else(whole, Ok)?;

        let mut state = self.state()?;
        let entries = snapshot.kept().iter().chain(tail.iter().map(|(_, entry)| entry));
        entries.for_each(|entry| state.emulated.note(&entry.event));
        let later = state.attempt.restore(snapshot, tail);
        writer.chain = chain;
        drop(state);
        if let Some(later) = later {
            // Without it the next join is slower, and no worse.
            let _ = store.keep_snapshot(&self.run, later.text());
        }
        Ok(())
    }

    /// Makes sure that the state has every effect of the run, and returns it.
    pub(super) fn whole(&self) -> Result<MutexGuard<'_, State>, Error> {
        if self.view()?.attempt.is_abridged() {
            let writer = lock(&self.writer);
            let (mut whole, mut chain) =
                (self.supervisor.attempt(&self.run), Chain::new(&self.run));
            let archive = self.supervisor.archive();
            archive.records(&self.run, 0, |record| {
                if chain.length() < writer.chain.length() {
                    whole.apply(&chain.open(&record)?);
                }
                Ok(())
            })?;
            if chain != writer.chain {
                return Err(archive.events_missing(&self.run).into());
            }
            writer.unstored.iter().for_each(|entry| whole.apply(entry));
            lock(&self.state).attempt.complete(whole);
        }
        self.view()
    }

    fn tail_after(&self, snapshot: &Snapshot) -> Result<Tail, Error> {
        let (mut tail, mut chain) = (Vec::new(), snapshot.chain());
        self.supervisor.archive().records(&self.run, chain.length(), |record| {
            let before = chain;
            chain.open(&record).map(|entry| tail.push((before, entry)))
        })?;
        Ok((tail, chain))
    }
}
