//! Starting an attempt, joining one, and ending it.

use super::Attempt;
use crate::drift::{NewGoal, NodeId};
use crate::effects::{Checkpoint, Effect, EffectState};
use crate::ledger::{Event, Outcome, Timestamp, Worker};

/// What became of the worker that made the attempt before this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It can do nothing more.
    Dead,
    /// It has lost its lease, but may only be paused or out of reach.
    Unknown,
}

/// What an attempt starts from.
#[derive(Debug)]
pub struct Opening {
    /// Who makes it.
    pub worker: Worker,
    /// What the run is for.
    pub goal: Option<String>,
    /// What became of the [previous worker](crate::effects::Journal::worker).
    pub predecessor: Fate,
    /// The results that the agent still has.
    pub checkpoint: Option<Checkpoint>,
}

impl Attempt {
    /// Starts the attempt. What the last one left in flight becomes unknown, and a person is asked
    /// about each such effect that has no other way to recover.
    pub fn open(&mut self, opening: Opening, now: Timestamp) {
        self.start(opening, false, now);
    }

    fn start(&mut self, opening: Opening, joined: bool, now: Timestamp) {
        let Opening { worker, goal, predecessor, checkpoint } = opening;
        let name = self.journal.worker().map_or("", |worker| &worker.name);
        let outcome = match predecessor {
            Fate::Dead => Outcome::CutOff(format!("{name} died in mid-call")),
            Fate::Unknown => Outcome::Abandoned(format!(
                "{name} lost the run in mid-call, and may be running it still"
            )),
        };
        self.record(Event::AttemptStarted { worker, goal, joined }, now);
        self.expire_requests(now);
        self.heed_late_results(now);
        self.interrupt_all(&outcome, now);
        for effect in self.select(|effect| self.needs_a_person(effect)) {
            self.ask_about(effect, None, now);
        }
        if let Some(checkpoint) = checkpoint {
            self.claim_all(|effect| checkpoint.holds(effect.id()));
        }
    }

    /// Carries on for an agent that lives in another process, and so still has every result that
    /// it was given. Calls in flight stay so, and the loop detector recalls the latest steps.
    ///
    /// It starts a new attempt only if the latest is not one that was joined in this way. A run
    /// that has a goal keeps it.
    pub fn join(&mut self, mut opening: Opening, now: Timestamp) {
        if self.journal.can_be_joined() {
            if opening.goal.is_some() && self.journal.summary().goal.is_none() {
                self.set_goal(NewGoal { node: NodeId::ROOT, goal: opening.goal }, now);
            }
        } else {
            // The tools run elsewhere, so the death of this process says nothing of them.
            opening.worker.process = None;
            self.start(opening, true, now);
        }
        self.claim_all(|effect| effect.delivered);
    }

    /// Ends the attempt. Nothing will recover by itself now, so every unknown outcome gets a review.
    pub fn close(&mut self, now: Timestamp) {
        let why = "the run was closed in mid-call, and the tool may be running still";
        self.interrupt_all(&Outcome::Abandoned(why.to_owned()), now);
        self.pause(now);
        self.record(Event::AttemptEnded {}, now);
    }

    /// Prepares to be left alone, perhaps for ever, so every unknown outcome gets a review.
    pub fn pause(&mut self, now: Timestamp) {
        self.heed_late_results(now);
        if self.journal.summary().unknown > 0 {
            for effect in self.select(|effect| effect.doubt().is_some()) {
                self.ask_about(effect, None, now);
            }
        }
        self.expire_requests(now);
    }

    /// Whether any effect's tool, or one of its hooks, is at work.
    pub fn is_at_work(&self) -> bool {
        self.journal.summary().in_flight > 0 || !self.reconciling.is_empty()
    }

    fn claim_all(&mut self, is_known: impl Fn(&Effect) -> bool) {
        let done = self.journal.effects().iter().filter(|it| it.state == EffectState::Done);
        done.filter(|it| is_known(it)).for_each(|it| self.claims.mark_claimed(it));
    }

    fn interrupt_all(&mut self, outcome: &Outcome, now: Timestamp) {
        for effect in self.select(|effect| effect.state == EffectState::Running) {
            self.record(Event::EffectEnded { effect, outcome: outcome.clone() }, now);
        }
        for effect in self.select(|effect| effect.state == EffectState::Compensating) {
            self.record(Event::CompensationEnded { effect, outcome: outcome.clone() }, now);
        }
    }
}
