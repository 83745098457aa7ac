//! The verdict on a call, before it runs.

use super::EffectGuard;
use crate::effects::plan::Plan;
use crate::effects::proposal::{Change, Proposal};
use crate::effects::recovery::Recovery;
use crate::effects::{
    Call, CallError, EffectId, EffectState, Judgement, Notes, Refusal, Source, Task, Verdict, Work,
};
use crate::json::{Arguments, Json};
use crate::ledger::{Event, Outcome, Timestamp};
use crate::reviews::{Action, Ask, Question, ReviewNumber};
use crate::shared::HoldId;

impl EffectGuard {
    /// What the journal, and people's decisions, make of `call`.
    pub(crate) fn propose(&mut self, call: &Call, now: Timestamp) -> Result<Proposal, CallError> {
        self.apply_late_results(now);
        Proposal::of(&self.facts, call, &[], now)
    }

    /// Acts on a proposal. People are asked first, unless they have met its `asks`.
    pub(crate) fn carry_out(
        &mut self,
        mut proposal: Proposal,
        asks: &[Ask],
        now: Timestamp,
    ) -> Judgement {
        self.put_to_people(&mut proposal, asks, now);
        let Proposal { call, mut plan, approval, change } = proposal;
        let needs_sync = match &plan {
            Plan::Read | Plan::Emulate | Plan::Emulated(_) => approval.is_some(),
            Plan::Busy(_) | Plan::Refuse(Refusal::LoopBlocked(_)) => false,
            _ => true,
        };
        if let Some(review) = approval {
            self.spend(review, &call, &mut plan, now);
        }
        let edited =
            change.map(|_| Action { name: call.tool.clone(), args: call.arguments.clone() });
        let is_as_approved = change == Some(Change::AsApproved);
        let first_run = match &plan {
            Plan::Repeat(it, _) if it.run != *self.facts.journal.run() => Some(it.run.clone()),
            _ => None,
        };
        let notes = Notes {
            first_run,
            edited,
            is_as_approved,
            is_replay: self.looks_new(&call, &plan),
            ..Notes::default()
        };
        Judgement { verdict: self.follow(plan, call, now), notes, needs_sync, review: approval }
    }

    /// Refuses `call` before the journal has a say, so that no decision is spent on it.
    pub fn turn_away(&mut self, call: &Call, refusal: Refusal, now: Timestamp) -> Judgement {
        let verdict = self.follow(Plan::Refuse(refusal), call.clone(), now);
        Judgement { verdict, notes: Notes::default(), needs_sync: false, review: None }
    }

    /// Judges a request to undo an effect. Returns nothing if there is nothing left to undo.
    pub fn begin_undo(&mut self, id: EffectId, now: Timestamp) -> Option<Verdict> {
        let effect = self.facts.journal.effect(id).filter(|effect| effect.stands())?;
        Some(match effect.state {
            _ if self.facts.is_busy(effect) => Verdict::Busy(id),
            EffectState::Done => self.recover(id, Recovery::Compensate, now),
            _ => self.recover(id, self.facts.recovery(effect), now),
        })
    }

    /// Starts to settle an effect whose key another call needs, if nobody has heard how it ended.
    /// With `is_overdue`, one that is still in flight is given up on.
    pub fn begin_recovery(
        &mut self,
        hold: HoldId,
        is_overdue: bool,
        now: Timestamp,
    ) -> Option<Verdict> {
        let effect =
            self.facts.journal.effects().iter().rev().find(|it| it.hold() == Some(hold))?;
        let id = effect.id();
        let outcome = Outcome::Abandoned(
            "nobody has reported how it ended, and it may be running still".into(),
        );
        match effect.state {
            EffectState::Running if is_overdue => {
                self.record(Event::EffectEnded { effect: id, outcome }, now)
            }
            EffectState::Compensating if is_overdue => {
                self.record(Event::CompensationEnded { effect: id, outcome }, now)
            }
            _ => {}
        }
        let effect = self
            .facts
            .journal
            .effect(id)
            .filter(|it| it.doubt().is_some() && !self.facts.is_busy(it))?;
        Some(self.recover(id, self.facts.recovery(effect), now))
    }

    /// Starts to reconcile an unknown effect that no call has asked for, if there is one whose
    /// arguments the caller `can_give` to a hook.
    pub fn begin_reconciliation(&mut self, can_give: impl Fn(&Arguments) -> bool) -> Option<Task> {
        if self.facts.journal.summary().unknown == 0 {
            return None;
        }
        let effect = self.facts.journal.effects().iter().find(|effect| {
            effect.doubt().is_some()
                && self.facts.recovery(effect) == Recovery::Reconcile
                && !self.facts.is_busy(effect)
                && can_give(&effect.intent.arguments)
        })?;
        self.facts.reconciling.insert(effect.id());
        Some(Task::new(Work::Reconcile(effect.id()), effect.intent.call(), None))
    }

