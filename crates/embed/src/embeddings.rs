//! One model behind a cache, which fails open.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use leeway_core::loops::Embedder;
use lru::LruCache;

use crate::endpoint::RemoteModel;
use crate::{EmbedError, Settings};

/// How much of a text is embedded. Sentence models read no more than a few hundred tokens.
const TEXT_BYTES: usize = 2_048;
const CACHED_TEXTS: NonZeroUsize = NonZeroUsize::new(2_048).expect("it is not zero");
/// How long a model that has failed is left alone, so that a run does not wait at every step.
const REST: Duration = Duration::from_secs(30);

/// Embeds texts with one model. It blocks, and may be shared between threads.
pub struct Embeddings {
    backend: Backend,
    state: Mutex<Cache>,
}

enum Backend {
    Endpoint(Box<RemoteModel>),
    #[cfg(feature = "local")]
    Local(Box<crate::local::LazyModel>),
}

/// The vectors that are known, and what has gone wrong.
struct Cache {
    vectors: LruCache<String, Vec<f32>>,
    failed_at: Option<Instant>,
    missed: u64,
    failure: Option<String>,
}

impl Embeddings {
    /// Checks the settings. No model is fetched or loaded, and no endpoint is called, until there is
    /// a text.
    pub fn open(settings: &Settings) -> Result<Self, EmbedError> {
        let backend = match &settings.url {
            Some(url) => Backend::Endpoint(RemoteModel::new(url, settings)?.into()),
            #[cfg(feature = "local")]
            None => {
                let name = settings.model.as_deref().unwrap_or(crate::settings::DEFAULT_MODEL);
                Backend::Local(crate::local::LazyModel::new(name).into())
            }
            #[cfg(not(feature = "local"))]
            None => return Err(EmbedError::NoLocalModels),
        };
        let state = Cache {
            vectors: LruCache::new(CACHED_TEXTS),
            failed_at: None,
            missed: 0,
            failure: None,
        };
        Ok(Self { backend, state: Mutex::new(state) })
    }

    /// The vector for the first 2,048 bytes of `text`, or the reason why there is none.
    pub fn vector(&self, text: &str) -> Result<Vec<f32>, EmbedError> {
        Ok(self.vectors(&[text])?.concat())
    }

    fn vectors(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, EmbedError> {
        if let Some(vectors) = self.state().cached(texts) {
            return Ok(vectors);
        }
        let texts: Vec<_> = texts.iter().map(|text| head(text)).collect();
        let vectors: Vec<_> = match &self.backend {
            Backend::Endpoint(endpoint) => endpoint.embed(&texts)?,
            #[cfg(feature = "local")]
            Backend::Local(model) => {
                texts.iter().map(|text| model.embed(text)).collect::<Result<_, _>>()?
            }
        };
        let cache = &mut self.state().vectors;
        for (text, vector) in texts.into_iter().zip(&vectors) {
            cache.put(text.into(), vector.clone());
        }
        Ok(vectors)
    }

    /// How many texts have gone without a vector, where this served as an [`Embedder`], and the
    /// latest reason. Nothing if none has.
    pub fn missed(&self) -> Option<(u64, String)> {
        let state = self.state();
        state.failure.clone().map(|why| (state.missed, why))
    }

    fn state(&self) -> MutexGuard<'_, Cache> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Cache {
    fn cached(&mut self, texts: &[&str]) -> Option<Vec<Vec<f32>>> {
        texts.iter().map(|text| self.vectors.get(head(text)).cloned()).collect()
    }
}

impl Embedder for Embeddings {
    fn embed(&self, text: &str) -> Option<Vec<f32>> {
        self.embed_all(&[text])?.pop()
    }

    fn embed_all(&self, texts: &[&str]) -> Option<Vec<Vec<f32>>> {
        let mut state = self.state();
        if state.failed_at.is_some_and(|at| at.elapsed() < REST) {
            let cached = state.cached(texts);
            state.missed += u64::from(cached.is_none());
            return cached;
        }
        drop(state);
        let rest = |error: &EmbedError| {
            tracing::warn!("{error}; going without embeddings for {} seconds", REST.as_secs());
            let mut state = self.state();
            state.failed_at = Some(Instant::now());
            state.missed += 1;
            state.failure = Some(error.to_string());
        };
        self.vectors(texts).inspect_err(rest).ok()
    }
}

fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(TEXT_BYTES)]
}

impl fmt::Debug for Embeddings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Embeddings").finish_non_exhaustive()
    }
}
