//! Which calls need a person's approval: `interrupt_on`.

mod condition;
mod interrupt;
mod selector;

use std::collections::BTreeMap;

pub use interrupt::Interrupt;
use leeway_core::effects::Declaration;
use schemars::JsonSchema;
pub(crate) use selector::Selector;
use serde::Deserialize;

use crate::Error;

/// The `[interrupt_on]` table. Each key is a tool's name, a pattern with `*` and `?`,
/// `effect:KIND`, or `effect:write` for all that is not read-only.
///
/// The most specific key that matches a tool is the one that counts.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct InterruptOn(pub(crate) BTreeMap<Selector, Interrupt>);

impl InterruptOn {
    /// Sets the rule for the tools that `selector` picks.
    pub fn insert(&mut self, selector: &str, rule: impl Into<Interrupt>) -> Result<(), Error> {
        self.0.insert(selector.to_owned().try_into()?, rule.into());
        Ok(())
    }

    /// The rule that gates `tool`, if any does.
    pub(crate) fn rule(&self, tool: &Declaration) -> Option<&Interrupt> {
        let matching = self.0.iter().filter(|(selector, _)| selector.matches(tool));
        // Of two patterns that are equally specific, the one that asks wins.
        let (_, rule) =
            matching.max_by_key(|(selector, rule)| (selector.specificity(), rule.is_on()))?;
        rule.is_on().then_some(rule)
    }

    /// Whether `tool` is gated, and by its name or a pattern that spells part of it.
    pub(crate) fn names(&self, tool: &Declaration) -> bool {
        self.rule(tool).is_some() && self.0.iter().any(|(it, rule)| rule.is_on() && it.names(tool))
    }
}
