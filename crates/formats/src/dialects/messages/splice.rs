//! Anthropic Messages replies, taken apart and put together again. A piece is a block.

use super::TEXT_BLOCK;
use crate::dialects::mixed;
use crate::dialects::sse::event;
use crate::json::{Object, Patch, as_text, list, quote};
use crate::message::Part;
use crate::splice::{
    Answer, Draft, HeldCall, Note, Piece, PieceKind, Rewritten, Seen, Shown, Splicer,
};

const CALL: &str = "tool_use";

#[derive(Debug)]
pub(super) struct MessagesSplicer;

/// A block, as far as its deltas have come.
struct Growing<'a> {
    /// None if it came whole with the start of the message.
    index: Option<&'a str>,
    fields: Patch<'a>,
    /// What is between the quotes of a JSON string.
    input: String,
}

fn call_in(block: &Object<'_>) -> Option<HeldCall> {
    let text = |name| as_text(block.json(name));
    let call = || HeldCall::of(Part::call(text("id"), text("name"), block.json("input")), false);
    (text("type") == CALL).then(call)
}

fn piece(json: String) -> Piece {
    let block = Object::of(Some(&json)).unwrap_or_default();
    let kind = match block.string("type").as_deref() {
        Some(TEXT_BLOCK) => PieceKind::Text,
        Some("thinking" | "redacted_thinking") => PieceKind::Signed,
        _ => call_in(&block).map_or(PieceKind::Other, PieceKind::Call),
    };
    Piece { json, kind }
}

impl<'a> Growing<'a> {
    fn take(blocks: &mut Vec<Self>, event: &Object<'a>) {
        let index = event.json("index");
        let begun = |index, json| Self { index, fields: Patch::of(json), input: String::new() };
        let early = Object::list(event.object("message").json("content")).flatten();
        blocks.extend(early.map(|block| begun(None, block.raw)));
        blocks.extend(event.json("content_block").map(|block| begun(index, block)));
        let Some(block) = blocks.iter_mut().rfind(|it| index.is_some() && it.index == index) else {
            return;
        };
        event.object("delta").for_each(|name, value| match name {
            "type" => {}
            "partial_json" if value.starts_with('"') => block.input += &value[1..value.len() - 1],
            "citation" => block.fields.grow("citations", &format!("[{value}]")),
            _ => block.fields.grow(name, value),
        });
    }

    fn piece(self) -> Piece {
        let input = as_text(Some(&format!("\"{}\"", self.input))).into_owned();
        if input.trim().is_empty() {
            return piece(self.fields.to_string());
        }
        // A reply that ran out of tokens ends in half an object.
        let whole = Object::parse(input.as_bytes()).filter(|it| it.raw == input.trim());
        let mut piece =
            piece(self.fields.set("input", whole.map_or("{}", |it| it.raw)).to_string());
        if let PieceKind::Call(call) = &mut piece.kind {
            call.arguments = input;
        }
        piece
    }
}

