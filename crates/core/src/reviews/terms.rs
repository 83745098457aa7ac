//! The terms of the one review that meets several asks.

use super::{Ask, DecisionType, OnExpiry, Requirement};
use crate::ledger::Timestamp;

/// Asks only tighten: each requirement holds, and the earliest deadline.
pub(crate) struct Terms {
    pub(crate) description: Option<String>,
    pub(crate) allowed_decisions: Vec<DecisionType>,
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) expires_at: Option<Timestamp>,
    pub(crate) rejects_on_expiry: bool,
}

impl Terms {
    pub(crate) fn of(asks: &[Ask], now: Timestamp) -> Self {
        let descriptions = distinct(asks.iter().filter_map(|it| it.gate.description.as_deref()));
        let requirements = asks.iter().map(|it| it.requirement(now)).filter(|it| !it.is_plain());
        let expires_at = asks.iter().filter_map(|it| deadline(it, now)).min();
        let mut first_to_expire = asks.iter().filter(|it| deadline(it, now) == expires_at);
        Self {
            description: (!descriptions.is_empty()).then(|| descriptions.join("\n")),
            allowed_decisions: allowed_by_all(asks),
            requirements: distinct(requirements),
            expires_at,
            rejects_on_expiry: expires_at.is_some()
                && first_to_expire.any(|it| it.on_expiry != OnExpiry::Lapse),
        }
    }
}

/// `requirements`, with the roles that `asks` give them today, and any authority that is new.
///
/// No limit is added, since whoever is deciding may have seen the review without it.
pub(crate) fn brought_up_to_date(
    requirements: &[Requirement],
    asks: &[Ask],
    opened_at: Timestamp,
) -> Vec<Requirement> {
    let mut requirements = requirements.to_vec();
    for ask in asks.iter().filter(|it| !it.is_limit) {
        let today = ask.requirement(opened_at);
        match requirements.iter_mut().find(|it| it.rule == ask.rule && !it.is_limit) {
            Some(stored) if ask.rule.is_some() => *stored = today,
            None if ask.needs_authority() => requirements.push(today),
            _ => {}
        }
    }
    requirements
}

fn deadline(ask: &Ask, now: Timestamp) -> Option<Timestamp> {
    let period = ask.gate.expires_after?;
    let first = now.after(period);
    Some(if matches!(ask.on_expiry, OnExpiry::Escalate(_)) { first.after(period) } else { first })
}

fn allowed_by_all(asks: &[Ask]) -> Vec<DecisionType> {
    let mut allowed = asks.first().map(|it| it.gate.allowed_decisions.clone()).unwrap_or_default();
    for ask in asks {
        allowed.retain(|it| ask.gate.allowed_decisions.contains(it));
        // A response is one person's, and tells the model that the call was dealt with.
        allowed.retain(|&it| it != DecisionType::Respond || ask.people <= 1);
    }
    if allowed.is_empty() {
        allowed.push(DecisionType::Reject);
    }
    allowed
}

pub(crate) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
