//! The `[approvals]` table.

use leeway_core::reviews::Channel;
use schemars::JsonSchema;
use serde::Deserialize;

/// Which answers count as an approval.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ApprovalsConfig {
    /// The channels on the agent's side through which a person may reject a call, but not approve it.
    pub refuse_channels: Vec<Channel>,
}
