//! What the checks after the journal's may do to a proposal.

use super::plan::Plan;
use super::{Call, Facts, Proposal, Refusal};
use crate::ledger::Outcome;

impl Proposal {
    /// The call as it would run.
    pub fn call(&self) -> &Call {
        &self.call
    }

    /// Whether the tool, or its emulation, would run.
    pub fn would_run(&self) -> bool {
        self.plan.runs()
    }

    /// Makes it a refusal.
    pub fn refuse(&mut self, refusal: Refusal) {
        self.plan = Plan::Refuse(refusal);
    }

    /// How it ends, if it only asks again for what the agent has, or is denied. A replay after a restart
    /// is no such repeat.
    pub(crate) fn repeat(&self, facts: &Facts) -> Option<Outcome> {
        match &self.plan {
            Plan::Replay { effect, result, .. }
                if !facts.claims.is_unclaimed(facts.journal.effect(*effect)?) =>
            {
                Some(Outcome::Done(result.clone()))
            }
            Plan::Emulated(result) => Some(Outcome::Done(result.clone())),
            Plan::Refuse(Refusal::Duplicate { .. } | Refusal::Conflict { .. }) => {
                Some(Outcome::refused_repeat())
            }
            Plan::Refuse(Refusal::Denied { .. }) => Some(Outcome::denied()),
            _ => None,
        }
    }
}

impl Outcome {
    /// The ledger does not keep a refusal's words, and every process must see the same ones.
    pub(crate) fn refused_repeat() -> Self {
        Self::NotApplied("It repeats a call that already ran.".into())
    }

    pub(crate) fn denied() -> Self {
        Self::NotApplied("A rule denies it.".into())
    }
}
