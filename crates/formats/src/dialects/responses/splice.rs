//! OpenAI Responses replies, taken apart and put together again. A piece is an item.
//!
//! Reasoning must be followed by the item that the provider put after it, and it has passed before
//! that is known. So the item that stands for a dropped call carries the call and its answer in its
//! id, and they take its place in every later request.

use xxhash_rust::xxh3::xxh3_64;

use super::reply::numbered;
use super::request::{MCP_SERVER, output_item, plain_message, read_call};
use crate::dialects::sse::event;
use crate::json::{Object, Patch, as_text, joined, list, quote};
use crate::message::{OWN_ID, own_id};
use crate::splice::{
    Answer, Draft, HeldCall, Note, Piece, PieceKind, Rewritten, Seen, Shown, Splicer,
};

/// The tool in whose JavaScript Codex has its commands and its patches.
const SCRIPT_TOOL: &str = "exec";

#[derive(Debug)]
pub(super) struct ResponsesSplicer;

fn call_in(item: &Object<'_>) -> Option<HeldCall> {
    let kind =
        item.string("type").filter(|kind| !kind.ends_with("_output") && kind != "program")?;
    let is_free_form = kind == "custom_tool_call";
    let lacks_its_id = (kind == "function_call").then(HeldCall::default);
    read_call(item, Some(kind)).map(|call| HeldCall::of(call, is_free_form)).or(lacks_its_id)
}

/// A call that has its output beside it was made by the provider.
fn pieces(items: &[Object<'_>]) -> Vec<Piece> {
    let outputs = items.iter().filter(|it| as_text(it.json("type")).ends_with("_output"));
    let answered = Vec::from_iter(outputs.filter_map(|it| it.string("call_id")));
    let piece = |item: &Object<'_>| {
        let call = call_in(item).filter(|call| answered.iter().all(|id| *id != call.id));
        let kind = match item.string("type").as_deref() {
            Some("message") => PieceKind::Text,
            Some("reasoning") => PieceKind::Leading,
            _ => call.map_or(PieceKind::Other, PieceKind::Call),
        };
        Piece { json: item.raw.into(), kind }
    };
    items.iter().map(piece).collect()
}

fn number(event: &Object<'_>, name: &str) -> Option<u64> {
    event.json(name)?.parse().ok()
}

fn response(reply: &Rewritten<'_>) -> String {
    let last = Object::of(Some(&reply.last.frame)).unwrap_or_default();
    let mut response = Patch::of(&reply.first.frame).without(&["output_text", "end_turn"]);
    for name in ["status", "incomplete_details", "usage"] {
        response = response.set(name, last.json(name).unwrap_or("null"));
    }
    response.set("output", list(reply.all_pieces().map(|it| &it.json))).to_string()
}

