//! OpenAI Responses replies.

use serde::Deserialize;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::splice::item_events;
use crate::dialects::chat::reply::is_done;
use crate::dialects::mixed;
use crate::dialects::sse;
use crate::json::{Object, Patch, Raw, parse, string};
use crate::message::OWN_ID;
use crate::reply::{Marks, StreamEvent, StreamProgress, StreamReader};
use crate::{ProviderReply, ReplySummary, StopReply};

pub(super) fn stop(stop: &StopReply<'_>) -> Value {
    let usage = json!({
        "input_tokens": 0, "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": 0, "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": 0,
    });
    stop.marks.on(json!({
        "id": stop.id, "object": "response", "created_at": stop.created, "status": "completed",
        "model": stop.fields.model, "output": [stop_item(stop)],
        "error": null, "incomplete_details": null, "usage": usage,
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    }))
}

fn stop_item(stop: &StopReply<'_>) -> Value {
    let mut item = TextPlace::own(stop.unique, 0).item(Some(&stop.text));
    if stop.fields.is_structured {
        item["content"] = json!([{"type": "refusal", "refusal": stop.text}]);
    }
    item
}

pub(super) fn streamed_stop(reply: &StopReply<'_>) -> Vec<u8> {
    let mut created = stop(reply);
    created["status"] = "in_progress".into();
    created["output"] = json!([]);
    created["usage"] = Value::Null;
    let mut events = vec![json!({"type": "response.created", "response": created}).to_string()];
    events.extend(item_events(0, &stop_item(reply).to_string()));
    events.push(json!({"type": "response.completed", "response": stop(reply)}).to_string());
    numbered(&events, 0).into()
}

pub(super) fn error_event(error: Value, progress: &StreamProgress) -> Vec<u8> {
    let Value::Object(mut event) = error["error"].clone() else { return Vec::new() };
    // The SDKs raise on an `error` field, and type the event by its other fields.
    event.extend([("type".into(), "error".into()), ("error".into(), error["error"].clone())]);
    numbered(&[Value::from(event)], progress.next_number).into()
}

pub(super) fn numbered(events: &[impl ToString], first: u64) -> String {
    let number = |(index, event): (u64, &_)| {
        let number = first.saturating_add(index);
        sse::event(Patch::of(&ToString::to_string(event)).set("sequence_number", number))
    };
    (0..).zip(events).map(number).collect()
}

/// The place of a part of text in a response.
struct TextPlace {
    item_id: String,
    output_index: u64,
}

impl TextPlace {
    fn own(unique: u64, output_index: u64) -> Self {
        Self { item_id: format!("msg{OWN_ID}{unique:016x}"), output_index }
    }

    fn item(&self, text: Option<&str>) -> Value {
        json!({
            "id": self.item_id, "type": "message", "role": "assistant",
            "status": if text.is_some() { "completed" } else { "in_progress" },
            "content": Vec::from_iter(text.map(part)),
        })
    }

    fn opening(&self) -> [Value; 2] {
        [self.item_event("added", None), self.part_event("content_part.added", "part", part(""))]
    }

    /// The last `delta`, and the events that close the part and its item with the `whole` text.
    fn ending(&self, delta: &str, whole: &str) -> [Value; 4] {
        [
            self.part_event("output_text.delta", "delta", delta.into()),
            self.part_event("output_text.done", "text", whole.into()),
            self.part_event("content_part.done", "part", part(whole)),
            self.item_event("done", Some(whole)),
        ]
    }

    fn item_event(&self, stage: &str, text: Option<&str>) -> Value {
        item_event(stage, self.output_index, self.item(text))
    }

    fn part_event(&self, kind: &str, field: &str, value: Value) -> Value {
        json!({
            "type": format!("response.{kind}"), "item_id": self.item_id, field: value,
            "output_index": self.output_index, "content_index": 0, "logprobs": [],
        })
    }
}

fn item_event(stage: &str, output_index: u64, item: Value) -> Value {
    let kind = format!("response.output_item.{stage}");
    json!({"type": kind, "output_index": output_index, "item": item})
}

fn part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []})
}

/// A stream from the provider.
#[derive(Default)]
pub(super) struct ResponsesStream {
    /// The response as it was created, and its finished items with commas between them, as JSON.
    created: String,
    done: String,
    /// The text of the part that is being written.
    text: String,
    held: usize,
    next_number: u64,
    has_called: bool,
    open_items: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ResponsesEvent<'a> {
    #[serde(rename = "type")]
    kind: Raw<'a>,
    sequence_number: u64,
    response: Raw<'a>,
    item: Raw<'a>,
    item_id: Raw<'a>,
    output_index: u64,
    content_index: u64,
    delta: Raw<'a>,
}

impl StreamReader for ResponsesStream {
    fn held(&self) -> usize {
        self.created.len() + self.held
    }

    fn reply(&self) -> ProviderReply {
        ProviderReply { output: Some(format!("[{}]", self.done)), ..ProviderReply::default() }
    }

