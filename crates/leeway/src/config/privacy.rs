//! The `[privacy]` table.

use schemars::JsonSchema;
use serde::Deserialize;

/// What is kept of what people say.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct PrivacyConfig {
    /// What is stored of a run's goal, which is often a person's first message.
    pub goals: Goals,
    /// The variable that holds the key of redacted values' placeholders, in 32 characters or more.
    /// Unset, a random key is kept in the store.
    pub key_env: Option<String>,
}

/// What is stored of a goal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "StoredGoals")]
#[non_exhaustive]
pub enum Goals {
    /// Its words, without card numbers, IBANs, email addresses and the like.
    #[default]
    Masked,
    /// Nothing. Drift checks hold to it only for as long as the attempt lasts.
    None,
    /// All of it.
    AsGiven,
}
