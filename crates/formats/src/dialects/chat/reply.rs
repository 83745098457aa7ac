//! Chat Completions replies.

use serde_json::{Value, json};

use crate::dialects::mixed::{self, Usage};
use crate::dialects::sse::unnamed;
use crate::json::{Object, as_text};
use crate::reply::{Marks, StreamEvent, StreamProgress, StreamReader};
use crate::{ProviderReply, ReplySummary, StopReply};

const DONE: &str = "[DONE]";

pub(super) fn stop(stop: &StopReply<'_>) -> Value {
    let message = json!({"role": "assistant", "content": stop.text, "refusal": null});
    stop.marks.on(json!({
        "id": stop.id, "object": "chat.completion", "created": stop.created,
        "model": stop.fields.model, "usage": no_usage(),
        "choices": [{"index": 0, "message": message, "logprobs": null, "finish_reason": "stop"}],
    }))
}

pub(super) fn streamed_stop(stop: &StopReply<'_>) -> Vec<u8> {
    let base = json!({"id": stop.id, "created": stop.created, "model": stop.fields.model});
    let mut events = ending(&base, json!({"role": "assistant", "content": stop.text}), &stop.marks);
    if stop.fields.include_usage {
        let mut last = chunk(&base, json!([]));
        last["usage"] = no_usage();
        events += &unnamed(last);
    }
    (events + &unnamed(DONE)).into()
}

fn no_usage() -> Value {
    json!({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0})
}

fn chunk(base: &Value, choices: Value) -> Value {
    json!({
        "id": base["id"], "object": "chat.completion.chunk", "created": base["created"],
        "model": base["model"], "choices": choices,
    })
}

fn ending(base: &Value, delta: Value, marks: &Marks) -> String {
    let said = chunk(base, json!([{"index": 0, "delta": delta, "finish_reason": null}]));
    let finished = chunk(base, json!([{"index": 0, "delta": {}, "finish_reason": "stop"}]));
    unnamed(said) + &unnamed(marks.on(finished))
}

/// A stream from the provider.
#[derive(Default)]
pub(super) struct ChatStream {
    /// Half a call, or one choice among several, cannot be ended validly.
    uncuttable: bool,
    usage: Usage,
}

impl StreamReader for ChatStream {
    fn read(&mut self, data: &[u8], summary: &mut ReplySummary) -> Option<StreamEvent> {
        if is_done(data) {
            summary.has_ended = true;
            return Some(StreamEvent { finished: Some(self.reply()), ..StreamEvent::default() });
        }
        let chunk = Object::parse(data)?;
        self.usage.update(Usage::of(chunk.json("usage")));
        mixed::summarise(&chunk, summary);
        let mut said = String::new();
        for choice in Object::list(Some(chunk.json("choices")?)).flatten() {
            let delta = choice.object("delta");
            summarise_choice(&choice, &delta, summary);
            self.uncuttable |= choice.json("index").is_some_and(|index| index != "0")
                || delta.first(&["tool_calls", "function_call"]).is_some_and(|calls| calls != "[]")
                || choice.json("finish_reason").is_some();
            said.extend(delta.string("reasoning_content").or_else(|| delta.string("reasoning")));
            said.extend(delta.string("content"));
        }
        Some(StreamEvent { said: (!self.uncuttable).then_some(said), ..StreamEvent::default() })
    }

    fn reply(&self) -> ProviderReply {
        ProviderReply { usage: self.usage.counted, ..ProviderReply::default() }
    }

    fn cut(&self, last: &[u8], notice: &str, marks: &Marks) -> (Vec<u8>, ProviderReply) {
        let last = Object::parse(last).unwrap_or_default();
        let created = last.json("created").and_then(|time| time.parse::<serde_json::Number>().ok());
        let base =
            json!({"id": last.string("id"), "created": created, "model": last.string("model")});
        let events = ending(&base, json!({"content": format!("\n\n{notice}")}), marks);
        ((events + &unnamed(DONE)).into(), self.reply())
    }
}

pub(crate) fn is_done(data: &[u8]) -> bool {
    data.trim_ascii() == DONE.as_bytes()
}

/// Takes a choice, with its `message` or its `delta`.
pub(crate) fn summarise_choice(
    choice: &Object<'_>,
    message: &Object<'_>,
    summary: &mut ReplySummary,
) {
    let reason = choice.string("finish_reason").unwrap_or_default();
    summary.has_ended |= !reason.is_empty();
    summary.has_failed |= reason == "error";
    for field in ["content", "refusal", "audio", "images", "function_call"] {
        match message.json(field) {
            Some(list) if list.starts_with('[') => {
                for block in Object::list(Some(list)).flatten() {
                    mixed::summarise_block(&block, summary);
                }
            }
            Some(text) if !summary.answers => summary.text(&as_text(Some(text))),
            _ => {}
        }
    }
    for call in Object::list(message.json("tool_calls")).flatten() {
        let inner = Object::of(call.first(&["function", "custom"])).unwrap_or_default();
        if inner.string("name").is_some_and(|name| !name.is_empty()) {
            summary.call(call.json("id"), inner.json("name"));
        }
        summary.answers = true;
        summary.arguments(inner.first(&["arguments", "input"]));
    }
}

/// Some providers never send `[DONE]`, so the choices are followed too.
pub(super) fn read_progress(data: &[u8], progress: &mut StreamProgress) {
    let chunk = Object::parse(data).unwrap_or_default();
    for choice in Object::list(chunk.json("choices")).flatten() {
        let index = choice.json("index").and_then(|index| index.parse().ok()).unwrap_or(0);
        let reason = choice.string("finish_reason").unwrap_or_default();
        progress.choice(index, !reason.is_empty());
    }
    progress.event(chunk.json("choices").is_some(), is_done(data) || mixed::is_error(&chunk));
}
