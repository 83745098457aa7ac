//! Recording how a task ended.

use super::EffectGuard;
use crate::effects::in_flight::may_be_in_flight;
use crate::effects::plan::uuid_of;
use crate::effects::{Call, Doubt, Effect, EffectId, Intent, Task, Work};
use crate::json::MAX_BYTES;
use crate::ledger::{Event, Outcome, Step, Timestamp};

/// How much of an error's text is kept.
const MAX_MESSAGE_BYTES: usize = 4096;

impl EffectGuard {
    /// Records how `task` ended. If that leaves an effect which only a person can settle, it gets
    /// its review at once.
    ///
    /// A `reconcile` hook reports [`Outcome::Done`] if the effect happened, and
    /// [`Outcome::NotApplied`] if it did not.
    pub fn finish(&mut self, task: Task, outcome: Outcome, now: Timestamp) {
        let Task { work, call, .. } = task;
        let outcome = self.weigh(work, outcome).storable();
        match work {
            Work::Read | Work::Emulate => {
                self.facts.emulated.end(&call);
                self.record_step(call, outcome, work, now);
            }
            Work::Execute(effect) => {
                let has_result = matches!(outcome, Outcome::Done(_));
                self.record(Event::EffectEnded { effect, outcome }, now);
                if has_result {
                    self.hand_over(effect);
                } else {
                    self.facts.claims.release(&self.facts.journal, effect);
                }
                self.ask_if_stuck(effect, now);
            }
            Work::Compensate(effect) => {
                self.record(Event::CompensationEnded { effect, outcome }, now);
                self.ask_if_stuck(effect, now);
            }
            Work::Reconcile(effect) => self.finish_reconciliation(effect, outcome, now),
        }
    }

    /// Records the start of a call that ran although it was not let through. It then ends like any other.
    pub fn start_unasked(&mut self, call: &Call, now: Timestamp) {
        let effect = EffectId(self.facts.journal.summary().effects + 1);
        let intent = Intent {
            effect,
            tool: call.tool.clone(),
            kind: None,
            arguments: call.arguments.clone(),
            received: call.conversion(),
            idempotency_key: uuid_of([self.facts.journal.run().as_str(), &effect.to_string()]),
            call_id: call.id.clone(),
            parent: None,
            approval: None,
            holds: None,
            result_schema: None,
        };
        self.record(Event::EffectStarted(intent), now);
    }

    /// Takes back a task that was never started, since its events could not be stored.
    pub fn withdraw(&mut self, task: Task, why: String, now: Timestamp) {
        match task.work {
            Work::Read | Work::Emulate => self.facts.emulated.end(&task.call),
            Work::Execute(_) => self.finish(task, Outcome::NotApplied(why), now),
            Work::Compensate(_) => self.finish(task, Outcome::CutOff(why), now),
            Work::Reconcile(effect) => drop(self.facts.reconciling.remove(&effect)),
        }
    }

    /// Keeps, as evidence, what a tool reported after it had been given up on.
    pub fn late_result(&mut self, effect: EffectId, outcome: Outcome, now: Timestamp) {
        self.record(Event::LateResult { effect, outcome: outcome.storable() }, now);
    }

    /// An effect that counts as not made, and whose first try has since reported success, is done.
    pub(super) fn apply_late_results(&mut self, now: Timestamp) {
        let found = |it: &Effect| Some((it.id(), Outcome::Done(it.contradiction()?.clone())));
        for (effect, outcome) in Vec::from_iter(self.facts.journal.contradicted().filter_map(found))
        {
            self.record(Event::EffectReconciled { effect, outcome }, now);
        }
    }

    pub(super) fn record_step(&mut self, call: Call, outcome: Outcome, work: Work, now: Timestamp) {
        let emulated = work == Work::Emulate;
        let received = call.conversion().filter(|_| emulated);
        let Call { tool, arguments, id: call_id, .. } = call;
        self.record(
            Event::StepTaken(Step { tool, arguments, received, call_id, outcome, emulated }),
            now,
        );
    }

    /// A tool of a declared kind that stopped waiting for an answer may have left work in flight.
    fn weigh(&self, work: Work, outcome: Outcome) -> Outcome {
        let effect = work.effect().and_then(|id| self.facts.journal.effect(id));
        let is_declared = effect.is_some_and(|effect| effect.intent.kind.is_some());
        match (work, outcome) {
            (Work::Execute(_), Outcome::Failed(why)) if is_declared && may_be_in_flight(&why) => {
                Outcome::Abandoned(why)
            }
            (_, outcome) => outcome,
        }
    }

    fn finish_reconciliation(&mut self, effect: EffectId, outcome: Outcome, now: Timestamp) {
        self.facts.reconciling.remove(&effect);
        let doubt = self.facts.journal.effect(effect).and_then(|effect| effect.doubt());
        let more = match &outcome {
            Outcome::NotApplied(_) if doubt == Some(Doubt::MayBeRunning) => {
                "`reconcile` says that it has not happened so far".to_owned()
            }
            Outcome::Done(_) | Outcome::NotApplied(_) => {
                return self.record(Event::EffectReconciled { effect, outcome }, now);
            }
            Outcome::Failed(why) | Outcome::CutOff(why) | Outcome::Abandoned(why) => {
                format!("`reconcile` could not tell: {why}")
            }
        };
        self.facts.unanswered.insert(effect);
        self.ask_about(effect, Some(&more), now);
    }

    fn ask_if_stuck(&mut self, id: EffectId, now: Timestamp) {
        if self.facts.journal.effect(id).is_some_and(|effect| self.facts.needs_a_person(effect)) {
            self.ask_about(id, None, now);
        }
    }
}

impl Outcome {
    /// The outcome as a ledger can hold it. A result that is too large is as good as none.
    #[must_use]
    pub fn storable(mut self) -> Self {
        match &mut self {
            Self::Done(result) if result.text().len() > MAX_BYTES => {
                let size = result.text().len();
                return Self::CutOff(format!(
                    "its result takes {size} bytes, and the limit is {MAX_BYTES}"
                ));
            }
            Self::Done(_) => {}
            Self::NotApplied(why)
            | Self::Failed(why)
            | Self::CutOff(why)
            | Self::Abandoned(why) => {
                why.truncate(why.floor_char_boundary(MAX_MESSAGE_BYTES));
            }
        }
        self
    }
}
