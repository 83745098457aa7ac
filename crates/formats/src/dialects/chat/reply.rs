//! Chat Completions replies.

use serde_json::{Value, json};

use crate::dialects::mixed::{self, Usage};
use crate::dialects::sse::unnamed;
use crate::json::{Object, as_text, unquote};
use crate::message::OWN_TEXT;
use crate::reply::{Marks, StreamEvent, StreamProgress, StreamReader};
use crate::{ProviderReply, ReplySummary, StopReply};

pub(super) const DONE: &str = "[DONE]";
const REASONING: [&str; 2] = ["reasoning_content", "reasoning"];

pub(super) fn stop(stop: &StopReply<'_>) -> Value {
    let choice = |index| json!({"index": index, "message": said(stop), "logprobs": null, "finish_reason": "stop"});
    stop.marks.on(json!({
        "id": stop.id, "object": "chat.completion", "created": stop.created,
        "model": stop.fields.model, "usage": no_usage(),
        "choices": Vec::from_iter((0..stop.fields.choices()).map(choice)),
    }))
}

fn said(stop: &StopReply<'_>) -> Value {
    let mut message = json!({"role": "assistant", "content": null, "refusal": null});
    message[if stop.fields.is_structured { "refusal" } else { "content" }] =
        stop.text.as_str().into();
    // DeepSeek refuses a turn that comes back with none, and some other providers one that has it.
    if stop.fields.has_reasoning_content || stop.fields.model.to_lowercase().contains("deepseek") {
        message["reasoning_content"] = OWN_TEXT.into();
    }
    message
}

pub(super) fn streamed_stop(stop: &StopReply<'_>) -> Vec<u8> {
    let base = json!({"id": stop.id, "created": stop.created, "model": stop.fields.model});
    let choice = |index| ending(&base, index, said(stop), &stop.marks);
    let mut events: String = (0..stop.fields.choices()).map(choice).collect();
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

fn ending(base: &Value, index: usize, delta: Value, marks: &Marks) -> String {
    let said = chunk(base, json!([{"index": index, "delta": delta, "finish_reason": null}]));
    let finished = chunk(base, json!([{"index": index, "delta": {}, "finish_reason": "stop"}]));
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
            said.extend(delta.first(&REASONING).and_then(unquote));
            said.extend(delta.string("content"));
        }
        Some(StreamEvent { said: (!self.uncuttable).then_some(said), ..StreamEvent::default() })
    }

    fn reply(&self) -> ProviderReply {
        ProviderReply { usage: self.usage.total(), ..ProviderReply::default() }
    }

    fn cut(&self, last: &[u8], notice: &str, marks: &Marks) -> (Vec<u8>, ProviderReply) {
        let last = Object::parse(last).unwrap_or_default();
        let created = last.json("created").and_then(|time| time.parse::<serde_json::Number>().ok());
        let base =
            json!({"id": last.string("id"), "created": created, "model": last.string("model")});
        let events = ending(&base, 0, json!({"content": format!("\n\n{notice}")}), marks);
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
            Some(text) if summary.answers => summary.written += text.len().saturating_sub(2),
            Some(text) => summary.text(&as_text(Some(text))),
            None => {}
        }
    }
    summary.reasoning(message.first(&REASONING).unwrap_or_default().trim_matches('"'));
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
