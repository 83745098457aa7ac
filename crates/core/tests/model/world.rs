//! What has really happened, which the core knows nothing of.

use leeway_core::json::Json;

use crate::setting::Operation;

#[derive(Clone, Debug, Default, Hash)]
pub struct World {
    /// Each effect that stands, with its idempotency key.
    pub standing: Vec<(Operation, String)>,
    /// The keys that a person has denied while a try was still under way.
    pub denied: Vec<(Operation, String)>,
    pub gave_a_wrong_result: bool,
}

impl World {
    pub fn has(&self, key: &str) -> bool {
        self.standing.iter().any(|it| it.1 == key)
    }

    pub fn has_no_repeat(&self) -> bool {
        let count =
            |list: &[(Operation, _)], operation| list.iter().filter(|it| it.0 == operation).count();
        self.standing.iter().all(|it| count(&self.standing, it.0) <= 1 + count(&self.denied, it.0))
    }

    pub fn note_result(&mut self, operation: Operation, result: &Json) {
        let is_true = |it: &(_, String)| it.0 == operation && receipt(&it.1) == *result;
        self.gave_a_wrong_result |= !self.standing.iter().any(is_true);
    }
}

pub fn receipt(key: &str) -> Json {
    format!("receipt {key}").as_str().into()
}