/// The blocks that these events make up, as a message of a transcript.
pub(super) fn message_of(events: &[Object<'_>]) -> String {
    let mut blocks = Vec::new();
    events.iter().for_each(|event| Growing::take(&mut blocks, event));
    let pieces = blocks.into_iter().map(Growing::piece).collect();
    MessagesSplicer.turn(&Draft { pieces, ..Draft::default() })
}

/// Left at `tool_use` with no call, Claude Code would discard the text and ask for the call again.
fn with_stop_reason<'a>(fields: &Object<'a>, reply: &Rewritten<'_>) -> Patch<'a> {
    let patch = Patch::of(fields.raw);
    match fields.string("stop_reason").as_deref() {
        Some(CALL) if !reply.has_calls() => patch.set("stop_reason", quote("end_turn")),
        _ => patch,
    }
}

fn block_events(index: u64, json: &str) -> String {
    let block = Object::of(Some(json)).unwrap_or_default();
    let mut start = Patch::of(json);
    let mut deltas = Vec::new();
    for field in ["text", "thinking", "signature"] {
        if let Some(value) = block.json(field) {
            start = start.set(field, r#""""#);
            deltas.push(format!(r#"{{"type":"{field}_delta","{field}":{value}}}"#));
        }
    }
    if let Some(input) = block.json("input") {
        start = start.set("input", "{}");
        deltas.push(format!(r#"{{"type":"input_json_delta","partial_json":{}}}"#, quote(input)));
    }
    let of_block = |stage, rest: String| {
        event(format!(r#"{{"type":"content_block_{stage}","index":{index}{rest}}}"#))
    };
    let deltas = deltas.iter().map(|delta| of_block("delta", format!(r#","delta":{delta}"#)));
    of_block("start", format!(r#","content_block":{start}"#))
        + &String::from_iter(deltas)
        + &of_block("stop", String::new())
}

impl Splicer for MessagesSplicer {
    fn marks(&self) -> &'static [&'static str] {
        &[r#"tool_use""#]
    }

    fn look(&self, events: &[Object<'_>], seen: &mut Seen) {
        for event in events {
            let listed = event.json("content").or(event.object("message").json("content"));
            for block in Object::list(listed).flatten().chain([event.object("content_block")]) {
                if let Some(call) = call_in(&block) {
                    seen.call(call);
                } else if as_text(block.json("type")).ends_with(CALL) {
                    seen.out_of_reach.push(as_text(block.json("name")).into());
                }
            }
        }
    }

    fn read_stream(&self, sent: &[Object<'_>], held: &[Object<'_>]) -> Option<Draft> {
        let mut blocks = Vec::new();
        sent.iter().for_each(|event| Growing::take(&mut blocks, event));
        let mut draft =
            Draft { sent: blocks.len(), next_index: blocks.len() as u64, ..Draft::default() };
        for event in held {
            Growing::take(&mut blocks, event);
            // Some providers give several blocks one index.
            let block =
                blocks.iter().rposition(|it| it.index.is_some() && it.index == event.json("index"));
            if block.is_some_and(|place| place < draft.sent) {
                draft.leftovers.push(event.raw.into());
            } else if let Some(message) = event.json("message") {
                let empty = Patch::of(message).set("content", "[]").set("stop_reason", "null");
                draft.leftovers.push(Patch::of(event.raw).set("message", empty).to_string());
            }
        }
        draft.pieces = blocks.into_iter().map(Growing::piece).collect();
        let start =
            sent.iter().chain(held).find(|it| it.json("message").is_some())?.object("message");
        draft.id = start.string("id").map(Into::into);
        // A program's call comes whole with the start, and then no delta follows.
        let delta = Patch::of("")
            .set_or_drop("stop_reason", start.json("stop_reason"))
            .set_or_drop("container", start.json("container"));
        let made_up =
            format!(r#"{{"type":"message_delta","delta":{delta},"usage":{{"output_tokens":0}}}}"#);
        let is = |kind: &'static str| move |it: &&Object<'_>| as_text(it.json("type")) == kind;
        draft.frame = held.iter().rfind(is("message_delta")).map_or(made_up, |it| it.raw.into());
        held.iter().find(is("message_stop")).map(|_| draft)
    }

    fn read_whole(&self, reply: &[Object<'_>]) -> Option<Draft> {
        let [only] = reply else { return None };
        let blocks =
            Object::list(Some(only.json("content")?)).map(|it| Some(piece(it.ok()?.raw.into())));
        let id = only.string("id").map(Into::into);
        Some(Draft {
            id,
            pieces: blocks.collect::<Option<_>>()?,
            frame: only.raw.into(),
            ..Draft::default()
        })
    }

    fn note(&self, note: &Note<'_>) -> Option<String> {
        (note.shown != Shown::Not).then(|| mixed::text_block(TEXT_BLOCK, &quote(note.text)))
    }

    fn edit(&self, json: &str, call: &HeldCall) -> String {
        Patch::of(json).set("name", quote(&call.tool)).set("input", &call.arguments).to_string()
    }

    fn write_stream(&self, reply: &Rewritten<'_>) -> String {
        let blocks = (reply.first.next_index..).zip(reply.pieces);
        let ending = Object::of(Some(&reply.last.frame)).unwrap_or_default();
        let delta = with_stop_reason(&ending.object("delta"), reply);
        String::from_iter(reply.first.leftovers.iter().map(event))
            + &String::from_iter(blocks.map(|(index, piece)| block_events(index, &piece.json)))
            + &event(Patch::of(ending.raw).set("delta", delta))
            + &event(r#"{"type":"message_stop"}"#)
    }

    fn write_whole(&self, reply: &Rewritten<'_>) -> String {
        with_stop_reason(&Object::of(Some(&reply.last.frame)).unwrap_or_default(), reply)
            .set_or_drop("id", reply.first.id.as_deref().map(quote))
            .set("content", list(reply.pieces.iter().map(|it| &it.json)))
            .to_string()
    }

    /// Claude Code gives up on a stream that has only pings.
    fn keep_alive(&self, first: &Object<'_>, _: &Object<'_>) -> String {
        let Some(usage) = first.object("message").json("usage") else {
            return event(r#"{"type":"ping"}"#);
        };
        let written =
            Object::of(Some(usage)).unwrap_or_default().json("output_tokens").unwrap_or("0");
        let delta = r#"{"stop_reason":null,"stop_sequence":null}"#;
        event(format!(
            r#"{{"type":"message_delta","delta":{delta},"usage":{{"output_tokens":{written}}}}}"#
        ))
    }

    fn turn(&self, draft: &Draft) -> String {
        format!(r#"{{"role":"assistant","content":[{}]}}"#, draft.joined())
    }

    fn results(&self, answers: &[Answer]) -> String {
        let results = answers.iter().map(|Answer { json, text, is_error }| {
            let id = Object::of(Some(json)).unwrap_or_default().json("id");
            let result = Patch::of(r#"{"type":"tool_result"}"#).set_or_drop("tool_use_id", id);
            result.set("content", quote(text)).set("is_error", is_error).to_string()
        });
        format!(r#"{{"role":"user","content":{}}}"#, list(results))
    }
}
