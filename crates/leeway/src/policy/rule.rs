//! One of `[[rules]]`.

use leeway_core::rules::Then;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Approvers;
use super::clause::{self, Clause};
use crate::Error;

/// Denies some calls, or has people approve them.
///
/// ```
/// use leeway::policy::{Approvers, Rule};
///
/// let two_of_finance = Approvers::role("finance").people(2);
/// let large = Rule::ask("large-refunds", "refund", two_of_finance)?.when("args.amount > 5000")?;
/// let builder = leeway::Supervisor::builder().role("finance", ["ann", "bob"]).rule(large);
/// # Ok::<(), leeway::Error>(())
/// ```
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "RuleTable")]
#[schemars(with = "RuleTable", description = "Denies some calls, or has people approve them.")]
pub struct Rule {
    pub(crate) clause: Clause,
    pub(crate) is_enabled: bool,
}

clause::table! {
    RuleTable {
        /// What happens to a call that matches. It is required, unless the rule changes a preset's
        /// rule.
        then: Then,
        /// Set it to false to switch off a preset's rule.
        enabled: Option<bool>,
    }
}

impl Rule {
    /// Denies calls to the tools that `selector` picks, as a key of [`super::InterruptOn`] does.
    pub fn deny(name: impl Into<String>, selector: &str) -> Result<Self, Error> {
        Ok(Self { clause: Clause::new(name.into(), selector)?, is_enabled: true })
    }

    /// Has `approvers` decide on calls to the tools that `selector` picks.
    pub fn ask(
        name: impl Into<String>,
        selector: &str,
        approvers: Approvers,
    ) -> Result<Self, Error> {
        let mut rule = Self::deny(name, selector)?;
        rule.clause.approvers = Some(approvers);
        Ok(rule)
    }

    clause::methods!();
}

impl TryFrom<RuleTable> for Rule {
    type Error = Error;

    fn try_from(table: RuleTable) -> Result<Self, Error> {
        let then = table.then;
        Ok(Self { is_enabled: table.enabled != Some(false), clause: table.into_clause(then)? })
    }
}
