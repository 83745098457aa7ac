//! Starting an attempt, joining one, and ending it.

use super::EffectGuard;
use crate::effects::{Checkpoint, Effect, EffectState, Journal};
use crate::ledger::{Entry, Event, Outcome, Timestamp, Worker};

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

impl EffectGuard {
    /// Starts the attempt. What the last one left in flight becomes unknown, and a person is asked
    /// about each such effect that has no other way to recover.
    pub(crate) fn open(&mut self, opening: Opening, now: Timestamp) {
        self.start(opening, false, now);
    }

    fn start(&mut self, opening: Opening, joined: bool, now: Timestamp) {
        let Opening { worker, goal, predecessor, checkpoint } = opening;
        let name = self.facts.journal.worker().map_or("", |worker| &worker.name);
        let outcome = match predecessor {
            Fate::Dead => Outcome::CutOff(format!("{name} died in mid-call")),
            Fate::Unknown => Outcome::Abandoned(format!(
                "{name} lost the run in mid-call, and may be running it still"
            )),
        };
        self.record(Event::AttemptStarted { worker, goal, joined }, now);
        self.expire_requests(now);
        self.apply_late_results(now);
        self.interrupt_all(&outcome, now);
        for effect in self.facts.select(|effect| self.facts.needs_a_person(effect)) {
            self.ask_about(effect, None, now);
        }
        if let Some(checkpoint) = checkpoint {
            self.claim_all(|_, effect| checkpoint.holds(effect.id()));
        }
    }

    /// Carries on for an agent that lives in another process, and so still has every result that
    /// it was given. Calls in flight stay so.
    ///
    /// It starts a new attempt only if the latest is not one that was joined in this way.
    pub(crate) fn join(&mut self, mut opening: Opening, now: Timestamp) {
        if !self.facts.journal.can_be_joined() {
            // The tools run elsewhere, so the death of this process says nothing of them.
            opening.worker.process = None;
            self.start(opening, true, now);
        }
        self.claim_all(Journal::is_known_to_the_agent);
    }

    /// The events by which a [bystander](Worker::bystander) asks a person about all that the last
    /// worker left in doubt.
    pub fn take_stock(&mut self, worker: Worker, predecessor: Fate, now: Timestamp) -> Vec<Entry> {
        if self.facts.journal.can_be_joined() {
            // Most of a coding agent's calls declare nothing, and nobody minds how those ended.
            let is_at_stake =
                |it: &Effect| it.state == EffectState::Running && it.intent.kind.is_some();
            for effect in self.facts.select(is_at_stake) {
                let why = "its agent died in mid-call, and the tool may be running still";
                let outcome = Outcome::Abandoned(why.into());
                self.record(Event::EffectEnded { effect, outcome }, now);
                self.ask_about(effect, None, now);
            }
        } else if self.facts.journal.effects().iter().any(is_unattended) {
            self.start(Opening { worker, goal: None, predecessor, checkpoint: None }, false, now);
            self.pause(now);
        }
        self.take_events()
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
        self.apply_late_results(now);
        if self.facts.journal.summary().unknown > 0 {
            for effect in self.facts.select(|effect| effect.doubt().is_some()) {
                self.ask_about(effect, None, now);
            }
        }
        self.expire_requests(now);
    }

    fn claim_all(&mut self, is_known: impl Fn(&Journal, &Effect) -> bool) {
        let done = self.facts.journal.effects().iter().filter(|it| it.state == EffectState::Done);
        done.filter(|it| is_known(&self.facts.journal, it))
            .for_each(|it| self.facts.claims.mark_claimed(it));
    }

    fn interrupt_all(&mut self, outcome: &Outcome, now: Timestamp) {
        for effect in self.facts.select(|effect| effect.state == EffectState::Running) {
            self.record(Event::EffectEnded { effect, outcome: outcome.clone() }, now);
        }
        for effect in self.facts.select(|effect| effect.state == EffectState::Compensating) {
            self.record(Event::CompensationEnded { effect, outcome: outcome.clone() }, now);
        }
    }
}

fn is_unattended(effect: &Effect) -> bool {
    effect.is_in_flight() || (effect.doubt().is_some() && effect.review.is_none())
}
