//! What can go wrong. No message holds a key, or more of a URL than its host.

use std::error::Error;

pub(crate) type Cause = Box<dyn Error + Send + Sync>;

/// Why there is no embedding.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EmbedError {
    /// A setting cannot be honoured.
    #[error("the embedding setting `{name}` {problem}")]
    Setting {
        /// The setting.
        name: &'static str,
        /// What is wrong with it.
        problem: String,
    },
    /// A local model was asked for, but this build cannot run one.
    #[error(
        "this build has no local embedding model: set an endpoint's `url`, or install Leeway \
         with the feature `local-embeddings`"
    )]
    NoLocalModels,
    /// The endpoint could not be reached, refused, or answered with no usable vector.
    #[error("no embedding from {host}: {cause}")]
    Endpoint {
        /// The endpoint's host.
        host: String,
        /// What happened.
        cause: Cause,
    },
    /// A local model could not be fetched, loaded or run.
    #[error("cannot use the embedding model {model:?}: {cause}")]
    Model {
        /// Its name or folder.
        model: String,
        /// What happened.
        cause: Cause,
    },
}
