//! What is followed through a conversation beside the detector.

use leeway_core::loops::Alarm;

use crate::Conversation;
use crate::message::Message;
use crate::unread::Unread;

#[derive(Clone, Debug, Default)]
pub(crate) struct Trail {
    unread: Unread,
}

impl Trail {
    pub fn weight(&self) -> usize {
        self.unread.weight()
    }
}

impl Conversation {
    /// Takes the next message, and returns the latest alarm that it raises.
    pub(crate) fn take(&mut self, message: &Message<'_>) -> Option<Alarm> {
        let (position, unread) = (self.shape.messages, &mut self.trail.unread);
        if self.shape.begins_turn(message) {
            unread.begin_turn();
        }
        let of_unread = unread.before(message, position, &mut self.detector);
        let alarm = self.read(message);
        Unread::after(message, position, &mut self.detector);
        alarm.or(of_unread)
    }
}
