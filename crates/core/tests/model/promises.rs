//! What must hold of the ledger in every state.

use std::collections::BTreeSet;

use leeway_core::effects::{Effect, EffectState};
use leeway_core::ledger::Outcome;
use leeway_core::reviews::Decision;

use crate::setting::{Setting, operation_of};
use crate::system::System;
use crate::world::receipt;

impl System {
    /// The ledger knows of all that stands, says so in a listing, and asks before it falls silent.
    pub fn hides_nothing(&self) -> bool {
        let effects = || self.journal.effects().iter().filter(|effect| effect.stands());
        let is_known = |it: &(_, String)| {
            self.world.denied.iter().any(|denied| denied.0 == it.0)
                || effects().any(|effect| effect.intent.idempotency_key == it.1)
                || self.journal.effects().iter().any(|effect| {
                    effect.intent.idempotency_key == it.1
                        && effect.late_result == Some(Outcome::Done(receipt(&it.1)))
                })
        };
        let summary = self.journal.summary();
        let mut doubts = effects().filter(|effect| effect.state != EffectState::Done);
        self.world.standing.iter().all(is_known)
            && doubts.all(|it| summary.is_unsettled() && (!summary.closed || it.review.is_some()))
    }

    pub fn keeps_to_approvals(&self, setting: &Setting) -> bool {
        let asked = self.journal.open_reviews().filter_map(|review| review.approval());
        let asked: Vec<_> = asked.map(|it| operation_of(&it.action.args)).collect();
        let is_approved = |effect: &Effect| {
            let review = effect.intent.approval.and_then(|number| self.journal.review(number));
            review.is_some_and(|it| {
                it.ruling().is_some_and(|it| it.decision == Decision::Approve)
                    && *it.question.arguments() == effect.intent.arguments
            })
        };
        BTreeSet::from_iter(&asked).len() == asked.len()
            && (setting.ask().is_none() || self.journal.effects().iter().all(is_approved))
    }

    pub fn has_recovered(&self) -> bool {
        self.workers.iter().any(|it| it.number > 1 && !it.worded.is_empty() && !it.got.is_empty())
    }
}
