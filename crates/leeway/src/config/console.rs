//! The `[console]` table.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::ledger::Digest;
use crate::loops::Level;

/// Who may use the console, what is recorded for it, and whom it tells.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ConsoleConfig {
    /// The address to listen on, or `off`. By default, `127.0.0.1:8001`.
    pub listen: Option<String>,
    /// The URL at which people reach the console, if that is through a proxy or by a host name.
    pub url: Option<String>,
    /// What the gateway keeps of its traffic.
    pub record: Recording,
    /// How many days after its last event a run is deleted, unless it is in use or needs a person. By default,
    /// runs are kept for ever.
    pub retention_days: Option<NonZeroU32>,
    /// Who may sign in with a token, by the name under which their decisions are recorded.
    pub tokens: BTreeMap<String, TokenConfig>,
    /// A proxy that signs people in, so that they need no tokens.
    pub proxy: Option<ProxyConfig>,
    /// A Slack app through which people approve and reject calls.
    pub slack: Option<SlackConfig>,
    /// Webhooks that are told of alarms and reviews. Each has a name of your choice, which logs and
    /// metrics show.
    pub webhooks: BTreeMap<String, WebhookConfig>,
    /// The base URL of an OpenTelemetry collector's OTLP/HTTP receiver.
    pub otlp_endpoint: Option<String>,
}

/// What the gateway keeps of its traffic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Recording {
    /// Nothing.
    Off,
    /// Tool names, fingerprints, usage, and excerpts of the calls that raise alarms.
    #[default]
    Brief,
    /// Every call's arguments and result as well.
    Content,
}

/// One person's or program's token.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TokenConfig {
    /// What `leeway console token` printed. The token cannot be found from it.
    #[serde(deserialize_with = "digest")]
    #[schemars(with = "String", pattern("^[0-9a-fA-F]{64}$"))]
    pub digest: Digest,
    /// Whether the token may only read, and not decide.
    #[serde(default)]
    pub read_only: bool,
}

/// A proxy that signs people in, and says in a header who they are.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ProxyConfig {
    /// The header that names the person, such as `x-forwarded-email`.
    pub header: String,
    /// The environment variable that holds the secret which the proxy sends in the header
    /// `leeway-proxy-secret`.
    pub secret_env: String,
    /// Maps each value of the header to the name under which that person decides. Anybody else may only
    /// read. By default, everybody decides, under the header's value.
    pub people: Option<BTreeMap<String, String>>,
}

/// A Slack app that posts reviews in a channel. Its secrets stay in the environment.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SlackConfig {
    /// The id of the channel, such as `C0123456789`.
    pub channel: String,
    /// The environment variable that holds the app's bot token.
    pub token_env: String,
    /// The environment variable that holds the app's signing secret.
    pub signing_secret_env: String,
    /// Maps each Slack member id to the name under which that person decides. Nobody else can decide in
    /// Slack.
    pub people: BTreeMap<String, String>,
    /// The base URL of Slack's Web API. By default, `https://slack.com/api`.
    pub api_url: Option<String>,
}

/// One receiver of alarms and reviews. Its secrets stay in the environment.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct WebhookConfig {
    /// The environment variable that holds the webhook's URL.
    pub url_env: String,
    /// The environment variable that holds the key with which messages are signed.
    pub secret_env: Option<String>,
    /// The shape of the messages.
    #[serde(default)]
    pub format: WebhookFormat,
    /// The lowest level of alarm that it is told of.
    #[serde(default = "lowest")]
    pub level: Level,
    /// Whether it is told of alarms.
    #[serde(default = "yes")]
    pub alarms: bool,
    /// Whether it is told of reviews as they open, and as they escalate.
    #[serde(default = "yes")]
    pub reviews: bool,
    /// Whether it is told of reviews as they are decided or expire.
    #[serde(default)]
    pub decisions: bool,
}

/// The shape of a webhook's messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WebhookFormat {
    /// JSON, signed as Standard Webhooks lays down.
    #[default]
    Json,
    /// A message for Slack's incoming webhooks.
    Slack,
}

/// The decoder's own error quotes a character, and people do paste the token itself here.
fn digest<'de, D: Deserializer<'de>>(text: D) -> Result<Digest, D::Error> {
    Digest::deserialize(text)
        .map_err(|_| Error::custom("must be the 64 hex digits that `leeway console token` printed"))
}

fn lowest() -> Level {
    Level::Nudge
}

fn yes() -> bool {
    true
}
