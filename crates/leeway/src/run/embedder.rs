//! Keeps the user's embedder from running while a run is locked.
//!
//! The loop checks ask for a vector in the middle of a step. So the step is tried on a copy of them,
//! and if a vector is missing, it is fetched with the run unlocked and the step is tried again.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use leeway_core::loops::Embedder;

use crate::host::lock;

/// What the embedder gave for each text.
pub(super) type Vectors = HashMap<String, Option<Vec<f32>>>;

/// Stands in for the user's embedder in one run. Outside a trial it only passes texts on.
pub(super) struct DeferredEmbedder {
    embedder: Arc<dyn Embedder>,
    trial: Mutex<Option<Trial>>,
}

#[derive(Default)]
struct Trial {
    vectors: Vectors,
    /// The first text that had no vector. What was asked after that may not be needed.
    missing: Option<String>,
}

impl DeferredEmbedder {
    pub(super) fn new(embedder: Arc<dyn Embedder>) -> Self {
        Self { embedder, trial: Mutex::new(None) }
    }

    /// Does `step` with only these vectors. The error is a text that it needs as well.
    pub(super) fn try_with<T>(
        &self,
        vectors: &Vectors,
        step: impl FnOnce() -> T,
    ) -> Result<T, String> {
        *lock(&self.trial) = Some(Trial { vectors: vectors.clone(), missing: None });
        let result = step();
        lock(&self.trial).take().unwrap_or_default().missing.map_or(Ok(result), Err)
    }

    /// Detection fails open, so a panic must not cost a caller the result of a write.
    pub(super) fn fetch(&self, text: &str) -> Option<Vec<f32>> {
        catch_unwind(AssertUnwindSafe(|| self.embedder.embed(text))).ok().flatten()
    }
}

impl Embedder for DeferredEmbedder {
    fn embed(&self, text: &str) -> Option<Vec<f32>> {
        if !self.is_at_hand(text) {
            return None;
        }
        let fetched = lock(&self.trial).as_ref().map(|trial| trial.vectors[text].clone());
        fetched.unwrap_or_else(|| self.fetch(text))
    }

    fn is_at_hand(&self, text: &str) -> bool {
        let Some(trial) = &mut *lock(&self.trial) else { return true };
        let is_fetched = trial.vectors.contains_key(text);
        if !is_fetched {
            trial.missing.get_or_insert_with(|| text.into());
        }
        is_fetched
    }
}
