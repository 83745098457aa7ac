//! What may be done about an effect whose outcome is unknown.

use super::{Declaration, Doubt, Effect, EffectKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Recovery {
    /// Run it again, with the same arguments and idempotency key.
    Rerun,
    /// Undo it, then run it as a new effect.
    Compensate,
    /// Ask the tool's hook what happened.
    Reconcile,
    /// Ask a person.
    Review,
}

impl Recovery {
    /// `tool` is what the effect's tool declares today, if it is still there. `is_unanswered` says
    /// that its `reconcile` hook could not tell, in this attempt.
    pub(super) fn of(effect: &Effect, tool: Option<&Declaration>, is_unanswered: bool) -> Self {
        let Some(tool) = tool else { return Self::Review };
        // A kind is a promise about the code that ran, and about the code that would run now.
        let kind = effect.intent.kind.filter(|&kind| tool.effect == Some(kind));
        // Once a worker has asked a person, no hook overrules them.
        let is_the_hooks_turn =
            effect.review.is_none() || (effect.is_asked_by_a_bystander && !is_unanswered);
        match (kind, effect.doubt()) {
            (Some(EffectKind::Idempotent), _) => Self::Rerun,
            (Some(EffectKind::Compensatable), Some(Doubt::Interrupted)) => Self::Compensate,
            _ if tool.reconciles && is_the_hooks_turn => Self::Reconcile,
            _ => Self::Review,
        }
    }
}
