//! When a person has spoken, which is what allows an irreversible call again.

use std::collections::HashMap;

#[derive(Clone, Debug, Default)]
pub(super) struct PersonTurns {
    /// How many messages there have been.
    turn: u64,
    /// The turn of the message that the agent is acting on. It is an earlier one if a queue has
    /// delivered that again.
    answering: u64,
    /// The turn of each message that came with an id.
    messages: HashMap<String, u64>,
}

impl PersonTurns {
    pub(super) fn note(&mut self, message_id: Option<&str>) {
        if let Some(&turn) = message_id.and_then(|id| self.messages.get(id)) {
            self.answering = turn;
            return;
        }
        self.turn += 1;
        self.answering = self.turn;
        self.messages.extend(message_id.map(|id| (id.to_owned(), self.turn)));
    }

    pub(super) fn has_had(&self, message_id: &str) -> bool {
        self.messages.contains_key(message_id)
    }

    pub(super) fn turn(&self) -> u64 {
        self.turn
    }

    /// Whether what happened in `turn` came after the message that the agent is acting on.
    pub(super) fn precedes(&self, turn: u64) -> bool {
        turn >= self.answering
    }
}
