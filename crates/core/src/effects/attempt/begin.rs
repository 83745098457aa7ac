//! The verdict on a call, before it runs.

use super::Attempt;
use super::approve::{Change, Course};
use super::plan::Plan;
use crate::effects::recovery::Recovery;
use crate::effects::watch::Finished;
use crate::effects::{
    Call, CallError, EffectId, EffectKind, EffectState, Judgement, Notes, Refusal, Source, Task,
    Verdict, Work,
};
use crate::json::Json;
use crate::ledger::{Event, Outcome, Timestamp};
use crate::loops::Alarm;
use crate::reviews::{Action, Gate, Question, ReviewNumber};

impl Attempt {
    /// Judges `call`: by the journal, then for loops, then by `gate` if its policy sets one.
    pub fn begin(
        &mut self,
        call: &Call,
        gate: Option<&Gate>,
        now: Timestamp,
    ) -> Result<Judgement, CallError> {
        self.heed_late_results(now);
        let Course { call, mut plan, approval, change } = self.course(call, &[], now)?;
        // A person's word about this very call outranks the detector's.
        if plan.runs() && approval.is_none() {
            let alarm = self.watch.check(&call);
            if let Some(alarm) = self.raise(alarm, now) {
                plan = Plan::Refuse(Refusal::LoopBlocked(Box::new(alarm)));
            } else if let Some(gate) = gate {
                plan = Plan::Wait(self.ask_approval(&call, gate, now));
            }
        }
        let needs_sync = match &plan {
            Plan::Read | Plan::Emulate | Plan::Rehearsed(_) => approval.is_some(),
            Plan::Busy(_) | Plan::Refuse(Refusal::LoopBlocked(_)) => false,
            _ => true,
        };
        if let Some(review) = approval {
            self.spend(review, &call, &mut plan, now);
        }
        let edited =
            change.map(|_| Action { name: call.tool.clone(), args: call.arguments.clone() });
        let (is_as_approved, is_replay) =
            (change == Some(Change::AsApproved), self.looks_new(&call, &plan));
        let alarm = self.watch_repeat(&call, &plan, now);
        let verdict = self.follow(plan, call, now);
        Ok(Judgement {
            verdict,
            notes: Notes { alarm, edited, is_as_approved, is_replay },
            needs_sync,
        })
    }

    /// The effects that a rollback must undo, newest first.
    pub fn rollback_order(&self) -> Vec<EffectId> {
        let mut effects = self.select(|effect| {
            let tool = self.real_tool(effect);
            effect.stands() && tool.is_some_and(|it| it.effect == Some(EffectKind::Compensatable))
        });
        effects.sort_by_key(|&id| std::cmp::Reverse(self.journal.effect(id).map(|it| it.start)));
        effects
    }

    /// Judges a request to undo an effect. Returns nothing if there is nothing left to undo.
    pub fn begin_undo(&mut self, id: EffectId, now: Timestamp) -> Option<Verdict> {
        let effect = self.journal.effect(id).filter(|effect| effect.stands())?;
        Some(match effect.state {
            _ if self.is_busy(effect) => Verdict::Busy(id),
            EffectState::Done => self.recover(id, Recovery::Compensate, now),
            _ => self.recover(id, self.recovery(effect), now),
        })
    }

    /// Starts to reconcile an unknown effect that no call has asked for, if there is one.
    pub fn begin_reconciliation(&mut self) -> Option<Task> {
        if self.journal.summary().unknown == 0 {
            return None;
        }
        let effect = self.journal.effects().iter().find(|effect| {
            effect.doubt().is_some()
                && self.recovery(effect) == Recovery::Reconcile
                && !self.is_busy(effect)
        })?;
        self.reconciling.insert(effect.id());
        Some(Task::new(Work::Reconcile(effect.id()), effect.intent.call(), None))
    }

    /// An effect carries its approval until it is done. Any other use of a decision is final.
    fn spend(&mut self, review: ReviewNumber, call: &Call, plan: &mut Plan, now: Timestamp) {
        match plan {
            Plan::Start(intent) => intent.approval = Some(review),
            Plan::Wait(_) | Plan::Busy(_) | Plan::Diverge(_) | Plan::Recover(..) => {}
            Plan::Read
            | Plan::Emulate
            | Plan::Rehearsed(_)
            | Plan::Replay { .. }
            | Plan::Respond(_)
            | Plan::Refuse(_) => {
                self.record(Event::DecisionUsed { review, call_id: call.id.clone() }, now);
            }
        }
    }

