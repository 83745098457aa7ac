//! The mark of a store that is being filled. Half a copy has forgotten effects, so no agent may use it.

use leeway_core::ledger::RunId;

use crate::{Batch, Fault, Listing, Location, Store, StoreError};

/// A ledger with no records. Its summary is closed once a copy into its store has finished.
pub(super) fn id() -> RunId {
    RunId::shared("copy", "progress")
}

pub(super) fn is_unfinished(store: &dyn Store) -> Result<bool, StoreError> {
    Ok(store.run(&id())?.is_some_and(|mark| !mark.summary.closed))
}

pub(crate) fn check_finished(store: &dyn Store, location: &Location) -> Result<(), StoreError> {
    if !is_unfinished(store)? {
        return Ok(());
    }
    let why = "it is a copy that is not finished, so it may lack effects that were made; \
               run the same `leeway store copy` again";
    Err(StoreError::new(Fault::Unavailable, location, why))
}

/// A store that has runs already is in use, or is an earlier backup, and is no worse for half a copy.
pub(super) fn begin(store: &dyn Store) -> Result<(), StoreError> {
    if store.runs(&Listing { limit: 1, ..Listing::default() })?.is_empty() {
        set(store, false)?;
    }
    Ok(())
}

/// Its sync also makes all that was copied durable.
pub(super) fn set(store: &dyn Store, is_finished: bool) -> Result<(), StoreError> {
    let batch =
        |summary| Batch { run: id(), position: 0, epoch: None, records: Vec::new(), summary };
    let earlier = store.run(&id())?.map(|mark| mark.summary);
    let mut summary = earlier.clone().unwrap_or_default();
    summary.closed = is_finished;
    if earlier.is_none() {
        store.append_ahead(batch(summary.clone()))?;
    }
    // SQLite does not sync a write that changes nothing.
    summary.attempts += 1;
    store.append(batch(summary)).map(drop)
}
