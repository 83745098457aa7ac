//! Where embeddings come from. This is also the `[embeddings]` table of `leeway.toml`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The local model that is used when none is named.
#[cfg(feature = "local")]
pub(crate) const DEFAULT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

pub(crate) const LONGEST_TIMEOUT_SECS: u64 = 3_600;

/// Which model to use, and where it runs.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "EmbeddingSettings")]
#[non_exhaustive]
pub struct Settings {
    /// With a `url`, the endpoint's name for the model. Without one, a folder or a name on the
    /// Hugging Face hub, by default `sentence-transformers/all-MiniLM-L6-v2`.
    pub model: Option<String>,
    /// The endpoint's base URL, as its own clients take it: up to `/v1` for the OpenAI API, and
    /// the server's root for Ollama.
    pub url: Option<String>,
    /// Which API the endpoint speaks.
    pub api: Api,
    /// The environment variable that holds the endpoint's key. No key is sent unless it is named.
    pub key_env: Option<String>,
    /// How long to wait for the endpoint's answer, in seconds.
    #[schemars(range(min = 1, max = LONGEST_TIMEOUT_SECS))]
    pub timeout_secs: u64,
}

/// An endpoint's API.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "EmbeddingApi")]
#[non_exhaustive]
pub enum Api {
    /// `POST {url}/embeddings`.
    #[default]
    OpenAi,
    /// `POST {url}/api/embed`.
    Ollama,
}

impl Default for Settings {
    fn default() -> Self {
        Self { model: None, url: None, api: Api::OpenAi, key_env: None, timeout_secs: 10 }
    }
}

impl Settings {
    /// A model that runs in this process, by folder or by name.
    pub fn local(model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..Self::default() }
    }

    /// A model behind an endpoint.
    pub fn endpoint(api: Api, url: impl Into<String>, model: impl Into<String>) -> Self {
        Self { api, url: Some(url.into()), ..Self::local(model) }
    }
}

/// Leaves the URL out, since it may hold a credential.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut settings = f.debug_struct("Settings");
        settings.field("model", &self.model).field("api", &self.api).finish_non_exhaustive()
    }
}
