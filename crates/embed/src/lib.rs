//! Embeddings for Leeway, from an OpenAI-compatible or Ollama endpoint, or from a model that runs
//! in this process (the `local` feature).
//!
//! [`Embeddings`] is the [`Embedder`](leeway_core::loops::Embedder) that drift and repeated
//! thoughts share. Detection fails open, so an endpoint that fails gives no vector and a warning,
//! and is left alone for a while.

mod embeddings;
mod endpoint;
mod error;
#[cfg(feature = "local")]
mod local;
mod settings;

pub use embeddings::Embeddings;
pub use error::EmbedError;
pub use settings::{Api, Settings};
