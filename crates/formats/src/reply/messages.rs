//! Anthropic Messages replies.

use serde::Deserialize;
use serde_json::{Value, json};

use super::sse::named;
use super::{Gist, Heard, Marks, Stop, Usage};
use crate::json::{Object, Raw, parse, string};

pub(super) fn whole(stop: &Stop<'_>) -> Value {
    message(stop, json!([{"type": "text", "text": stop.text}]), Some("end_turn"))
}

pub(super) fn streamed(stop: &Stop<'_>) -> String {
    let start = json!({"type": "message_start", "message": message(stop, json!([]), None)});
    named(start) + &ending(0, &stop.text, 0, &stop.marks)
}

fn message(stop: &Stop<'_>, content: Value, stop_reason: Option<&str>) -> Value {
    stop.marks.on(json!({
        "id": stop.id, "type": "message", "role": "assistant", "model": stop.fields.model,
        "content": content, "stop_reason": stop_reason, "stop_sequence": null,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }))
}

/// One last block of text, and the end of the message.
fn ending(index: u64, text: &str, output_tokens: u64, marks: &Marks) -> String {
    let events = [
        json!({"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}}),
        json!({"type": "content_block_stop", "index": index}),
        marks.on(json!({
            "type": "message_delta", "usage": {"output_tokens": output_tokens},
            "delta": {"stop_reason": "end_turn", "stop_sequence": null},
        })),
        json!({"type": "message_stop"}),
    ];
    events.map(named).concat()
}

/// A stream from the provider.
#[derive(Debug, Default)]
pub(super) struct Stream {
    block: u64,
    /// A message that has called a tool must not end as a finished turn.
    has_called: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Raw<'a>,
    index: u64,
    content_block: Raw<'a>,
    delta: Inner<'a>,
    message: Inner<'a>,
    usage: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Inner<'a> {
    text: Raw<'a>,
    partial_json: Raw<'a>,
    thinking: Raw<'a>,
    usage: Raw<'a>,
}

impl Stream {
    pub fn read(&mut self, data: &[u8], usage: &mut Usage, gist: &mut Gist) -> Option<Heard> {
        let event: Event<'_> = serde_json::from_slice(data).ok()?;
        usage.update(parse(event.usage.or(event.message.usage)));
        if let Some(block) = parse::<Object<'_>>(event.content_block) {
            self.block = event.index;
            self.has_called |= block.string("type").is_some_and(|kind| kind == "tool_use");
            gist.block(&block);
        }
        gist.arguments(event.delta.partial_json.map(|json| json.get()));
        let text = string(event.delta.text);
        gist.text(text.as_deref().unwrap_or_default());
        let said = text.or_else(|| string(event.delta.thinking)).filter(|_| !self.has_called);
        let kind = string(event.kind).unwrap_or_default();
        let ends = kind == "message_stop";
        if ends {
            gist.end();
        } else if kind == "error" {
            gist.fail();
        }
        Some(Heard { said: said.map(Into::into), begins: event.content_block.is_some(), ends })
    }

    /// Ends the stream. The count of output tokens is required, and is the provider's latest.
    pub fn cut(&self, notice: &str, usage: &Usage, marks: &Marks) -> String {
        let output_tokens = usage.output_tokens.unwrap_or(0);
        named(json!({"type": "content_block_stop", "index": self.block}))
            + &ending(self.block.saturating_add(1), notice, output_tokens, marks)
    }
}
