//! What lets any gateway go on with a conversation whose request does not tell all.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{RunId, Timestamp};

/// Where a reply that the provider holds, or a call, belongs. It has nothing that anybody said.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    /// The run that has its conversation's journal.
    pub run: RunId,
    /// When its conversation opened. The run may have had others before.
    pub began: Timestamp,
    /// How often a person has given new instructions in it.
    #[serde(default)]
    pub instructions: u64,
    /// The ids by which the latest of those is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instruction: Vec<String>,
    /// Whether the run's ledger has an [`Owed`] for it.
    #[serde(default)]
    pub is_owed: bool,
}

/// What a provider must be given when a client goes on from a reply that the gateway changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Owed {
    /// The id of the reply, or of its conversation, as the client has it.
    pub name: String,
    /// The id of the provider's own latest reply.
    pub parent: Option<String>,
    /// The results of the calls that were withheld, in the provider's format.
    pub items: String,
    /// What the model is to be told of the calls that were edited.
    pub note: String,
}

/// A message in a chat that shows a review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Post {
    /// The chat's id for its channel.
    pub channel: String,
    /// The chat's id for it.
    pub message: String,
    /// Of what it shows.
    pub fingerprint: crate::ledger::Fingerprint,
}
