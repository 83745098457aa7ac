//! Reading a run into an attempt from its snapshot and the events after that.
//!
//! Whatever is wrong with a snapshot, it is passed over and the whole ledger is read.

use leeway_core::attempt::{Attempt, Snapshot};
use leeway_core::ledger::{Chain, Entry, RunId};
use leeway_store::StoreError;

use crate::archive::Archive;

/// The events after a snapshot, each with the chain before it, and the chain after them all.
type Tail = (Vec<(Chain, Entry)>, Chain);

/// Restores `attempt`, and leaves a later snapshot if one is due.
pub(super) fn from_snapshot(
    archive: &Archive,
    run: &RunId,
    attempt: &mut Attempt,
) -> Result<Chain, StoreError> {
    let (snapshot, (tail, chain)) = match stored_snapshot(archive, run) {
        Some(stored) => stored,
        None => (Snapshot::new(run), tail_after(archive, run, Chain::new(run))?),
    };
    if let Some(later) = attempt.restore(snapshot, tail) {
        // Without it the next join is slower, and no worse.
        let _ = archive.store()?.keep_snapshot(run, later.text());
    }
    Ok(chain)
}

fn stored_snapshot(archive: &Archive, run: &RunId) -> Option<(Snapshot, Tail)> {
    let snapshot = Snapshot::parse(&archive.store().ok()?.snapshot(run).ok()??)?;
    let (tail, chain) = tail_after(archive, run, snapshot.chain()).ok()?;
    // Only a record that links to it shows that it is of this very ledger.
    let fits = !tail.is_empty() && tail.iter().all(|(_, entry)| snapshot.admits(&entry.event));
    fits.then_some((snapshot, (tail, chain)))
}

fn tail_after(archive: &Archive, run: &RunId, mut chain: Chain) -> Result<Tail, StoreError> {
    let mut tail = Vec::new();
    archive.records(run, chain.length(), |record| {
        tail.push((chain, chain.open(&record)?));
        Ok(())
    })?;
    Ok((tail, chain))
}
