//! What a reply comes to: whether it says anything, and what it calls.

use xxhash_rust::xxh3::xxh3_64;

use crate::json::{Object, as_text};

/// How many of a reply's calls are kept, and how long their arguments may be.
const KEPT_CALLS: usize = 16;
const LONGEST_ARGUMENTS: usize = 64 << 10;

/// What a reply has come to so far.
#[derive(Clone, Debug, Default)]
pub struct Gist {
    /// Whether it has text, a call or anything else that is not reasoning.
    answers: bool,
    has_ended: bool,
    has_failed: bool,
    keeps_calls: bool,
    calls: Vec<Called>,
    /// Whether the pieces that now come belong to the last of `calls`.
    is_in_call: bool,
}

/// A call in a reply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Called {
    /// A hash of its id, as [`Conversation::first_call`](crate::Conversation::first_call) gives.
    pub id: u64,
    /// The tool's name.
    pub tool: String,
    /// Its arguments, or as many of them as are kept.
    pub arguments: String,
}

impl Gist {
    /// Whether it has no text and no call. `None` unless the provider finished it without an error.
    pub fn is_empty(&self) -> Option<bool> {
        (self.answers || (self.has_ended && !self.has_failed)).then_some(!self.answers)
    }

    /// Its first calls, if they were asked for.
    pub fn calls(&self) -> &[Called] {
        &self.calls
    }

    pub(super) fn keep_calls(&mut self) {
        self.keeps_calls = true;
    }

    /// Takes a whole reply of any of the APIs, a Chat chunk, or a response at its end.
    pub(super) fn reply(&mut self, reply: &Object<'_>) {
        self.has_failed |= reply.get("error").is_some();
        self.has_ended |= reply.get("stop_reason").is_some()
            || matches!(reply.string("status").as_deref(), Some("completed" | "incomplete"));
        if self.calls.is_empty() {
            Object::list(reply.first(&["output", "content"]))
                .flatten()
                .for_each(|it| self.block(&it));
        }
    }

    /// Takes a Chat choice, with its `message` or its `delta`.
    pub(super) fn choice(&mut self, choice: &Object<'_>, message: &Object<'_>) {
        let reason = choice.string("finish_reason").unwrap_or_default();
        self.has_ended |= !reason.is_empty();
        self.has_failed |= reason == "error";
        for field in ["content", "refusal", "audio", "images", "function_call"] {
            self.content(message.get(field));
        }
        for call in Object::list(message.get("tool_calls")).flatten() {
            let inner = Object::of(call.first(&["function", "custom"])).unwrap_or_default();
            if inner.string("name").is_some_and(|name| !name.is_empty()) {
                self.call(call.get("id"), inner.get("name"));
            }
            self.answers = true;
            self.arguments(inner.first(&["arguments", "input"]));
        }
    }

    /// Takes a block of a message, or an item of a response.
    pub(super) fn block(&mut self, block: &Object<'_>) {
        self.is_in_call = false;
        match block.string("type").as_deref() {
            Some("thinking" | "redacted_thinking" | "reasoning") => {}
            Some("text" | "output_text") => self.text(&as_text(block.get("text"))),
            Some("message") => {
                for part in Object::list(block.get("content")).flatten() {
                    self.text(&as_text(part.first(&["text", "refusal"])));
                }
            }
            kind if kind == Some("tool_use") || block.get("call_id").is_some() => {
                self.call(block.first(&["call_id", "id"]), block.get("name"));
                // In a stream, this stands for arguments that are still to come.
                self.arguments(block.first(&["arguments", "input"]).filter(|json| *json != "{}"));
            }
            _ => self.answers = true,
        }
    }

    pub(super) fn text(&mut self, text: &str) {
        self.answers |= !text.trim().is_empty();
    }

    /// Takes the next piece of the latest call's arguments.
    pub(super) fn arguments(&mut self, json: Option<&str>) {
        let Some(call) = self.calls.last_mut().filter(|_| self.is_in_call) else { return };
        let piece = as_text(json);
        let room = LONGEST_ARGUMENTS.saturating_sub(call.arguments.len());
        call.arguments.push_str(&piece[..piece.floor_char_boundary(room)]);
    }

    pub(super) fn end(&mut self) {
        self.has_ended = true;
    }

    pub(super) fn fail(&mut self) {
        self.has_failed = true;
    }

    fn content(&mut self, json: Option<&str>) {
        match json {
            Some(list) if list.starts_with('[') => {
                Object::list(json).flatten().for_each(|block| self.block(&block));
            }
            Some(_) if !self.answers => self.text(&as_text(json)),
            _ => {}
        }
    }

    fn call(&mut self, id: Option<&str>, tool: Option<&str>) {
        self.answers = true;
        self.is_in_call = self.keeps_calls && self.calls.len() < KEPT_CALLS;
        if self.is_in_call {
            let (id, tool) = (xxh3_64(as_text(id).as_bytes()), as_text(tool).into());
            self.calls.push(Called { id, tool, arguments: String::new() });
        }
    }
}
