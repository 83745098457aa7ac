//! Who must approve a call.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::{DecisionType, Gate};
use crate::ledger::Timestamp;
use crate::unseen::is_unseen;

/// One demand for approval, by a rule, a limit or `interrupt_on`.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct Ask {
    /// The name of the rule or the limit. `interrupt_on` has none.
    pub rule: Option<String>,
    /// Whether it is a limit, which the call would pass.
    pub is_limit: bool,
    /// What the person is told, how they may answer, and for how long.
    pub gate: Gate,
    /// Whose word counts. With none, anybody's does.
    pub role: Option<Role>,
    /// How many different people must approve.
    pub people: u32,
    /// What happens if they do not in time.
    pub on_expiry: OnExpiry,
}

/// A group of people, by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Role {
    /// Its name.
    pub name: String,
    /// Its people.
    pub members: Vec<String>,
}

/// What becomes of a request that is not answered in time.
#[derive(Clone, Debug, Default, PartialEq)]
#[doc(hidden)]
pub enum OnExpiry {
    /// It lapses, and is made anew if the call is.
    #[default]
    Lapse,
    /// The call is refused.
    Reject,
    /// This role is asked, for as long again.
    Escalate(Role),
}

impl From<Gate> for Ask {
    fn from(gate: Gate) -> Self {
        Self {
            rule: None,
            is_limit: false,
            gate,
            role: None,
            people: 1,
            on_expiry: OnExpiry::Lapse,
        }
    }
}

impl Ask {
    /// Whether it matters who approves, or how many do.
    pub(crate) fn needs_authority(&self) -> bool {
        self.role.is_some() || self.people > 1
    }

    /// Those of a call's `asks` that hold for an edit of it too, whatever the rules say of that.
    /// Otherwise one person could turn a call that takes two into one of their own choosing.
    pub fn outlasting_an_edit(asks: &[Self]) -> impl Iterator<Item = Self> {
        asks.iter().filter(|it| it.needs_authority() && !it.is_limit).map(|ask| {
            // The description is of the arguments as they were.
            Self { gate: Gate { description: None, ..ask.gate.clone() }, ..ask.clone() }
        })
    }

    /// What it demands of a review that is opened at `opened_at`.
    pub(crate) fn requirement(&self, opened_at: Timestamp) -> Requirement {
        let escalation = match (&self.on_expiry, self.gate.expires_after) {
            (OnExpiry::Escalate(role), Some(period)) => {
                Some(RoleEscalation { to: role.clone(), at: opened_at.after(period) })
            }
            _ => None,
        };
        Requirement {
            rule: self.rule.clone(),
            is_limit: self.is_limit,
            role: self.role.clone(),
            people: self.people,
            escalation,
        }
    }
}

/// What one rule or limit demands of a review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Requirement {
    /// The name of the rule or the limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// Whether it is a limit, which the call would pass.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_limit: bool,
    /// Whose word counts. With none, anybody's does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// How many different people must approve.
    pub people: u32,
    /// Who else may approve, if it is not met in time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escalation: Option<RoleEscalation>,
}

/// A second role, whose word counts as well from some time on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RoleEscalation {
    /// The role.
    pub to: Role,
    /// From when.
    pub at: Timestamp,
}

impl Requirement {
    pub(crate) fn needs_authority(&self) -> bool {
        self.role.is_some() || self.people > 1
    }

    /// An ask for the same people, whatever the call. `opened_at` is when its review was opened.
    pub(crate) fn as_ask(&self, opened_at: Timestamp) -> Ask {
        let escalation = self.escalation.as_ref();
        let period =
            |it: &RoleEscalation| Duration::from_millis(it.at.0.saturating_sub(opened_at.0));
        let gate = Gate {
            allowed_decisions: DecisionType::ALL.into(),
            description: None,
            expires_after: escalation.map(period),
        };
        Ask {
            rule: self.rule.clone(),
            role: self.role.clone(),
            people: self.people,
            on_expiry: escalation.map_or(OnExpiry::Lapse, |it| OnExpiry::Escalate(it.to.clone())),
            ..gate.into()
        }
    }

    /// Whether it says nothing that a request for approval does not say by itself.
    pub(crate) fn is_plain(&self) -> bool {
        self.rule.is_none() && self.escalation.is_none() && !self.needs_authority()
    }
}

/// It names no member, since a model may read it.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = if self.people == 1 { "person" } else { "people" };
        write!(f, "{} {noun}", self.people)?;
        self.role.iter().try_for_each(|role| write!(f, " in `{}`", role.name))
    }
}

impl Role {
    pub(super) fn has(&self, person: &Person) -> bool {
        self.members.iter().any(|member| Person::named(member) == *person)
    }

    /// How many different people it has.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        let people = self.members.iter().map(|member| Person::named(member));
        people.filter(|it| !it.is_nobody()).collect::<HashSet<_>>().len()
    }
}

/// A name, without the differences that would let one person pass for two.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Person(String);

impl Person {
    pub(super) fn named(name: &str) -> Self {
        let shows = |it: &char| it.is_whitespace() || !is_unseen(*it);
        let letters = name.nfkc().flat_map(char::to_lowercase).filter(shows);
        let name: String = letters.collect();
        Self(name.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    pub(super) fn is_nobody(&self) -> bool {
        self.0.is_empty()
    }
}
