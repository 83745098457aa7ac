//! The redacted values that one attempt has seen, for its hooks.

use leeway_core::json::Json;
use leeway_core::privacy::Values;
use lru::LruCache;

/// How much is remembered. A hook that needs a value which was forgotten is not run.
const MAX_BYTES: usize = 16 << 20;

/// Values by their placeholders, in this process alone.
#[derive(Default)]
pub(crate) struct Memory {
    /// Made when it is first needed, since most runs redact nothing.
    values: Option<LruCache<String, Json>>,
    bytes: usize,
}

impl Memory {
    pub(super) fn keep(&mut self, values: &Values) {
        let kept = self.values.get_or_insert_with(LruCache::unbounded);
        for (placeholder, value) in values.iter() {
            self.bytes += weight(value);
            self.bytes -= kept.put(placeholder.clone(), value.clone()).as_ref().map_or(0, weight);
        }
        while self.bytes > MAX_BYTES
            && let Some((_, oldest)) = kept.pop_lru()
        {
            self.bytes -= weight(&oldest);
        }
    }

    /// Adds to `values` those that it has of the placeholders in `json`.
    pub(super) fn complete(&mut self, values: &mut Values, json: &Json) {
        values.complete(json.text(), |placeholder| self.values.as_mut()?.get(placeholder).cloned());
    }
}

fn weight(value: &Json) -> usize {
    128 + value.text().len()
}
