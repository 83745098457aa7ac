//! Chat Completions replies.

use serde::Deserialize;
use serde_json::{Value, json};

use super::sse::unnamed;
use super::{Heard, Marks, Stop, Usage};
use crate::json::{Raw, parse, string};

const DONE: &str = "[DONE]";

pub(super) fn whole(stop: &Stop<'_>) -> Value {
    let message = json!({"role": "assistant", "content": stop.text, "refusal": null});
    stop.marks.on(json!({
        "id": stop.id, "object": "chat.completion", "created": stop.created,
        "model": stop.fields.model, "usage": no_usage(),
        "choices": [{"index": 0, "message": message, "logprobs": null, "finish_reason": "stop"}],
    }))
}

pub(super) fn streamed(stop: &Stop<'_>) -> String {
    let base = json!({"id": stop.id, "created": stop.created, "model": stop.fields.model});
    let mut events = ending(&base, json!({"role": "assistant", "content": stop.text}), &stop.marks);
    if stop.fields.include_usage {
        let mut last = chunk(&base, json!([]));
        last["usage"] = no_usage();
        events += &unnamed(last);
    }
    events + &unnamed(DONE)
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
#[derive(Debug, Default)]
pub(super) struct Stream {
    /// Half a call, or one choice among several, cannot be ended validly.
    uncuttable: bool,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Chunk<'a> {
    choices: Option<Vec<Choice<'a>>>,
    usage: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Choice<'a> {
    index: u64,
    delta: Delta<'a>,
    finish_reason: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    content: Raw<'a>,
    reasoning_content: Raw<'a>,
    reasoning: Raw<'a>,
    tool_calls: Raw<'a>,
    function_call: Raw<'a>,
}

impl Stream {
    pub fn read(&mut self, data: &[u8], usage: &mut Usage) -> Option<Heard> {
        if data.trim_ascii() == DONE.as_bytes() {
            return Some(Heard { ends: true, ..Heard::default() });
        }
        let chunk: Chunk<'_> = serde_json::from_slice(data).ok()?;
        usage.update(parse(chunk.usage));
        let mut said = String::new();
        for Choice { index, delta, finish_reason } in chunk.choices? {
            let calls = delta.tool_calls.or(delta.function_call).is_some_and(|c| c.get() != "[]");
            self.uncuttable |= index > 0 || calls || finish_reason.is_some();
            said.extend(string(delta.reasoning_content.or(delta.reasoning)));
            said.extend(string(delta.content));
        }
        Some(Heard { said: (!self.uncuttable).then_some(said), ..Heard::default() })
    }

    /// Ends the stream after the event `last`.
    pub fn cut(last: &[u8], notice: &str, marks: &Marks) -> String {
        let base = serde_json::from_slice(last).unwrap_or_default();
        ending(&base, json!({"content": format!("\n\n{notice}")}), marks) + &unnamed(DONE)
    }
}
