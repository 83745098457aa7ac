//! The `[approvals]` table.

use leeway_core::reviews::Channel;
use schemars::JsonSchema;
use serde::Deserialize;

/// Whose word counts as an approval.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ApprovalsConfig {
    /// The channels on the agent's side through which no answer but a rejection is taken.
    pub refuse_channels: Vec<Channel>,
}
