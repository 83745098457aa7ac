//! What is followed through a conversation beside the detector.

use leeway_core::loops::Alarm;
use xxhash_rust::xxh3::xxh3_64;

use crate::Conversation;
use crate::message::{Message, Part};
use crate::unread::Unread;

#[derive(Clone, Debug, Default)]
pub(crate) struct Trail {
    unread: Unread,
    first_call: Option<u64>,
}

impl Trail {
    pub fn weight(&self) -> usize {
        self.unread.weight()
    }
}

impl Conversation {
    /// A hash of the id of the first call in the model's first reply. It tells apart conversations
    /// that open alike.
    pub fn first_call(&self) -> Option<u64> {
        self.trail.first_call
    }

    /// Takes the next message, and returns the latest alarm that it raises.
    pub(crate) fn take(&mut self, message: &Message<'_>) -> Option<Alarm> {
        let (position, unread) = (self.shape.messages, &mut self.trail.unread);
        if self.shape.begins_turn(message) {
            unread.begin_turn();
        }
        let of_unread = unread.before(message, position, &mut self.detector);
        let alarm = self.read(message);
        Unread::after(message, position, &mut self.detector);
        if self.shape.turns == 1 && self.trail.first_call.is_none() {
            self.trail.first_call = message.parts.iter().find_map(|part| match part {
                Part::Call { id, .. } => Some(xxh3_64(id.as_bytes())),
                _ => None,
            });
        }
        alarm.or(of_unread)
    }
}