    fn read(&mut self, data: &[u8], summary: &mut ReplySummary) -> Option<StreamEvent> {
        let event: ResponsesEvent<'_> = serde_json::from_slice(data).ok()?;
        self.next_number = event.sequence_number.saturating_add(1);
        let mut read = StreamEvent::default();
        match string(event.kind)?.strip_prefix("response.")? {
            "created" => self.created = event.response?.get().into(),
            "output_item.added" => {
                self.open_items += 1;
                self.has_called |= parse::<Object<'_>>(event.item)?.json("call_id").is_some();
            }
            "output_item.done" => {
                self.open_items = self.open_items.saturating_sub(1);
                self.held += data.len();
                let item: Object<'_> = parse(event.item)?;
                mixed::summarise_block(&item, summary);
                self.done.extend([if self.done.is_empty() { "" } else { "," }, item.raw]);
            }
            "content_part.added" | "reasoning_summary_part.added" => {
                self.text.clear();
                read.begins = true;
            }
            kind @ ("output_text.delta"
            | "reasoning_text.delta"
            | "reasoning_summary_text.delta") => {
                let delta = string(event.delta)?;
                summary.answers |= kind == "output_text.delta" && !delta.trim().is_empty();
                self.held += delta.len();
                self.text.push_str(&delta);
                // A cut can finish one item, of which it knows one part.
                let can_end = !self.has_called && self.open_items == 1 && event.content_index == 0;
                read.said = can_end.then(|| delta.into());
            }
            "completed" | "incomplete" => {
                let response = parse(event.response)?;
                // Its items were counted as they ended.
                let written = summary.written;
                mixed::summarise(&response, summary);
                summary.written = written.max(summary.written - written);
                summary.has_ended = true;
                let mut reply = mixed::describe(&response);
                // Some providers do not give the items again at the end.
                reply.output =
                    reply.output.filter(|list| list != "[]").or_else(|| self.reply().output);
                read.finished = Some(reply);
            }
            _ => {}
        }
        Some(read)
    }

    /// The response is `completed`, because clients retry an `incomplete` one. Reasoning that was
    /// cut is marked in the one field that every client sends back, so that it can be kept from the
    /// provider, which would refuse it.
    fn cut(&self, last: &[u8], notice: &str, marks: &Marks) -> (Vec<u8>, ProviderReply) {
        let event: ResponsesEvent<'_> = serde_json::from_slice(last).unwrap_or_default();
        let item_id = string(event.item_id).unwrap_or_default();
        let output_index = event.output_index;
        let mut events = Vec::new();
        if string(event.kind).is_some_and(|kind| kind == "response.output_text.delta") {
            let whole = format!("{}\n\n{notice}", self.text);
            let text = TextPlace { item_id: item_id.into(), output_index };
            events.extend(text.ending(&whole[self.text.len()..], &whole));
        } else {
            let item = json!({"type": "reasoning", "id": item_id, "summary": [], "encrypted_content": OWN_ID});
            events.push(item_event("done", output_index, item));
            let text = TextPlace::own(xxh3_64(last), output_index.saturating_add(1));
            events.extend(text.opening().into_iter().chain(text.ending(notice, notice)));
        }
        let closed = events.iter().filter(|event| event["type"] == "response.output_item.done");
        let closed: Vec<_> = closed.map(|event| event["item"].to_string()).collect();
        let comma = if self.done.is_empty() { "" } else { "," };
        let output = format!("[{}{comma}{}]", self.done, closed.join(","));
        let created = Object::parse(self.created.as_bytes()).unwrap_or_default();
        let number = self.next_number.saturating_add(events.len() as u64);
        let ending =
            numbered(&events, self.next_number) + &completed(&created, &output, marks, number);
        (ending.into(), ProviderReply { output: Some(output), ..mixed::describe(&created) })
    }
}

/// The event that completes the response that was `created`. The provider's JSON is copied as text,
/// since a tree of it could take a hundred times its size.
fn completed(created: &Object<'_>, output: &str, marks: &Marks, number: u64) -> String {
    let own = marks.on(json!({"status": "completed"})).to_string();
    let mut response = Patch::of(created.raw).set("output", output);
    let own = Object::parse(own.as_bytes()).unwrap_or_default();
    own.for_each(|name, value| response.put(name, value));
    sse::event(format_args!(
        r#"{{"type":"response.completed","sequence_number":{number},"response":{response}}}"#
    ))
}

pub(super) fn read_progress(data: &[u8], progress: &mut StreamProgress) {
    if is_done(data) {
        return;
    }
    let event = Object::parse(data).unwrap_or_default();
    let number = event.json("sequence_number").and_then(|number| number.parse().ok());
    progress.next_number = number.unwrap_or(progress.next_number).saturating_add(1);
    let kind = event.string("type").unwrap_or_default();
    let ends = matches!(
        kind.strip_prefix("response."),
        Some("completed" | "incomplete" | "failed" | "cancelled" | "done")
    );
    progress.event(!kind.is_empty(), ends || mixed::is_error(&event));
}
