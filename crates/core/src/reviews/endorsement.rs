//! Whose word counts towards what. The same rule holds when it is given and when the call is made.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::authority::Person;
use super::{Channel, Requirement, Role};
use crate::ledger::Timestamp;

/// One person's word that a call may run.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Endorsement {
    /// Who gave it.
    pub by: String,
    /// When.
    pub at: Timestamp,
    /// How it came, if that was through the agent's side.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<Channel>,
    /// The limits that their review said the call would pass.
    #[serde(skip)]
    pub(super) limits_shown: Vec<Option<String>>,
    /// The rules whose requirements had escalated by then.
    #[serde(skip)]
    pub(super) escalated: Vec<Option<String>>,
}

impl Endorsement {
    pub(super) fn counts_for(&self, requirement: &Requirement) -> bool {
        let may_say_so = self.channel.is_none_or(|channel| channel.can_meet(requirement));
        let knew_of_it = !requirement.is_limit || self.limits_shown.contains(&requirement.rule);
        may_say_so && knew_of_it && self.is_entitled_by(requirement)
    }

    pub(super) fn is_entitled_by(&self, requirement: &Requirement) -> bool {
        let person = Person::named(&self.by);
        let escalation = requirement.escalation.as_ref();
        let stands_in = escalation.is_some_and(|it| it.to.has(&person))
            && self.escalated.contains(&requirement.rule);
        stands_in || requirement.role.as_ref().is_none_or(|role| role.has(&person))
    }
}

impl Requirement {
    pub(crate) fn is_met_by(&self, given: &[Endorsement]) -> bool {
        self.left_after(given).is_none()
    }

    /// How many people it still needs, and who they may be. Nothing if it is met.
    pub(super) fn left_after(&self, given: &[Endorsement]) -> Option<Self> {
        let counted = given.iter().filter(|it| it.counts_for(self));
        let counted: HashSet<_> = counted.map(|it| Person::named(&it.by)).collect();
        let missing = (self.people.max(1) as usize).saturating_sub(counted.len());
        if missing == 0 {
            return None;
        }
        let mut left = Self { people: missing as u32, ..self.clone() };
        let strike_out =
            |role: &mut Role| role.members.retain(|it| !counted.contains(&Person::named(it)));
        left.role.iter_mut().for_each(strike_out);
        left.escalation.iter_mut().map(|it| &mut it.to).for_each(strike_out);
        Some(left)
    }
}
