//! The `[drift]` and `[embeddings]` settings, put to work.

use std::sync::Arc;

use leeway_core::drift::{Course, Instrument};
use leeway_core::loops::{Detector, Embedder};
use leeway_embed::Embeddings;

use crate::Error;
use crate::config::Config;

/// What judges drift and loops under one configuration. Both share its one embedding model.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Setup {
    instrument: Instrument,
    detector: Detector,
    embeddings: Option<Arc<Embeddings>>,
}

impl Setup {
    /// Checks the settings. `embedder` takes the place of `[embeddings]`. No model is loaded yet.
    pub fn new(config: &Config, embedder: Option<Arc<dyn Embedder>>) -> Result<Self, Error> {
        let settings = config.embeddings.as_ref().filter(|_| embedder.is_none());
        if let Some(why) = settings.and(config.distrusts("embeddings")) {
            return Err(Error::Invalid(format!("`embeddings` cannot be used, since {why}")));
        }
        let embeddings = settings.map(Embeddings::open).transpose()?.map(Arc::new);
        let mut instrument = Instrument::new(config.drift)?;
        let mut detector = config.detector();
        match embedder.or_else(|| Some(embeddings.clone()?)) {
            Some(embedder) => {
                instrument = instrument.with_embedder(Arc::clone(&embedder));
                detector = detector.with_embedder(embedder);
            }
            None if config.drift.unspelled => {
                return Err(Error::Invalid(
                    "`drift.unspelled` needs an `[embeddings]` table".into(),
                ));
            }
            None => {}
        }
        if let Some(course) = Course::new(&instrument) {
            detector = detector.with_course(course);
        }
        Ok(Self { instrument, detector, embeddings })
    }

    /// Loads a local model now, fetching it if need be, or tries the endpoint. Otherwise that
    /// happens on first use, where a failure is only a warning.
    pub fn warm_up(&self) -> Result<(), Error> {
        if let Some(model) = &self.embeddings {
            model.vector("ready")?;
        }
        Ok(())
    }

    /// How many texts have gone without an embedding since it was made, and why, if any have.
    pub fn missed_embeddings(&self) -> Option<(u64, String)> {
        self.embeddings.as_ref()?.missed()
    }

    /// What compares goals.
    pub fn instrument(&self) -> &Instrument {
        &self.instrument
    }

    /// A detector that has seen nothing, for each run to copy.
    pub fn detector(&self) -> &Detector {
        &self.detector
    }
}
