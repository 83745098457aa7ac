//! The `[tools]` table.

use leeway_core::effects::EffectKind;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{OneOrMany, Seconds, WayIn};
use crate::{Normalize, Scope, Tool};

/// Declares what a tool does, for one whose code does not. What the code declares wins.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolConfig {
    /// What the tool does to the world.
    pub effect: Option<EffectKind>,
    /// The idempotency key: the arguments that make two calls the same operation, such as an invoice's
    /// number.
    pub key: Vec<String>,
    /// The arguments that may differ between two calls for the same operation.
    pub volatile: Vec<String>,
    /// Among which runs an operation happens once: `run` (the default), `store`, or the name of a
    /// label.
    pub scope: Option<Scope>,
    /// A name that several tools share if they do the same thing, so that it happens once between them.
    pub operation: Option<String>,
    /// The differences to ignore when keys are compared.
    pub normalize: Vec<Normalize>,
    /// For how many seconds after a call its key stops a repeat in other runs. By default, for ever.
    pub keep_key_secs: Option<Seconds>,
    /// The arguments that are never stored.
    pub redact: Vec<String>,
    /// The parts of the result that are never stored.
    pub redact_result: Vec<String>,
    /// Whether the same irreversible call may be made twice on purpose while the run is open.
    pub repeatable: bool,
    /// After how many seconds to give up on a call, whose outcome is then unknown.
    pub timeout_secs: Option<Seconds>,
    /// The argument that holds its shell commands, unless that is `command` or `cmd`.
    pub command: Option<String>,
    /// The ways in that this applies to. By default, it applies to all.
    pub(crate) via: OneOrMany<WayIn>,
}

impl ToolConfig {
    pub(crate) fn redacts(&self) -> bool {
        !(self.redact.is_empty() && self.redact_result.is_empty())
    }

    /// Takes from a later file's table what this one leaves unsaid, but for what would loosen it.
    pub(super) fn complete(&mut self, later: &Self) {
        if self.effect.is_none_or(|kind| kind == EffectKind::ReadOnly) && self.key.is_empty() {
            self.effect = later.effect.filter(|&it| it != EffectKind::ReadOnly).or(self.effect);
            self.key.clone_from(&later.key);
            self.volatile.clone_from(&later.volatile);
            self.normalize.clone_from(&later.normalize);
            self.operation.clone_from(&later.operation);
        }
        if !self.repeatable {
            self.scope = self.scope.take().or(later.scope.clone());
        }
        self.command = self.command.take().or(later.command.clone());
        self.timeout_secs = self.timeout_secs.or(later.timeout_secs);
        add_missing(&mut self.redact, &later.redact);
        add_missing(&mut self.redact_result, &later.redact_result);
        if self.via != later.via {
            self.via = OneOrMany::default();
        }
    }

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
        if declared.normalize.is_empty() {
            declared.normalize.clone_from(&self.normalize);
        }
        declared.scope = declared.scope.take().or(self.scope.clone());
        declared.operation = declared.operation.take().or(self.operation.clone());
        declared.keep_key = declared.keep_key.or(self.keep_key_secs.map(|seconds| seconds.0));
        // What either hides is hidden.
        add_missing(&mut declared.redact, &self.redact);
        add_missing(&mut declared.redact_result, &self.redact_result);
        tool.timeout = tool.timeout.or(self.timeout_secs.map(|seconds| seconds.0));
    }
}

fn add_missing(names: &mut Vec<String>, more: &[String]) {
    for name in more {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
}