    /// Whether the model could take a replay for one more effect. It cannot if nobody has had the
    /// result, if the same call is only delivered again, or if lost work is redone call for call.
    fn looks_new(&self, call: &Call, plan: &Plan) -> bool {
        let Plan::Replay { effect, .. } = plan else { return matches!(plan, Plan::Rehearsed(_)) };
        let effect = self.journal.effect(*effect).filter(|effect| effect.delivered);
        let is_keyed = self.tools.get(&call.tool).is_some_and(|tool| !tool.key.is_empty());
        effect.is_some_and(|effect| {
            let is_redelivered = call.id.is_some() && call.id == effect.intent.call_id;
            let is_repeat = is_keyed || !self.claims.is_unclaimed(effect);
            self.journal.has_moved_on_from(effect) || (is_repeat && !is_redelivered)
        })
    }

    /// A replay after a restart is no repeat. Asking again for a result that one has, is.
    fn watch_repeat(&mut self, call: &Call, plan: &Plan, now: Timestamp) -> Option<Alarm> {
        let finished = match plan {
            Plan::Replay { effect, result, .. }
                if !self.claims.is_unclaimed(self.journal.effect(*effect)?) =>
            {
                Finished::at(now, call.clone(), Outcome::Done(result.clone()))
            }
            Plan::Rehearsed(result) => {
                Finished::at(now, call.clone(), Outcome::Done(result.clone()))
            }
            Plan::Refuse(Refusal::Duplicate { .. } | Refusal::Conflict { .. }) => {
                Finished::refused(now, call.clone())
            }
            _ => return None,
        };
        let alarm = self.watch.record(finished);
        self.raise(alarm, now)
    }

    fn follow(&mut self, plan: Plan, call: Call, now: Timestamp) -> Verdict {
        match plan {
            Plan::Read => Verdict::Perform(Task::new(Work::Read, call, Some(now))),
            Plan::Emulate => {
                self.rehearsals.begin(&call);
                Verdict::Perform(Task::new(Work::Emulate, call, None))
            }
            Plan::Rehearsed(result) => {
                self.record_step(call, Outcome::Done(result.clone()), Work::Emulate, now);
                Verdict::Answer(result, Source::Emulated)
            }
            Plan::Start(intent) => {
                let work = Work::Execute(intent.effect);
                let call = Call { arguments: intent.arguments.clone(), ..call };
                self.handovers.note(intent.effect, call.ticket);
                self.record(Event::EffectStarted(intent), now);
                Verdict::Perform(Task::new(work, call, Some(now)))
            }
            Plan::Replay { effect, result, review } => {
                let Call { id: call_id, parent, ticket, .. } = call;
                let is_owed =
                    self.journal.effect(effect).is_some_and(|it| self.claims.is_unclaimed(it));
                self.handovers.note(effect, ticket.filter(|_| is_owed));
                self.record(Event::EffectReplayed { effect, call_id, parent, review }, now);
                self.hand_over(effect);
                Verdict::Answer(result, Source::Replayed(effect))
            }
            Plan::Respond(message) => Verdict::Answer(Json::from(message.as_str()), Source::Person),
            Plan::Recover(effect, recovery) => self.recover(effect, recovery, now),
            Plan::Diverge(candidates) => {
                if let Some(received) = call.conversion() {
                    self.record(Event::CallConverted { received }, now);
                }
                let Call { tool, arguments, .. } = call;
                Verdict::Wait(self.ask(Question::Diverged { tool, arguments, candidates }, now))
            }
            Plan::Wait(review) => Verdict::Wait(review),
            Plan::Busy(effect) => Verdict::Busy(effect),
            Plan::Refuse(refusal) => {
                let (Call { tool, arguments, .. }, code) = (call, refusal.code().to_owned());
                self.record(Event::CallRefused { tool, arguments, code }, now);
                Verdict::Refuse(refusal)
            }
        }
    }

    fn recover(&mut self, effect: EffectId, recovery: Recovery, now: Timestamp) -> Verdict {
        let call = self.journal.effect(effect).expect("the effect was just found").intent.call();
        match recovery {
            Recovery::Compensate => {
                self.record(Event::CompensationStarted { effect }, now);
                Verdict::Perform(Task::new(Work::Compensate(effect), call, None))
            }
            Recovery::Reconcile => {
                self.reconciling.insert(effect);
                Verdict::Perform(Task::new(Work::Reconcile(effect), call, None))
            }
            Recovery::Rerun | Recovery::Review => {
                Verdict::Wait(self.ask_about(effect, None, now).expect("the effect is in doubt"))
            }
        }
    }
}
