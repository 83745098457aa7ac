//! What the checks after the journal's may do to a proposal.

use super::plan::Plan;
use super::proposal::Change;
use super::{Call, Effect, EffectId, Facts, Proposal, Refusal};
use crate::json::Json;
use crate::ledger::{Outcome, RunId};
use crate::shared::{Holds, Repeat};

impl Proposal {
    /// The call as it would run.
    pub fn call(&self) -> &Call {
        &self.call
    }

    /// Whether the tool, or its emulation, would run.
    pub fn would_run(&self) -> bool {
        self.plan.runs()
    }

    /// Whether the tool itself would run, and so spend of its limits.
    pub fn would_spend(&self) -> bool {
        matches!(self.plan, Plan::Read | Plan::Start(_))
    }

    /// Whether the call that would run is a person's edit.
    pub fn is_edited(&self) -> bool {
        self.change == Some(Change::Edited)
    }

    /// Whether an effect would start.
    pub fn would_start(&self) -> bool {
        matches!(self.plan, Plan::Start(_))
    }

    /// The effect that it would try again.
    pub fn retried<'a>(&self, facts: &'a Facts) -> Option<&'a Effect> {
        let Plan::Start(intent) = &self.plan else { return None };
        facts.journal.effect(intent.effect)
    }

    /// The run's own finished effect that keeps it from running, unless that one's key is let go.
    pub fn answered_by<'a>(&self, facts: &'a Facts) -> Option<&'a Effect> {
        let (Plan::Replay { effect, .. }
        | Plan::Refuse(Refusal::Duplicate { effect, .. } | Refusal::Conflict { effect, .. })) =
            &self.plan
        else {
            return None;
        };
        facts
            .journal
            .effect(*effect)
            .filter(|it| it.outcome().is_some() && !facts.let_go.contains(effect))
    }

    /// Answers it with the result of `effect`, which has its key in `run`.
    pub fn answer_from(&mut self, run: RunId, effect: EffectId, result: Json) {
        let Call { tool, arguments, id: call_id, .. } = self.call.clone();
        self.plan = Plan::Repeat(Repeat { tool, arguments, call_id, run, effect }, result);
    }

    /// Has its intent record what it holds. A key across runs brings its own idempotency key.
    pub fn hold(&mut self, holds: Holds, idempotency_key: Option<String>) {
        if let Plan::Start(intent) = &mut self.plan {
            intent.holds = Some(holds.into());
            if let Some(key) = idempotency_key {
                intent.idempotency_key = key;
            }
        }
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
            Plan::Repeat(..)
            | Plan::Refuse(Refusal::Duplicate { .. } | Refusal::Conflict { .. }) => {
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
