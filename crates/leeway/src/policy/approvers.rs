//! Who must approve a call, and on what terms.

use std::collections::BTreeMap;
use std::time::Duration;

use leeway_core::reviews::{Ask, DecisionType, Gate, OnExpiry, Role};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::nearest;

/// The names of the people in each role, as in `finance = ["ann", "bob"]`. A rule or a limit can ask a
/// role for approval.
pub type Roles = BTreeMap<String, Vec<String>>;

/// Who must approve a call that a [`Rule`](super::Rule) or a [`Limit`](super::Limit) asks about.
///
/// The terms are checked when the supervisor is built.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Approvers {
    pub(super) role: Option<String>,
    pub(super) people: Option<u32>,
    pub(super) allowed_decisions: Option<Vec<DecisionType>>,
    pub(super) expires_after: Option<Duration>,
    pub(super) on_expiry: Option<Expiry>,
    pub(super) escalate_to: Option<String>,
}

/// What becomes of a request that is not answered in time.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub(super) enum Expiry {
    /// The call is refused.
    Reject,
    /// The role in `escalate_to` is asked.
    Escalate,
}

impl Approvers {
    /// Any one person may decide, in any way and at any time.
    pub fn anybody() -> Self {
        Self::default()
    }

    /// Only the people of this role may decide.
    pub fn role(name: impl Into<String>) -> Self {
        Self { role: Some(name.into()), ..Self::default() }
    }

    /// This many different people must approve.
    #[must_use]
    pub fn people(self, count: u32) -> Self {
        Self { people: Some(count), ..self }
    }

    /// Allows only these decisions.
    #[must_use]
    pub fn allowed_decisions(self, allowed: impl IntoIterator<Item = DecisionType>) -> Self {
        Self { allowed_decisions: Some(allowed.into_iter().collect()), ..self }
    }

    /// Lets a request, and an approval of it, lapse this long after the request was made.
    #[must_use]
    pub fn expires_after(self, duration: Duration) -> Self {
        Self { expires_after: Some(duration), ..self }
    }

    /// Refuses the call if its request expires.
    #[must_use]
    pub fn reject_on_expiry(self) -> Self {
        Self { on_expiry: Some(Expiry::Reject), escalate_to: None, ..self }
    }

    /// Lets the people of this role decide as well, if the request expires.
    #[must_use]
    pub fn escalate_to(self, role: impl Into<String>) -> Self {
        Self { on_expiry: Some(Expiry::Escalate), escalate_to: Some(role.into()), ..self }
    }

    pub(super) fn allowed(&self) -> &[DecisionType] {
        self.allowed_decisions.as_deref().unwrap_or(&DecisionType::ALL)
    }

    /// Checks that the terms agree with each other.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let escalates = self.on_expiry == Some(Expiry::Escalate);
        if self.allowed().is_empty() {
            Err("`allowed_decisions` is empty, so nobody could answer")
        } else if self.people == Some(0) {
            Err("`people` must be 1 or more")
        } else if self.people > Some(1) && !self.allowed().contains(&DecisionType::Approve) {
            Err("several `people` can agree only if `allowed_decisions` has `approve`")
        } else if self.on_expiry.is_some() && self.expires_after.is_none() {
            Err("`on_expiry` needs `expires_secs`")
        } else if escalates != self.escalate_to.is_some() {
            Err("`on_expiry = \"escalate\"` and `escalate_to` need each other")
        } else {
            Ok(())
        }
    }

    /// Checks that each role exists, and has enough people.
    pub(super) fn check_roles(&self, roles: &Roles) -> Result<(), String> {
        let first = self.role.iter().map(|name| (name, self.people.unwrap_or(1) as usize));
        // The first role's people still count once a request is escalated.
        for (name, needed) in first.chain(self.escalate_to.iter().map(|name| (name, 1))) {
            let Some(members) = roles.get(name) else {
                let hint = nearest(name, roles.keys().map(String::as_str));
                let hint = hint.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
                return Err(format!("there is no role `{name}` in `roles`{hint}"));
            };
            let size = Role { name: name.clone(), members: members.clone() }.size();
            if size < needed {
                return Err(format!(
                    "it needs {needed} of the role `{name}`, which has only {size}"
                ));
            }
        }
        Ok(())
    }

    /// The demand that the rule called `rule` makes.
    pub(super) fn ask(&self, rule: &str, description: Option<String>, roles: &Roles) -> Ask {
        let role = |name: &String| Role {
            name: name.clone(),
            members: roles.get(name).cloned().unwrap_or_default(),
        };
        let on_expiry = match (self.on_expiry, &self.escalate_to) {
            (_, Some(name)) => OnExpiry::Escalate(role(name)),
            (Some(_), None) => OnExpiry::Reject,
            (None, None) => OnExpiry::Lapse,
        };
        let allowed_decisions = self.allowed().to_vec();
        Ask {
            rule: Some(rule.to_owned()),
            role: self.role.as_ref().map(role),
            people: self.people.unwrap_or(1),
            on_expiry,
            ..Gate { allowed_decisions, description, expires_after: self.expires_after }.into()
        }
    }
}
