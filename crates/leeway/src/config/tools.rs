//! The `[tools]` table.

use leeway_core::effects::EffectKind;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{OneOrMany, Seconds, WayIn};
use crate::Tool;

/// Declares what a tool does, for one whose code does not. What the code declares wins.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolConfig {
    /// What it does to the world.
    pub effect: Option<EffectKind>,
    /// The arguments that name the operation, such as an invoice's number.
    pub key: Vec<String>,
    /// The arguments that may differ between two calls for the same operation.
    pub volatile: Vec<String>,
    /// Whether an irreversible call may be made twice in one attempt, on purpose.
    pub repeatable: bool,
    /// When to give up on a call, whose outcome is then unknown.
    pub timeout_secs: Option<Seconds>,
    /// The ways in that this is for. Unset, it is for all.
    pub(crate) via: OneOrMany<WayIn>,
}

impl ToolConfig {
    pub(crate) fn fill_in(&self, tool: &mut Tool) {
        let declared = &mut tool.declaration;
        declared.effect = declared.effect.or(self.effect);
        declared.repeatable |= self.repeatable;
        if declared.key.is_empty() {
            declared.key.clone_from(&self.key);
        }
        if declared.volatile.is_empty() {
            declared.volatile.clone_from(&self.volatile);
        }
        tool.timeout = tool.timeout.or(self.timeout_secs.map(|seconds| seconds.0));
    }
}
