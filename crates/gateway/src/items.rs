//! The items of replies, for requests that send a reference in an item's place.

use std::sync::Arc;

use leeway_formats::{Dialect, StoredItem};

use crate::bounded::Bounded;
use crate::headers::Tenant;

const CAPACITY: usize = 64 << 20;
/// What an entry costs beside its item and its id.
const ENTRY_BYTES: usize = 128;

pub(crate) struct StoredItems {
    known: Bounded<(Tenant, String), Arc<StoredItem>>,
}

impl Default for StoredItems {
    fn default() -> Self {
        Self { known: Bounded::new(CAPACITY) }
    }
}

impl StoredItems {
    pub fn get(&self, tenant: Tenant, id: &str) -> Option<Arc<StoredItem>> {
        self.known.lock().get(&(tenant, id.into())).cloned()
    }

    /// `output` is a JSON list of items.
    pub fn keep(&self, dialect: &'static Dialect, tenant: Tenant, output: &str, was_cut: bool) {
        for (id, item) in StoredItem::all(dialect, output, was_cut) {
            let weight = ENTRY_BYTES + id.len() + item.weight();
            self.known.lock().insert((tenant, id), Arc::new(item), weight);
        }
    }
}