    /// An effect carries its approval until it is done. Any other use of a decision is final.
    fn spend(&mut self, review: ReviewNumber, call: &Call, plan: &mut Plan, now: Timestamp) {
        match plan {
            Plan::Start(intent) => intent.approval = Some(review),
            Plan::Wait(_) | Plan::Busy(_) | Plan::Diverge(_) | Plan::Recover(..) => {}
            Plan::Read
            | Plan::Emulate
            | Plan::Emulated(_)
            | Plan::Replay { .. }
            | Plan::Repeat(..)
            | Plan::Respond(_)
            | Plan::Refuse(_) => {
                self.record(Event::DecisionUsed { review, call_id: call.id.clone() }, now);
            }
        }
    }

    /// Whether the model could take a replay for one more effect. It cannot if nobody has had the
    /// result, if the same call is only delivered again, or if lost work is redone call for call.
    fn looks_new(&self, call: &Call, plan: &Plan) -> bool {
        let Plan::Replay { effect, .. } = plan else {
            return matches!(plan, Plan::Emulated(_) | Plan::Repeat(..));
        };
        let effect = self.facts.journal.effect(*effect).filter(|effect| effect.delivered);
        let is_keyed = self.facts.tools.get(&call.tool).is_some_and(|tool| !tool.key.is_empty());
        effect.is_some_and(|effect| {
            let is_redelivered = call.id.is_some() && call.id == effect.intent.call_id;
            let is_repeat = is_keyed || !self.facts.claims.is_unclaimed(effect);
            self.facts.journal.has_moved_on_from(effect) || (is_repeat && !is_redelivered)
        })
    }

    fn follow(&mut self, plan: Plan, call: Call, now: Timestamp) -> Verdict {
        match plan {
            Plan::Read => Verdict::Perform(Task::new(Work::Read, call, Some(now))),
            Plan::Emulate => {
                self.facts.emulated.begin(&call);
                Verdict::Perform(Task::new(Work::Emulate, call, None))
            }
            Plan::Emulated(result) => {
                self.record_step(call, Outcome::Done(result.clone()), Work::Emulate, now);
                Verdict::Answer(result, Source::Emulated)
            }
            Plan::Start(intent) => {
                let work = Work::Execute(intent.effect);
                let call = Call { arguments: intent.arguments.clone(), ..call };
                self.facts.tickets.note(intent.effect, call.ticket);
                self.record(Event::EffectStarted(intent), now);
                Verdict::Perform(Task::new(work, call, Some(now)))
            }
            Plan::Replay { effect, result, review } => {
                let Call { id: call_id, parent, ticket, .. } = call;
                let is_owed = self
                    .facts
                    .journal
                    .effect(effect)
                    .is_some_and(|it| self.facts.claims.is_unclaimed(it));
                self.facts.tickets.note(effect, ticket.filter(|_| is_owed));
                self.record(Event::EffectReplayed { effect, call_id, parent, review }, now);
                self.hand_over(effect);
                Verdict::Answer(result, Source::Replayed(effect))
            }
            Plan::Repeat(repeat, result) => {
                let source = Source::Replayed(repeat.effect);
                self.record(Event::CallRepeated(repeat), now);
                Verdict::Answer(result, source)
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
                let Call { tool, arguments, .. } = call;
                self.record(
                    Event::CallRefused { tool, arguments, code: refusal.code().into() },
                    now,
                );
                Verdict::Refuse(refusal)
            }
        }
    }

    fn recover(&mut self, effect: EffectId, recovery: Recovery, now: Timestamp) -> Verdict {
        let call =
            self.facts.journal.effect(effect).expect("the effect was just found").intent.call();
        match recovery {
            Recovery::Compensate => {
                self.record(Event::CompensationStarted { effect }, now);
                Verdict::Perform(Task::new(Work::Compensate(effect), call, None))
            }
            Recovery::Reconcile => {
                self.facts.reconciling.insert(effect);
                Verdict::Perform(Task::new(Work::Reconcile(effect), call, None))
            }
            Recovery::Rerun | Recovery::Review => {
                Verdict::Wait(self.ask_about(effect, None, now).expect("the effect is in doubt"))
            }
        }
    }
}
