//! Who has claimed an operation, and what follows for the next call that names it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{HoldId, Holds};
use crate::effects::{Effect, EffectId, Journal};
use crate::json::Json;
use crate::ledger::{RunId, Timestamp};

/// An event in the ledger of a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum KeyEvent {
    /// A run is about to make the call.
    #[doc(hidden)]
    Claimed(Claim),
    /// That came to nothing. Its run's ledger says so too, but may be deleted.
    Freed {
        /// The try.
        hold: HoldId,
    },
    /// A person allowed the operation once more.
    Released {
        /// Who.
        by: String,
        /// Their reason.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        why: Option<String>,
    },
}

/// A run's claim to a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[doc(hidden)]
pub struct Claim {
    /// The run.
    pub run: RunId,
    /// When it began, since its id may be used again once it is deleted.
    pub run_started_at: Timestamp,
    /// The lease under which its intent is stored, if it ever is.
    pub epoch: i64,
    /// All that the try holds.
    pub holds: Holds,
    /// What the tool is given to pass on.
    pub idempotency_key: String,
    /// When the key is free again, if the call is done. With none, it never is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

/// A call that was answered with the result of another run's effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Repeat {
    /// The call's tool.
    pub tool: String,
    /// The id that the model gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// The run that had made the call.
    pub run: RunId,
    /// The effect, in that run.
    pub effect: EffectId,
}

/// What a key's events add up to.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Key {}

/// SEAM: lead
#[doc(hidden)]
pub struct Holder<'a>(pub &'a Journal, pub &'a Effect, pub Json);

/// SEAM: lead
#[doc(hidden)]
pub enum Standing {}
