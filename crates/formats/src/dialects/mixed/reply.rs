//! A provider's reply.

use crate::dialects::chat;
use crate::json::{Object, as_text};
use crate::{ProviderReply, ReplySummary};

pub(crate) fn read_reply(reply: &Object<'_>, summary: &mut ReplySummary) -> ProviderReply {
    summarise(reply, summary);
    for choice in Object::list(reply.json("choices")).flatten() {
        chat::reply::summarise_choice(&choice, &choice.object("message"), summary);
    }
    describe(reply)
}

pub(crate) fn describe(reply: &Object<'_>) -> ProviderReply {
    ProviderReply {
        id: reply.string("id").map(Into::into),
        output: reply.json("output").map(Into::into),
        tokens: Usage::of(reply.json("usage")).and_then(|usage| usage.total()),
        summary: ReplySummary::default(),
    }
}

/// Takes a whole reply, a Chat chunk, or a response at its end.
pub(crate) fn summarise(reply: &Object<'_>, summary: &mut ReplySummary) {
    summary.has_failed |= reply.json("error").is_some();
    summary.has_ended |= reply.json("stop_reason").is_some()
        || matches!(reply.string("status").as_deref(), Some("completed" | "incomplete"));
    if summary.calls().is_empty() {
        for block in Object::list(reply.first(&["output", "content"])).flatten() {
            summarise_block(&block, summary);
        }
    }
}

/// Takes a block of a message, or an item of a response.
pub(crate) fn summarise_block(block: &Object<'_>, summary: &mut ReplySummary) {
    summary.is_in_call = false;
    match block.string("type").as_deref() {
        Some("thinking" | "redacted_thinking" | "reasoning") => {}
        Some("text" | "output_text") => summary.text(&as_text(block.json("text"))),
        Some("message") => {
            for part in Object::list(block.json("content")).flatten() {
                summary.text(&as_text(part.first(&["text", "refusal"])));
            }
        }
        kind if kind == Some("tool_use") || block.json("call_id").is_some() => {
            summary.call(block.first(&["call_id", "id"]), block.json("name"));
            // In a stream, this stands for arguments that are still to come.
            summary.arguments(block.first(&["arguments", "input"]).filter(|json| *json != "{}"));
        }
        _ => summary.answers = true,
    }
}

pub(crate) fn is_error(event: &Object<'_>) -> bool {
    event.json("error").is_some() || event.string("type").is_some_and(|kind| kind == "error")
}

/// Token counts.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize)]
pub(crate) struct Usage {
    #[serde(alias = "prompt_tokens")]
    input_tokens: Option<u64>,
    #[serde(alias = "completion_tokens")]
    pub output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
}

impl Usage {
    pub fn of(json: Option<&str>) -> Option<Self> {
        serde_json::from_str(json?).ok()
    }

    /// A stream reports running totals, and may leave out those that have not changed.
    pub fn update(&mut self, later: Option<Self>) {
        let later = later.unwrap_or_default();
        self.input_tokens = later.input_tokens.or(self.input_tokens);
        self.output_tokens = later.output_tokens.or(self.output_tokens);
        self.cache_read_input_tokens =
            later.cache_read_input_tokens.or(self.cache_read_input_tokens);
        self.cache_creation_input_tokens =
            later.cache_creation_input_tokens.or(self.cache_creation_input_tokens);
    }

    pub fn total(&self) -> Option<u64> {
        let cached = [self.cache_read_input_tokens, self.cache_creation_input_tokens];
        let counts = [self.input_tokens, self.output_tokens].into_iter().chain(cached);
        counts.flatten().reduce(u64::saturating_add)
    }
}
