//! What the rules and limits would do with a call that is not made.

use std::fmt;

use leeway_core::rules::{Charge, RuleMatch, Then};
use leeway_core::shared::Amount;
use schemars::JsonSchema;
use serde::Serialize;

use super::Assessment;

/// What the rules, the limits and `interrupt_on` would do with a call.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Trial {
    /// What would follow. A match that is only observed has no part in it.
    pub verdict: TrialVerdict,
    /// Each rule that matches, and each limit that the call would pass. An entry of `interrupt_on`
    /// has that for its name.
    pub matches: Vec<RuleMatch>,
    /// What the call would spend of each limit that applies to it.
    pub spends: Vec<Spend>,
}

/// What would follow for a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TrialVerdict {
    /// It would run.
    Allow,
    /// It would wait for approval.
    Ask,
    /// It would not run.
    Deny,
}

/// What a call would spend of one limit. Its numbers are exact, in decimal digits.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Spend {
    /// The limit's name.
    pub limit: String,
    /// Whose total it adds to, unless the limit has only one.
    pub per: Option<String>,
    /// How much. Where calls are counted, it is 1.
    pub amount: String,
    /// The most that the total may come to.
    pub max: String,
    /// Whether passing the limit is only recorded.
    #[doc(hidden)]
    #[serde(skip)]
    pub observed: bool,
}

impl Trial {
    /// `used` says how much of a limit is spent already.
    pub(crate) fn of(
        tool: &str,
        assessment: &Assessment,
        mut used: impl FnMut(&Charge) -> Amount,
    ) -> Self {
        let Assessment { matches, charges, .. } = assessment;
        let excesses = charges.iter().filter_map(|charge| charge.excess(tool, &used(charge)));
        let matches = Vec::from_iter(matches.iter().cloned().chain(excesses));
        let enforces = |then| matches.iter().any(|it| it.then == then && !it.observed);
        let verdict = if enforces(Then::Deny) {
            TrialVerdict::Deny
        } else if enforces(Then::Ask) {
            TrialVerdict::Ask
        } else {
            TrialVerdict::Allow
        };
        Self { verdict, matches, spends: charges.iter().map(Spend::of).collect() }
    }
}

impl Spend {
    fn of(charge: &Charge) -> Self {
        Self {
            limit: charge.limit.clone(),
            per: Some(charge.per.clone()).filter(|it| !it.is_empty()),
            amount: charge.amount.to_string(),
            max: charge.max.to_string(),
            observed: charge.observe_only,
        }
    }
}

impl fmt::Display for TrialVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
