//! The `[privacy]` table.

use schemars::JsonSchema;
use serde::Deserialize;

/// What is kept of what people say. SEAM: privacy
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct PrivacyConfig {}
