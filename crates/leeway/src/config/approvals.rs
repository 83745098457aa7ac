//! The `[approvals]` table.

use schemars::JsonSchema;
use serde::Deserialize;

/// Whose word counts as an approval. SEAM: approvals
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ApprovalsConfig {}
