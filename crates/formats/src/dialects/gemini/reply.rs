//! Gemini replies. Each frame of a stream has the shape of a whole one.

use leeway_core::money::Usage;
use serde_json::{Value, json};

use super::request::CALL;
use crate::dialects::mixed;
use crate::dialects::sse::unnamed;
use crate::json::{Object, as_text};
use crate::reply::{Marks, StreamEvent, StreamProgress, StreamReader};
use crate::{ProviderReply, ReplySummary, StopReply};

pub(super) fn stop(stop: &StopReply<'_>) -> Value {
    let candidates = (0..stop.fields.choices()).map(|index| candidate(index, &stop.text));
    stop.marks.on(json!({
        "candidates": Vec::from_iter(candidates), "modelVersion": stop.fields.model, "responseId": stop.id,
        "usageMetadata": {"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0},
    }))
}

fn candidate(index: usize, text: &str) -> Value {
    json!({"index": index, "content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"})
}

pub(super) fn candidates<'a>(frame: &Object<'a>) -> impl Iterator<Item = Object<'a>> + use<'a> {
    Object::list(frame.json("candidates")).flatten()
}

pub(super) fn parts<'a>(candidate: &Object<'a>) -> impl Iterator<Item = Object<'a>> + use<'a> {
    Object::list(candidate.object("content").json("parts")).flatten()
}

pub(super) fn read_reply(reply: &Object<'_>, summary: &mut ReplySummary) -> ProviderReply {
    let mut stream = GeminiStream::default();
    stream.take(reply, summary);
    Object::list(Some(reply.raw)).flatten().for_each(|frame| drop(stream.take(&frame, summary)));
    stream.reply()
}

fn usage_in(frame: &Object<'_>) -> Option<Usage> {
    let usage = frame.object("usageMetadata");
    let count = |name| usage.json(name).and_then(|it| it.parse::<u64>().ok());
    let sum = |names: [_; 2]| names.into_iter().filter_map(count).fold(0, u64::saturating_add);
    count("promptTokenCount")?;
    let read = sum(["promptTokenCount", "toolUsePromptTokenCount"]);
    let written = sum(["candidatesTokenCount", "thoughtsTokenCount"]);
    Some(Usage::within(read, count("cachedContentTokenCount").unwrap_or(0), 0, written))
}

fn is_blocked(frame: &Object<'_>) -> bool {
    frame.object("promptFeedback").json("blockReason").is_some()
}

/// A stream from the provider.
#[derive(Default)]
pub(super) struct GeminiStream {
    /// A call, or one candidate among several, cannot be ended validly.
    uncuttable: bool,
    usage: Option<Usage>,
}

impl GeminiStream {
    /// Gives the frame's text.
    fn take(&mut self, frame: &Object<'_>, summary: &mut ReplySummary) -> String {
        self.usage = usage_in(frame).or(self.usage);
        summary.has_failed |= frame.json("error").is_some() || is_blocked(frame);
        let mut said = String::new();
        for candidate in candidates(frame) {
            let reason = candidate.string("finishReason");
            summary.has_ended |= reason.is_some();
            summary.has_failed |= !matches!(reason.as_deref(), None | Some("STOP" | "MAX_TOKENS"));
            self.uncuttable |=
                reason.is_some() || candidate.json("index").is_some_and(|it| it != "0");
            for part in parts(&candidate) {
                let text = part.json("text").map(|it| as_text(Some(it)));
                if let Some(call) = part.first(&CALL).and_then(|it| Object::of(Some(it)).ok()) {
                    summary.call(call.json("id"), call.json("name"));
                    summary.arguments(call.json("args"));
                    self.uncuttable = true;
                } else if part.json("thought") == Some("true") {
                    summary.reasoning(text.as_deref().unwrap_or_default());
                } else {
                    summary.answers |= text.is_none() && part.json("thoughtSignature").is_none();
                    summary.text(text.as_deref().unwrap_or_default());
                }
                said.extend(text);
            }
        }
        said
    }
}

impl StreamReader for GeminiStream {
    fn read(&mut self, data: &[u8], summary: &mut ReplySummary) -> Option<StreamEvent> {
        let said = self.take(&Object::parse(data)?, summary);
        // The usage may yet follow the last text, so only the end of the body finishes the reply.
        Some(StreamEvent { said: (!self.uncuttable).then_some(said), ..StreamEvent::default() })
    }

    fn reply(&self) -> ProviderReply {
        ProviderReply { usage: self.usage, ..ProviderReply::default() }
    }

    fn cut(&self, _: &[u8], notice: &str, marks: &Marks) -> (Vec<u8>, ProviderReply) {
        let ending = marks.on(json!({"candidates": [candidate(0, &format!("\n\n{notice}"))]}));
        (unnamed(ending).into(), self.reply())
    }
}

pub(super) fn read_progress(data: &[u8], progress: &mut StreamProgress) {
    let frame = Object::parse(data).unwrap_or_default();
    for candidate in candidates(&frame) {
        let index = candidate.json("index").and_then(|index| index.parse().ok()).unwrap_or(0);
        progress.choice(index, candidate.json("finishReason").is_some());
    }
    progress
        .event(frame.json("candidates").is_some(), is_blocked(&frame) || mixed::is_error(&frame));
}
