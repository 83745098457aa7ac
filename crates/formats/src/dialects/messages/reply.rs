//! Anthropic Messages replies.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::dialects::chat::reply::is_done;
use crate::dialects::mixed::{self, Usage};
use crate::dialects::sse;
use crate::json::{Object, Raw, parse, string};
use crate::reply::{Marks, StreamEvent, StreamProgress, StreamReader};
use crate::{ProviderReply, ReplySummary, StopReply};

pub(super) fn stop(stop: &StopReply<'_>) -> Value {
    message(stop, json!([{"type": "text", "text": stop.text}]), Some("end_turn"))
}

pub(super) fn streamed_stop(stop: &StopReply<'_>) -> Vec<u8> {
    let start = json!({"type": "message_start", "message": message(stop, json!([]), None)});
    (sse::event(start) + &ending(0, &stop.text, 0, &stop.marks)).into()
}

fn message(stop: &StopReply<'_>, content: Value, stop_reason: Option<&str>) -> Value {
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
    events.map(sse::event).concat()
}

pub(super) fn read_reply(reply: &Object<'_>, summary: &mut ReplySummary) -> ProviderReply {
    let output =
        reply.json("content").map(|it| format!(r#"[{{"role":"assistant","content":{it}}}]"#));
    ProviderReply { output, ..mixed::read_reply(reply, summary) }
}

/// A stream from the provider.
#[derive(Default)]
pub(super) struct MessagesStream {
    id: Option<String>,
    /// Its events, if a later request may go on from it without sending it back.
    kept: Option<(Vec<Vec<u8>>, usize)>,
    block: u64,
    /// A message that has called a tool must not end as a finished turn.
    has_called: bool,
    usage: Usage,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct MessagesEvent<'a> {
    #[serde(rename = "type")]
    kind: Raw<'a>,
    index: u64,
    content_block: Raw<'a>,
    delta: EventPart<'a>,
    message: EventPart<'a>,
    usage: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct EventPart<'a> {
    id: Raw<'a>,
    text: Raw<'a>,
    partial_json: Raw<'a>,
    thinking: Raw<'a>,
    usage: Raw<'a>,
}

impl MessagesStream {
    pub fn new(keeps_output: bool) -> Self {
        Self { kept: keeps_output.then(Default::default), ..Self::default() }
    }
}

impl StreamReader for MessagesStream {
    fn held(&self) -> usize {
        self.kept.as_ref().map_or(0, |(_, bytes)| *bytes)
    }

    fn read(&mut self, data: &[u8], summary: &mut ReplySummary) -> Option<StreamEvent> {
        let event: MessagesEvent<'_> = serde_json::from_slice(data).ok()?;
        if let Some((events, bytes)) = &mut self.kept {
            events.push(data.into());
            *bytes += data.len();
            self.id = self.id.take().or(string(event.message.id).map(Into::into));
        }
        self.usage.update(Usage::of(event.usage.or(event.message.usage).map(|it| it.get())));
        if let Some(block) = parse::<Object<'_>>(event.content_block) {
            self.block = event.index;
            self.has_called |= block.string("type").is_some_and(|kind| kind == "tool_use");
            mixed::summarise_block(&block, summary);
        }
        summary.arguments(event.delta.partial_json.map(|json| json.get()));
        let text = string(event.delta.text);
        summary.text(text.as_deref().unwrap_or_default());
        let thinking = string(event.delta.thinking);
        summary.reasoning(thinking.as_deref().unwrap_or_default());
        let said = text.or(thinking).filter(|_| !self.has_called);
        let kind = string(event.kind).unwrap_or_default();
        let ends = kind == "message_stop";
        summary.has_ended |= ends;
        summary.has_failed |= kind == "error";
        Some(StreamEvent {
            said: said.map(Into::into),
            begins: event.content_block.is_some(),
            finished: ends.then(|| self.reply()),
        })
    }

    fn reply(&self) -> ProviderReply {
        let output = self.kept.as_ref().map(|(events, _)| {
            let events = Vec::from_iter(events.iter().filter_map(|data| Object::parse(data)));
            format!("[{}]", super::splice::message_of(&events))
        });
        ProviderReply {
            id: self.id.clone(),
            output,
            usage: self.usage.total(),
            ..ProviderReply::default()
        }
    }

    /// The count of output tokens is required, and is the provider's latest.
    fn cut(&self, _: &[u8], notice: &str, marks: &Marks) -> (Vec<u8>, ProviderReply) {
        let output_tokens = self.usage.total().map_or(0, |it| it.output);
        let events = sse::event(json!({"type": "content_block_stop", "index": self.block}))
            + &ending(self.block.saturating_add(1), notice, output_tokens, marks);
        (events.into(), self.reply())
    }
}

pub(super) fn read_progress(data: &[u8], progress: &mut StreamProgress) {
    if !is_done(data) {
        let event = Object::parse(data).unwrap_or_default();
        let kind = event.string("type").unwrap_or_default();
        progress.event(!kind.is_empty(), kind == "message_stop" || mixed::is_error(&event));
    }
}
