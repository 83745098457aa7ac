//! What the agent knows: which results it has, and what it has been told.

use super::Attempt;
use crate::effects::{Checkpoint, Effect, EffectId, EffectKind};
use crate::ledger::{Event, Timestamp};

impl Attempt {
    /// Notes that a person has given new instructions, which may be to do something again.
    pub fn person_spoke(&mut self, now: Timestamp) {
        self.watch.reset();
        self.record(Event::PersonSpoke {}, now);
    }

    /// The same, unless the run has had the message with this id before.
    pub fn person_sent(&mut self, id: String, now: Timestamp) {
        self.is_told_of_messages = true;
        self.watch.reset();
        self.record(Event::MessageReceived { id }, now);
    }

    /// Notes new words of a person in the transcript. They allow nothing again if the caller gives
    /// messages' ids, since a transcript cannot show that a message was delivered twice.
    pub fn person_overheard(&mut self, now: Timestamp) {
        if self.is_told_of_messages { self.watch.reset() } else { self.person_spoke(now) }
    }

    /// Notes that the runtime has given the agent a new task, which is no leave to repeat anything.
    pub fn new_task(&mut self, now: Timestamp) {
        self.watch.reset();
        self.record(Event::TaskBegan {}, now);
    }

    /// Notes that earlier messages were summarised or dropped, so that the agent may have lost
    /// track of what it did.
    pub fn compacted(&mut self, now: Timestamp) {
        let is_at_stake = |effect: &Effect| {
            effect.intent.kind == Some(EffectKind::Irreversible)
                && self.journal.is_since_the_person_spoke(effect.person_turn)
                && !self.journal.may_be_forgotten(effect)
                && self.tools.get(&effect.intent.tool).is_none_or(|tool| tool.key.is_empty())
        };
        // A window that slides compacts on every turn, and mostly that changes nothing.
        if self.is_abridged() || self.journal.effects().iter().rev().any(is_at_stake) {
            self.record(Event::ContextCompacted {}, now);
        }
    }

    /// Notes that the agent still has the result of the call with this id.
    pub fn remember(&mut self, call_id: &str) {
        // Some providers reuse ids. An effect that is wrongly claimed could run twice, so an id
        // that names several claims none.
        if let [first, rest @ ..] = self.claims.with_call_id(call_id)
            && rest.iter().all(|effect| effect == first)
        {
            self.claims.claim(&self.journal, *first);
        }
    }

    /// Notes that an effect's result did not reach the agent after all, so that a retry gets it.
    pub fn undelivered(&mut self, effect: EffectId) {
        self.claims.release(&self.journal, effect);
    }

    /// Notes that the caller of the calls with this ticket has got no result, and waits no more.
    /// They may be at any stage, or yet to begin.
    pub fn give_up(&mut self, ticket: u64) {
        for effect in self.handovers.give_up(ticket) {
            self.undelivered(effect);
        }
    }

    /// Which results the agent has now.
    pub fn checkpoint(&self) -> Checkpoint {
        self.claims.checkpoint(&self.journal)
    }

    /// The agent has this result from now on, unless its caller is gone.
    pub(super) fn hand_over(&mut self, effect: EffectId) {
        if self.handovers.is_adrift(effect) {
            self.undelivered(effect);
        } else {
            self.claims.claim(&self.journal, effect);
        }
    }
}
