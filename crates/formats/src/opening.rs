//! The messages before the model's first reply, where a subagent is given its task.

use leeway_core::delegation::Brief;

use crate::Dialect;
use crate::edit::Edit;
use crate::message::{Message, Role, note_text};
use crate::request::{ReadPosition, RequestReader};

/// How many are kept, counting from the last. A runtime puts its own context before the task.
const KEPT_MESSAGES: usize = 4;
/// A longer text is a document, and is not searched.
const SEARCHED_BYTES: usize = 256 << 10;

/// The last of a request's opening messages.
pub struct OpeningMessages<'a> {
    dialect: &'static Dialect,
    messages: Vec<Message<'a>>,
}

impl<'a> OpeningMessages<'a> {
    /// Reads as much of them as can be read.
    pub fn read(dialect: &'static Dialect, body: &'a [u8]) -> Self {
        let mut messages = Vec::new();
        if let Ok(mut reader) = RequestReader::new(dialect, body, ReadPosition::default()) {
            while let Ok(Some(message)) = reader.next_message()
                && message.role != Role::Model
            {
                messages.drain(..messages.len().saturating_sub(KEPT_MESSAGES - 1));
                messages.push(message);
            }
        }
        Self { dialect, messages }
    }

    /// Whether they set this task.
    pub fn sets(&self, brief: &Brief) -> bool {
        let mut left = SEARCHED_BYTES;
        let fits = |text: &&str| left.checked_sub(text.len()).map(|rest| left = rest).is_some();
        let texts = self.messages.iter().rev().flat_map(Message::texts);
        texts.filter(fits).any(|text| brief.is_set_by(text))
    }

    pub(crate) fn note(&self, body: &[u8], advice: &str) -> Option<Edit> {
        let last = self.messages.iter().rfind(|message| message.role == Role::User)?;
        (self.dialect.note)(body, last, &note_text(advice))
    }
}