/// Each event of an item, without its number.
pub(super) fn item_events(index: u64, json: &str) -> Vec<String> {
    let item = Object::of(Some(json)).unwrap_or_default();
    let of = |kind: &str| {
        Patch::of("").set("type", quote(&format!("response.{kind}"))).set("output_index", index)
    };
    let inside = |kind: &str| of(kind).set_or_drop("item_id", item.json("id"));
    let mut added = Patch::of(json);
    let mut events = Vec::new();
    let streamed = match item.string("type").as_deref() {
        Some("function_call") => Some(("function_call_arguments", "arguments")),
        Some("custom_tool_call") => Some(("custom_tool_call_input", "input")),
        Some("message") => {
            added = added.set("content", "[]").set("status", quote("in_progress"));
            for (place, part) in Object::list(item.json("content")).flatten().enumerate() {
                let (kind, field) = match part.json("refusal") {
                    Some(_) => ("refusal", "refusal"),
                    None => ("output_text", "text"),
                };
                let of_part =
                    |kind: &str| inside(kind).set("content_index", place).set("logprobs", "[]");
                let text = part.json(field).unwrap_or(r#""""#);
                events.extend([
                    of_part("content_part.added")
                        .set("part", Patch::of(part.raw).set(field, r#""""#)),
                    of_part(&format!("{kind}.delta")).set("delta", text),
                    of_part(&format!("{kind}.done")).set(field, text),
                    of_part("content_part.done").set("part", part.raw),
                ]);
            }
            None
        }
        _ => None,
    };
    if let Some((kind, field)) = streamed {
        let text = item.json(field).unwrap_or(r#""""#);
        added = added.set(field, r#""""#);
        events.push(inside(&format!("{kind}.delta")).set("delta", text));
        events.push(
            inside(&format!("{kind}.done")).set(field, text).set_or_drop("name", item.json("name")),
        );
    }
    events.insert(0, of("output_item.added").set("item", added));
    events.push(of("output_item.done").set("item", json));
    events.iter().map(Patch::to_string).collect()
}

impl Splicer for ResponsesSplicer {
    fn marks(&self) -> &'static [&'static str] {
        &[r#""call_id""#, r#"_call""#]
    }

    fn look(&self, events: &[Object<'_>], seen: &mut Seen) {
        for event in events {
            let listed = event.json("output").or(event.object("response").json("output"));
            for item in Object::list(listed).flatten().chain([event.object("item")]) {
                let kind = as_text(item.json("type"));
                match call_in(&item) {
                    Some(call) => {
                        let is_a_script = call.is_free_form && call.tool == SCRIPT_TOOL;
                        seen.out_of_reach.extend(is_a_script.then(|| SCRIPT_TOOL.into()));
                        seen.call(call);
                    }
                    None if kind.ends_with("_call") => {
                        seen.out_of_reach.push(item.string("name").unwrap_or(kind).into());
                    }
                    None => {}
                }
            }
        }
    }

    fn read_stream(&self, sent: &[Object<'_>], held: &[Object<'_>]) -> Option<Draft> {
        let is_the_end = |it: &&Object<'_>| {
            let kind = as_text(it.json("type"));
            matches!(kind.strip_prefix("response."), Some("completed" | "incomplete" | "done"))
        };
        let response = held.iter().rfind(is_the_end)?.object("response");
        let mut items = std::collections::BTreeMap::new();
        // Some clients go by the items' events, and others by the response at the end.
        let ended = Object::list(response.json("output")).flatten();
        items.extend((0..).zip(ended));
        for event in sent.iter().chain(held).filter(|it| it.json("item").is_some()) {
            let (index, item) = (number(event, "output_index")?, event.object("item"));
            if as_text(event.json("type")).ends_with(".done") {
                let other = items.insert(index, item).and_then(|it| call_in(&it));
                if other
                    .is_some_and(|other| call_in(&items[&index]).is_none_or(|it| it.id != other.id))
                {
                    return None;
                }
            } else {
                items.entry(index).or_insert(item);
            }
        }
        let next_index = sent
            .iter()
            .filter_map(|it| number(it, "output_index"))
            .max()
            .map_or(0, |it| it.saturating_add(1));
        let is_begun =
            |it: &&Object<'_>| number(it, "output_index").is_some_and(|it| it < next_index);
        Some(Draft {
            id: response.string("id").map(Into::into),
            sent: items.range(..next_index).count(),
            pieces: pieces(&Vec::from_iter(items.into_values())),
            next_index,
            next_number: sent
                .last()
                .and_then(|it| number(it, "sequence_number"))
                .map_or(0, |it| it.saturating_add(1)),
            leftovers: held.iter().filter(is_begun).map(|it| it.raw.into()).collect(),
            frame: response.raw.into(),
            is_a_list: false,
        })
    }

    fn read_whole(&self, reply: &[Object<'_>]) -> Option<Draft> {
        let [only] = reply else { return None };
        let items = Object::list(Some(only.json("output")?)).collect::<Result<Vec<_>, _>>().ok()?;
        let id = only.string("id").map(Into::into);
        Some(Draft { id, pieces: pieces(&items), frame: only.raw.into(), ..Draft::default() })
    }

    fn note(&self, note: &Note<'_>) -> Option<String> {
        let upstream = match note.answer {
            Some(answer) => joined([&answer.json, &self.results(std::slice::from_ref(answer))]),
            None => plain_message(note.text),
        };
        let id = |prefix| quote(&own_id(prefix, xxh3_64(upstream.as_bytes()), &upstream));
        let text = quote(note.text);
        let part = match note.shown {
            Shown::AsText => format!(r#"{{"type":"output_text","text":{text},"annotations":[]}}"#),
            Shown::AsRefusal => format!(r#"{{"type":"refusal","refusal":{text}}}"#),
            Shown::Not => {
                let hidden = Patch::of(r#"{"type":"reasoning","summary":[]}"#).set("id", id("rs"));
                return Some(hidden.set("encrypted_content", quote(OWN_ID)).to_string());
            }
        };
        let message = Patch::of(r#"{"type":"message","role":"assistant","status":"completed"}"#);
        Some(message.set("id", id("msg")).set("content", list([part])).to_string())
    }

    fn keeps_notes_in_place(&self) -> bool {
        true
    }

    fn edit(&self, json: &str, call: &HeldCall) -> String {
        let item = Object::of(Some(json)).unwrap_or_default();
        let field = ["input", "action", "operation"].into_iter().find(|it| item.json(it).is_some());
        let field = field.unwrap_or("arguments");
        let is_text = item.json(field).is_none_or(|it| it.starts_with('"'));
        let arguments = if is_text { quote(&call.arguments) } else { call.arguments.clone() };
        let mut edited = Patch::of(json).set(field, arguments);
        if call_in(&item).is_some_and(|it| it.tool != call.tool) {
            let parts = call.tool.rsplit_once("__").filter(|it| it.0.starts_with(MCP_SERVER));
            edited = edited
                .set("name", quote(parts.map_or(&call.tool, |it| it.1)))
                .set_or_drop("namespace", parts.map(|it| quote(it.0)));
        }
        edited.to_string()
    }

    fn write_stream(&self, reply: &Rewritten<'_>) -> String {
        let mut events = reply.first.leftovers.clone();
        for (index, piece) in (reply.first.next_index..=u64::MAX).zip(reply.pieces) {
            events.extend(item_events(index, &piece.json));
        }
        let last = Object::of(Some(&reply.last.frame)).unwrap_or_default();
        let is_cut_off = last.string("status").is_some_and(|it| it == "incomplete");
        let kind = if is_cut_off { "incomplete" } else { "completed" };
        events.push(format!(r#"{{"type":"response.{kind}","response":{}}}"#, response(reply)));
        numbered(&events, reply.first.next_number)
    }

    fn write_whole(&self, reply: &Rewritten<'_>) -> String {
        response(reply)
    }

    /// Comments do not reset Codex's timer. The number stays, so that the held events can follow as they are.
    fn keep_alive(&self, first: &Object<'_>, last: &Object<'_>) -> String {
        let Some(response) = first.json("response") else { return ": waiting\n\n".into() };
        let response = Patch::of(response).without(&["instructions"]).set("tools", "[]");
        let progress = Patch::of(r#"{"type":"response.in_progress"}"#).set("response", response);
        event(progress.set_or_drop("sequence_number", last.json("sequence_number")))
    }

    fn turn(&self, draft: &Draft) -> String {
        draft.joined()
    }

    fn results(&self, answers: &[Answer]) -> String {
        joined(answers.iter().map(|Answer { json, text, is_error }| {
            let call = Object::of(Some(json)).unwrap_or_default();
            let kind = format!("{}_output", as_text(call.json("type")));
            let output = output_item(&kind, &as_text(call.json("call_id")), text, *is_error);
            Patch::of(&output).set_or_drop("caller", call.json("caller")).to_string()
        }))
    }
}
