//! Chat Completions replies.

use serde_json::{Value, json};

use super::sse::unnamed;
use super::{Gist, Heard, Marks, Stop, Usage};
use crate::json::Object;

pub(super) const DONE: &str = "[DONE]";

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

impl Stream {
    pub fn read(&mut self, data: &[u8], usage: &mut Usage, gist: &mut Gist) -> Option<Heard> {
        if data.trim_ascii() == DONE.as_bytes() {
            gist.end();
            return Some(Heard { ends: true, ..Heard::default() });
        }
        let chunk = Object::parse(data)?;
        usage.update(Usage::of(chunk.get("usage")));
        gist.reply(&chunk);
        let mut said = String::new();
        for choice in Object::list(Some(chunk.get("choices")?)).flatten() {
            let delta = choice.object("delta");
            gist.choice(&choice, &delta);
            self.uncuttable |= choice.get("index").is_some_and(|index| index != "0")
                || delta.first(&["tool_calls", "function_call"]).is_some_and(|calls| calls != "[]")
                || choice.get("finish_reason").is_some();
            said.extend(delta.string("reasoning_content").or_else(|| delta.string("reasoning")));
            said.extend(delta.string("content"));
        }
        Some(Heard { said: (!self.uncuttable).then_some(said), ..Heard::default() })
    }

    /// Ends the stream after the event `last`.
    pub fn cut(last: &[u8], notice: &str, marks: &Marks) -> String {
        let last = Object::parse(last).unwrap_or_default();
        let created = last.get("created").and_then(|time| time.parse::<serde_json::Number>().ok());
        let base =
            json!({"id": last.string("id"), "created": created, "model": last.string("model")});
        ending(&base, json!({"content": format!("\n\n{notice}")}), marks) + &unnamed(DONE)
    }
}
