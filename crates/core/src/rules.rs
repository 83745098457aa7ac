//! What rules and limits make of a call.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reviews::Ask;
use crate::shared::{Amount, LimitTerms};

/// All that the rules and limits say about one call.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Findings {
    /// The rule that denies it, if any does.
    pub denial: Option<RuleMatch>,
    /// Each must be met before it runs.
    pub asks: Vec<Ask>,
    /// The rules that would have denied it or asked, and are only observed.
    pub observed: Vec<RuleMatch>,
    /// What it would spend of each limit.
    pub charges: Vec<Charge>,
}

/// What a rule does to a call that it matches, or a limit to one that would pass it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Then {
    /// A person must approve it.
    Ask,
    /// It does not run.
    Deny,
}

/// A rule or a limit that bore on a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RuleMatch {
    /// The name of the rule or the limit.
    pub rule: String,
    /// The call's tool.
    pub tool: String,
    /// What it does.
    pub then: Then,
    /// Why, in words for the model. It quotes no redacted argument.
    pub why: String,
    /// Whether it was only recorded, and the call went on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub observed: bool,
}

impl RuleMatch {
    /// A match that is acted on.
    #[doc(hidden)]
    pub fn new(rule: &str, tool: &str, then: Then, why: String) -> Self {
        Self { rule: rule.to_owned(), tool: tool.to_owned(), then, why, observed: false }
    }
}

/// What a call would spend of one limit.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Charge {
    /// The limit's name.
    pub limit: String,
    /// Whose total it adds to, in one spelling. It is empty for the store's one total.
    pub per: String,
    /// One, where calls are counted.
    pub amount: Amount,
    /// The most that the total may come to.
    pub max: Amount,
    /// How long an amount counts. With none, it always does.
    pub window: Option<Duration>,
    /// Who must approve a call that would pass the limit. With none, such a call is denied.
    pub ask: Option<Ask>,
    /// The user's own words for the model.
    pub why: Option<String>,
    /// Whether passing the limit is only recorded.
    pub observe_only: bool,
}

impl Charge {
    /// What its limit allows.
    pub fn terms(&self) -> LimitTerms {
        LimitTerms {
            limit: self.limit.clone(),
            max: self.max.clone(),
            window_millis: self.window.map(|it| it.as_millis().try_into().unwrap_or(u64::MAX)),
            observed: self.observe_only,
        }
    }

    /// What follows for a call to `tool`, if `used` is spent already. Nothing if it fits.
    pub fn excess(&self, tool: &str, used: &Amount) -> Option<RuleMatch> {
        if used.plus(&self.amount) <= self.max {
            return None;
        }
        let Self { max, amount, .. } = self;
        let window = self.window.map(|it| format!(" in {} seconds", it.as_secs_f64()));
        let own_words = self.why.as_ref().map(|why| format!(". {why}"));
        let why = format!(
            "the limit is {max}{}, {used} is used, and this call needs {amount}{}",
            window.unwrap_or_default(),
            own_words.unwrap_or_default()
        );
        let then = if self.ask.is_some() { Then::Ask } else { Then::Deny };
        Some(RuleMatch {
            observed: self.observe_only,
            ..RuleMatch::new(&self.limit, tool, then, why)
        })
    }
}
