//! The `[privacy]` table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What is stored of goals, calls, results and credentials.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct PrivacyConfig {
    /// What is stored of a run's goal, which is often a person's first message.
    pub goals: Goals,
    /// What is stored of calls and their results.
    pub content: Content,
    /// What is stored of keys, tokens and passwords in calls. By default, hooks and the gateway mask
    /// them everywhere, and the SDKs and the MCP proxy mask them in read-only calls and errors.
    pub credentials: Option<StoredCredentials>,
    /// The environment variable that holds the key, of 32 characters or more, from which the
    /// placeholders of redacted values are made. By default, a random key is kept in the store.
    pub key_env: Option<String>,
}

/// What is stored of calls and their results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "StoredContent")]
#[non_exhaustive]
pub enum Content {
    /// All that is not redacted.
    #[default]
    Kept,
    /// A placeholder for each argument, result and error, and no goal.
    None,
}

/// What is stored of the credentials in a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StoredCredentials {
    /// A placeholder, in every call. A result that is replayed has it too.
    Masked,
    /// Their values.
    AsGiven,
}

impl PrivacyConfig {
    pub(crate) fn stores_goals(&self) -> bool {
        self.goals != Goals::None && self.content != Content::None
    }
}

/// What is stored of a goal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "StoredGoals")]
#[non_exhaustive]
pub enum Goals {
    /// Its words, without card numbers, IBANs, email addresses and the like.
    #[default]
    Masked,
    /// Nothing. Drift checks know the goal only until the run is closed.
    None,
    /// All of it.
    AsGiven,
}
