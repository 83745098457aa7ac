//! What one try of a call has taken of keys and limits.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::RunId;

/// Names one try of a call in every ledger that it writes to. It is random.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(with = "String")]
pub struct HoldId(#[serde(with = "hex")] pub [u8; 12]);

/// The keys that a try has claimed, and the limits in which it has reserved.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[doc(hidden)]
pub struct Holds {
    /// What those ledgers know it by.
    pub id: HoldId,
    /// The ledgers of its keys.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<RunId>,
    /// The ledgers of its limits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<RunId>,
    /// Whether it took its keys over from a try that may have worked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_doubt: bool,
}
