//! Which calls are denied, limited or put to a person: rules, limits and `interrupt_on`.

mod approvers;
mod clause;
mod commands;
mod condition;
mod expression;
mod guards;
mod interrupt;
mod limit;
mod rehearsal;
mod rule;
mod rulebook;
mod selector;
mod trial;

use std::collections::BTreeMap;

pub use approvers::{Approvers, Roles};
pub(crate) use clause::Clause;
#[doc(hidden)]
pub use commands::Reading;
pub(crate) use commands::{CommandConfig, Operation};
pub(crate) use guards::{Assessment, Case, Guards};
pub use interrupt::Interrupt;
use leeway_core::effects::Declaration;
pub use limit::Limit;
#[doc(hidden)]
pub use rehearsal::{PastCall, Rehearsal};
pub use rule::Rule;
use schemars::JsonSchema;
pub(crate) use selector::Selector;
use serde::Deserialize;
pub use trial::{Spend, Trial, TrialVerdict};

use crate::Error;
pub use crate::supervisor::Reloaded;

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
        let mut rule = rule.into();
        rule.is_from_code = true;
        self.0.insert(selector.to_owned().try_into()?, rule);
        Ok(())
    }

    /// Takes the entries of a `new` file in place of those of the `old`. A program's own stay.
    pub(crate) fn exchange(&mut self, old: &Self, new: Self) {
        self.0.retain(|selector, rule| rule.is_from_code || !old.0.contains_key(selector));
        for (selector, rule) in new.0 {
            self.0.entry(selector).or_insert(rule);
        }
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

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/concepts/rules.md")]
struct Manual;
