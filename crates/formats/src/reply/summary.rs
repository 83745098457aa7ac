//! What a reply comes to: whether it says anything, and what it calls.

use leeway_core::money::tokens_in;

use crate::json::as_text;
use crate::message::call_hash;

/// How many of a reply's calls are kept, and how long their arguments may be.
const KEPT_CALLS: usize = 16;
const LONGEST_ARGUMENTS: usize = 64 << 10;
const LONGEST_TEXT: usize = 64 << 10;

/// What a reply has come to so far.
#[derive(Clone, Debug, Default)]
pub struct ReplySummary {
    /// Whether it has text, a call or anything else that is not reasoning.
    pub(crate) answers: bool,
    has_a_call: bool,
    pub(crate) has_ended: bool,
    pub(crate) has_failed: bool,
    /// How many bytes the model has written.
    pub(crate) written: usize,
    pub(super) keeps_calls: bool,
    calls: Vec<ReplyCall>,
    /// Set if its text is to be kept.
    pub(super) text: Option<String>,
    /// Whether the pieces that now come belong to the last of `calls`.
    pub(crate) is_in_call: bool,
}

/// A call in a reply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReplyCall {
    /// A hash of its id, as [`Conversation::first_call`](crate::Conversation::first_call) gives.
    pub id: u64,
    /// The tool's name.
    pub tool: String,
    /// Its arguments, or as many of them as are kept.
    pub arguments: String,
}

impl ReplySummary {
    /// Whether it has no text and no call. `None` unless the provider finished it without an error.
    pub fn is_empty(&self) -> Option<bool> {
        (self.answers || (self.has_ended && !self.has_failed)).then_some(!self.answers)
    }

    /// Whether the provider finished it, with no call for the agent to make.
    pub fn hands_back(&self) -> bool {
        self.has_ended && !self.has_failed && !self.has_a_call
    }

    /// Whether the provider reported an error in it.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Whether the provider finished it.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Its first calls, if they were asked for.
    pub fn calls(&self) -> &[ReplyCall] {
        &self.calls
    }

    /// The start of its text, if that was asked for.
    pub fn kept_text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// An estimate of the tokens that the model has written.
    pub fn tokens(&self) -> u64 {
        tokens_in(self.written)
    }

    pub(crate) fn text(&mut self, text: &str) {
        self.answers |= !text.trim().is_empty();
        if let Some(kept) = &mut self.text {
            kept.push_str(&text[..text.floor_char_boundary(LONGEST_TEXT - kept.len())]);
        }
        self.written += text.len();
    }

    pub(crate) fn reasoning(&mut self, text: &str) {
        self.written += text.len();
    }

    /// Takes the next piece of the latest call's arguments.
    pub(crate) fn arguments(&mut self, json: Option<&str>) {
        self.written += json.map_or(0, str::len);
        let Some(call) = self.calls.last_mut().filter(|_| self.is_in_call) else { return };
        let piece = as_text(json);
        let room = LONGEST_ARGUMENTS.saturating_sub(call.arguments.len());
        call.arguments.push_str(&piece[..piece.floor_char_boundary(room)]);
    }

    pub(crate) fn call(&mut self, id: Option<&str>, tool: Option<&str>) {
        self.answers = true;
        self.has_a_call = true;
        self.is_in_call = self.keeps_calls && self.calls.len() < KEPT_CALLS;
        if self.is_in_call {
            let id = call_hash(&as_text(id), &as_text(tool));
            self.calls.push(ReplyCall { id, tool: as_text(tool).into(), arguments: String::new() });
        }
    }
}
