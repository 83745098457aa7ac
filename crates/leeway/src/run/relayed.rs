//! What only a way in needs whose agent lives in another process.

use leeway_core::activity::{Activity, Phase};
use leeway_core::effects::{Call, Effect, EffectId, EffectState, Notes};
use leeway_core::ledger::{Event, Outcome};
use leeway_core::money::Spent;

use super::Run;
use crate::privacy::Redaction;
use crate::shared::ledger_of;
use crate::{Error, ReviewId, host};

impl Run {
    /// This run, for a way in that gives no program a stored result, and so can mask the credentials
    /// in every call.
    #[doc(hidden)]
    #[must_use]
    pub fn masking_writes(self) -> Self {
        Self { masks_writes: true, ..self }
    }

    /// What its agent was last heard to be at.
    #[doc(hidden)]
    pub fn phase(&self) -> Result<Option<Phase>, Error> {
        self.write(|attempt| attempt.journal().summary().activity.as_ref().map(|it| it.phase))
    }

    /// Records what its agent is at, and the id of the agent's process on this machine, if that is news.
    #[doc(hidden)]
    pub fn note_activity(&self, phase: Phase, pid: Option<u32>) -> Result<(), Error> {
        let known = self.write(|attempt| attempt.journal().summary().activity.clone())?;
        let process = pid.and_then(host::process);
        let process = process
            .filter(|it| known.as_ref().is_none_or(|known| known.process.as_ref() != Some(it)));
        if process.is_none() && known.is_some_and(|it| it.phase == phase) {
            return Ok(());
        }
        self.record(Event::AgentSeen(Activity { phase, process }))
    }

    /// Records that its agent's model has cost this much more, if that is anything.
    #[doc(hidden)]
    pub fn note_spending(&self, spent: Spent) -> Result<(), Error> {
        if spent == Spent::default() { Ok(()) } else { self.record(Event::MoneySpent(spent)) }
    }

    /// Records that its agent has acted on the answer to `review`, so that this decides no later call.
    #[doc(hidden)]
    pub fn use_answer(&self, review: &ReviewId) -> Result<(), Error> {
        self.open.refresh()?;
        self.record(Event::DecisionUsed { review: review.number, call_id: None })
    }

    /// As [`detach`](Self::detach), and keeps the attempt in memory for [`wake`](Self::wake).
    pub(crate) fn step_aside(&self) -> Result<(), Error> {
        self.open.rest(true).map(drop)
    }

    /// The `wanted` effects of the model's own calls, oldest first, without any that are long over.
    pub(crate) fn known_calls(
        &self,
        wanted: impl Fn(&Effect) -> bool,
    ) -> Result<Vec<Effect>, Error> {
        let state = self.open.state()?;
        let effects = state.attempt.journal().effects().iter();
        Ok(effects.filter(|it| it.intent.parent.is_none() && wanted(it)).cloned().collect())
    }

    /// The effect with this id, or if it is a command's that of its call.
    pub(crate) fn call_around(&self, id: EffectId) -> Result<Option<Effect>, Error> {
        let state = self.open.state()?;
        let journal = state.attempt.journal();
        let outer = journal.effect(id).map(|it| it.intent.parent.unwrap_or(id));
        Ok(outer.and_then(|id| journal.effect(id)).cloned())
    }

    /// Settles an effect in doubt, whose `call` has turned out to have this result.
    pub(crate) fn report_after_all(
        &self,
        effect: &Effect,
        call: &Call,
        outcome: Outcome,
    ) -> Result<(), Error> {
        let (masked, redaction) = Redaction::mask(self, call)?;
        if let Outcome::Done(result) = redaction.mask_outcome(self, &masked, outcome).storable() {
            self.open.state()?.attempt.effects.adopt_result(effect.id(), result, host::now());
        }
        Ok(())
    }

    /// Whether a gateway or another hook has let this very `call` through, and has done all that these
    /// settings ask for. If it has done less, its try is taken back, for the call to be judged in full.
    #[doc(hidden)]
    pub fn has_let_through(&self, call: &Call) -> Result<bool, Error> {
        let running =
            self.known_calls(|it| it.state == EffectState::Running && it.intent.call_id.is_some())?;
        if running.is_empty() {
            return Ok(false);
        }
        let masked = self.masked(call)?;
        // Only a gateway gives an id to a call whose hooks know of none.
        let is_its = |Effect { intent, .. }: &Effect| match &call.id {
            Some(_) => intent.call_id == call.id,
            None => intent.tool == masked.tool && intent.arguments == masked.arguments,
        };
        let Some(effect) = running.into_iter().find(is_its) else { return Ok(false) };
        let findings = self.rule_on(call, &masked)?;
        let (rules, labels) = (self.supervisor().rules(), self.labels()?);
        let holds = effect.intent.holds.as_deref();
        let keys =
            rules.toolset.key_name(&masked, &labels)?.map(|it| it.ledgers).unwrap_or_default();
        let tool = rules.toolset.require(&call.tool)?;
        let is_enough = findings.denial.is_none()
            && self.open.state()?.attempt.effects.facts().has_met(&effect, &findings.asks)
            && findings
                .charges
                .iter()
                .all(|it| holds.is_some_and(|holds| holds.limits.contains(&ledger_of(it))))
            && keys.iter().all(|key| holds.is_some_and(|holds| holds.keys.contains(key)))
            && rules.declared_commands(call, &labels)?.len() <= effect.children().len()
            && tool.effect.is_none_or(|kind| effect.intent.kind == Some(kind))
            && !tool.emulated;
        if !is_enough {
            self.report(
                &effect.intent.call(),
                Outcome::NotApplied("its agent's hook judges it anew".into()),
            )?;
        }
        Ok(is_enough)
    }

    /// Records a call that ran although it was not let through, as the effect that it was.
    #[doc(hidden)]
    pub fn report_unasked(&self, call: &Call, outcome: Outcome) -> Result<Notes, Error> {
        let masked = self.masked(call)?;
        self.write(|attempt| attempt.effects.start_unasked(&masked, host::now()))?;
        self.report(call, outcome)
    }
}
