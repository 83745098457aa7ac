//! The `[gateway]` table.

use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::Deserialize;

use super::Seconds;

/// How `leeway serve` listens, forwards and limits.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct GatewayConfig {
    /// The address to listen on.
    pub listen: String,
    /// The provider's base URL, to which every request goes. By default, each API goes to its own
    /// provider.
    pub upstream: Option<String>,
    /// Where OpenAI's APIs go when `upstream` is unset.
    pub openai_upstream: Option<String>,
    /// Where Anthropic's APIs go when `upstream` is unset.
    pub anthropic_upstream: Option<String>,
    /// Where Gemini's API goes when `upstream` is unset.
    pub gemini_upstream: Option<String>,
    /// Where a Codex that is signed in with ChatGPT goes when `upstream` is unset.
    pub chatgpt_upstream: Option<String>,
    /// Whether to hold back each tool call in a reply until it has been checked and recorded. Rules,
    /// limits and approvals need this in the gateway.
    pub guard_calls: bool,
    /// How long a reply is kept open while one of its calls waits for a person, in seconds.
    #[schemars(with = "Seconds")]
    pub approval_wait_secs: f64,
    /// The text that the client gets when Leeway stops an agent, in place of Leeway's own words.
    pub stop_text: Option<String>,
    /// Whether a stop reaches the client as an HTTP error, and not as a reply of the model.
    pub stop_as_error: bool,
    /// The size of a transcript, in tokens, past which old tool output is masked.
    pub max_tokens: Option<NonZeroU64>,
    /// Caps on each run. A run that reaches one is stopped.
    pub budget: Budget,
    /// The largest body of a request to a model, in MiB, before and after decompression.
    pub max_body_mb: NonZeroU32,
    /// The most memory that the bodies of requests to a model may take up together, in MiB.
    pub max_in_flight_mb: NonZeroU32,
    /// How long the upstream or a client may send nothing, in seconds.
    #[schemars(with = "Seconds")]
    pub idle_timeout_secs: f64,
    /// How long open requests get to finish after a signal to stop, in seconds.
    #[schemars(with = "Seconds")]
    pub drain_secs: f64,
}

/// Caps on one run. A run that has reached either is stopped.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Budget {
    /// How many replies the model may give in one run.
    pub turns: Option<NonZeroU64>,
    /// How many tokens the model may read and write in one run.
    pub tokens: Option<NonZeroU64>,
}

impl Default for GatewayConfig {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8000".into(),
            upstream: None,
            openai_upstream: None,
            anthropic_upstream: None,
            gemini_upstream: None,
            chatgpt_upstream: None,
            guard_calls: false,
            // Well within the 300 seconds that Claude Code gives a reply which is not streamed.
            approval_wait_secs: 120.0,
            stop_text: None,
            stop_as_error: false,
            max_tokens: None,
            budget: Budget::default(),
            max_body_mb: const { NonZeroU32::new(64).expect("not zero") },
            max_in_flight_mb: const { NonZeroU32::new(512).expect("not zero") },
            // As long as the providers' own SDKs wait for a reply that is not streamed.
            idle_timeout_secs: 600.0,
            drain_secs: 120.0,
        }
    }
}
