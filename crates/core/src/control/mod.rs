//! People's orders to agents at work: pause, resume, stop and tell.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An order, as the store's ledger of orders keeps it. SEAM: control
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Order {}

/// An order that has reached a run, as that run's ledger keeps it. SEAM: control
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Heard {}

/// Why a run may make no call. The message is fit to give to the model. SEAM: control
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("a person has paused this agent")]
#[non_exhaustive]
pub struct Halt {}

impl Halt {
    /// `paused` or `stopped`.
    pub fn code(&self) -> &'static str {
        "paused"
    }
}
