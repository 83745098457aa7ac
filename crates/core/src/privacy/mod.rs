//! Keeping what is personal out of ledgers, and taking it out again.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What is left of a run whose content was erased. SEAM: privacy
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Erasure {}
