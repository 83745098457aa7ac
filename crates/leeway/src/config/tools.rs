//! The `[tools]` table.

use leeway_core::effects::EffectKind;
use serde::Deserialize;

use super::Seconds;
use crate::Tool;

/// Declares what a tool does, for one whose code does not. What the code declares wins.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolConfig {
    /// See [`Tool::effect`].
    pub effect: Option<EffectKind>,
    /// See [`Tool::key`].
    pub key: Vec<String>,
    /// See [`Tool::volatile`].
    pub volatile: Vec<String>,
    /// See [`Tool::repeatable`].
    pub repeatable: bool,
    /// See [`Tool::timeout`].
    pub timeout_secs: Option<Seconds>,
}

impl ToolConfig {
    pub(crate) fn fill_in(&self, tool: &mut Tool) {
        let declared = &mut tool.declaration;
        declared.effect = declared.effect.or(self.effect);
        declared.repeatable |= self.repeatable;
        for (own, configured) in
            [(&mut declared.key, &self.key), (&mut declared.volatile, &self.volatile)]
        {
            if own.is_empty() {
                own.clone_from(configured);
            }
        }
        tool.timeout = tool.timeout.or(self.timeout_secs.map(|seconds| seconds.0));
    }
}
