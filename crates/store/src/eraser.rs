//! Removing a run's content for good.

use crate::{Appended, Batch, StoreError};

/// Takes content out of a store, and out of the room that it took up. `leeway erase` needs it.
pub trait Eraser {
    /// Puts the records of `batch` in place of all that its run has, durably and on the conditions
    /// of [`Log::append`](crate::Log::append). The run's notices and snapshot go with them.
    ///
    /// No snapshot may be kept afterwards for a run whose summary says that it is erased.
    fn replace(&self, batch: Batch) -> Result<Appended, StoreError>;

    /// Overwrites what is left of all that was ever replaced or deleted, as far as the store can.
    /// It may take as long as reading the whole store.
    fn purge(&self) -> Result<(), StoreError>;
}
