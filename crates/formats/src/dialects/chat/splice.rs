//! Chat Completions replies, taken apart and put together again.
//!
//! A piece is an entry of `tool_calls`, or some other fields of the message.

use super::reply::DONE;
use super::request::listed;
use crate::dialects::sse::{event, unnamed};
use crate::json::{Object, Patch, as_text, joined, list, quote};
use crate::splice::{
    Answer, Draft, HeldCall, Note, Piece, PieceKind, Rewritten, Seen, Shown, Splicer,
};

const CALLS: &str = "tool_calls";
/// The field of the API's first years, which has one call with no id.
const LEGACY: &str = "function_call";
const TEXTS: [&str; 4] = ["content", "refusal", "annotations", "audio"];

#[derive(Debug)]
pub(super) struct ChatSplicer;

/// A call, as far as its deltas have come.
#[derive(Default)]
struct Growing<'a> {
    index: Option<&'a str>,
    id: Option<&'a str>,
    /// Its first delta.
    first: &'a str,
    is_custom: bool,
    is_legacy: bool,
    name: String,
    /// What is between the quotes of a JSON string, since a delta may end in half a character.
    arguments: String,
}

impl<'a> Growing<'a> {
    /// Takes the calls in a message or a delta.
    fn take(calls: &mut Vec<Self>, delta: &Object<'a>) {
        for entry in Object::list(delta.json(CALLS)).flatten() {
            let (index, id) = (entry.json("index"), entry.json("id").filter(|id| *id != r#""""#));
            // Some providers give every call the index 0, and some give none.
            let known = calls.iter().rposition(|it| {
                it.index == index && (id.is_none() || it.id.is_none() || it.id == id)
            });
            let inner = Object::of(entry.first(&["function", "custom"])).unwrap_or_default();
            let known = known.filter(|_| index.is_some() || inner.json("name").is_none());
            let call = match known {
                Some(place) => &mut calls[place],
                None => calls.push_mut(Self { index, first: entry.raw, ..Self::default() }),
            };
            call.id = call.id.or(id);
            call.is_custom |= entry.json("custom").is_some();
            call.grow(&inner);
        }
        let legacy = delta.object(LEGACY);
        if ["name", "arguments"].iter().any(|name| !as_text(legacy.json(name)).is_empty()) {
            let call = match calls.iter().position(|it| it.is_legacy) {
                Some(place) => &mut calls[place],
                None => calls.push_mut(Self { is_legacy: true, ..Self::default() }),
            };
            call.grow(&legacy);
        }
    }

    fn grow(&mut self, inner: &Object<'_>) {
        let name = inner.string("name").unwrap_or_default();
        if name != self.name {
            self.name += &name;
        }
        if let Some(more) = inner.first(&["arguments", "input"]) {
            let more = if more.starts_with('"') { more.into() } else { quote(more) };
            self.arguments += &more[1..more.len() - 1];
        }
    }

    fn fields(&self) -> [&'static str; 2] {
        if self.is_custom { ["custom", "input"] } else { ["function", "arguments"] }
    }

    fn piece(&self) -> Piece {
        let [outer, field] = self.fields();
        let inner = format!(r#"{{"name":{},"{field}":"{}"}}"#, quote(&self.name), self.arguments);
        let json = match self.is_legacy {
            true => Patch::of("").set(LEGACY, "true"),
            false => Patch::of(self.first).set_or_drop("id", self.id).set("type", quote(outer)),
        };
        let json = json.without(&["index"]).set(outer, inner).to_string();
        let call =
            HeldCall::of(listed(&Object::of(Some(&json)).unwrap_or_default()), self.is_custom);
        Piece { json, kind: PieceKind::Call(call) }
    }
}

fn choices<'a>(events: &[Object<'a>]) -> impl Iterator<Item = Object<'a>> {
    events.iter().flat_map(|event| Object::list(event.json("choices")).flatten())
}

fn said<'a>(choice: &Object<'a>) -> Object<'a> {
    Object::of(choice.first(&["delta", "message"])).unwrap_or_default()
}

fn calls_in<'a>(events: &[Object<'a>], mut calls: Vec<Growing<'a>>) -> Vec<Growing<'a>> {
    choices(events).for_each(|choice| Growing::take(&mut calls, &said(&choice)));
    calls
}

/// All that the events have beside calls: their reasoning, and their text.
fn words_in(events: &[Object<'_>]) -> impl Iterator<Item = Piece> {
    let [mut reasoning, mut text] = ["", ""].map(Patch::of);
    for choice in choices(events) {
        said(&choice).for_each(|name, value| match name {
            _ if matches!(value, "null" | r#""""# | "[]") => {}
            "role" | CALLS | LEGACY => {}
            _ if TEXTS.contains(&name) => text.grow(name, value),
            _ => reasoning.grow(name, value),
        });
    }
    let words = [(reasoning, PieceKind::Signed), (text, PieceKind::Text)].into_iter();
    words.filter(|it| !it.0.is_empty()).map(|(json, kind)| Piece { json: json.to_string(), kind })
}

fn is_legacy(json: &str) -> bool {
    Object::of(Some(json)).is_ok_and(|it| it.json(LEGACY).is_some())
}

/// The field of a message that holds a call, and the call as it stands there.
fn placed(json: &str, index: Option<u64>) -> (&'static str, String) {
    match is_legacy(json) {
        true => (LEGACY, Object::of(Some(json)).unwrap_or_default().object("function").raw.into()),
        false => (CALLS, format!("[{}]", Patch::of(json).set_or_drop("index", index))),
    }
}

fn message<'a>(pieces: impl Iterator<Item = &'a Piece>) -> String {
    let mut message = Patch::of(r#"{"role":"assistant","content":null}"#);
    for piece in pieces {
        if piece.call().is_some() {
            let (field, call) = placed(&piece.json, None);
            message.grow(field, &call);
        } else {
            let fields = Object::of(Some(&piece.json)).unwrap_or_default();
            fields.for_each(|name, value| message.grow(name, value));
        }
    }
    message.to_string()
}

fn finish_reason(reply: &Rewritten<'_>) -> String {
    let frame = Object::of(Some(&reply.last.frame)).unwrap_or_default();
    let reason = choices(&[frame]).find_map(|it| it.string("finish_reason"));
    quote(match reason.as_deref() {
        Some(CALLS | LEGACY) | None if !reply.has_calls() => "stop",
        reason => reason.unwrap_or(CALLS),
    })
}

/// The pieces, where the first call has the signature that Gemini gave to one that was dropped.
fn with_signature(reply: &Rewritten<'_>) -> Vec<Piece> {
    const SIGNATURE: &str = "extra_content";
    let mut pieces = reply.pieces.to_vec();
    let unsent = &reply.last.pieces[reply.last.sent..];
    let signature = unsent.iter().find_map(|it| Object::of(Some(&it.json)).ok()?.json(SIGNATURE));
    if let Some((first, signature)) =
        pieces.iter_mut().find(|it| it.call().is_some()).zip(signature)
    {
        first.json = Patch::of(&first.json).set(SIGNATURE, signature).to_string();
    }
    pieces
}

fn chunk(frame: &str, delta: &str, reason: &str) -> String {
    let choice = format!(r#"[{{"index":0,"delta":{delta},"finish_reason":{reason}}}]"#);
    event(Patch::of(frame).without(&["usage"]).set("choices", choice))
}

impl Splicer for ChatSplicer {
    fn marks(&self) -> &'static [&'static str] {
        &[r#""tool_calls""#, r#""function_call""#]
    }

    fn look(&self, events: &[Object<'_>], seen: &mut Seen) {
        let has_ended = choices(events).any(|it| it.json("finish_reason").is_some());
        for call in calls_in(events, Vec::new()) {
            let begins = call.id.is_some() || call.is_legacy;
            // A name with no id may go on with one that has passed.
            seen.is_in_doubt |= !call.name.is_empty() && !begins;
            if begins && call.arguments.is_empty() && !has_ended {
                seen.is_unfinished = true;
            }
            seen.tools.extend(Some(call.name).filter(|name| !name.is_empty()));
        }
    }

    fn read_stream(&self, sent: &[Object<'_>], held: &[Object<'_>]) -> Option<Draft> {
        if choices(sent).chain(choices(held)).any(|it| it.json("index").is_some_and(|it| it != "0"))
        {
            return None;
        }
        let begun = calls_in(sent, Vec::new());
        let lengths = Vec::from_iter(begun.iter().map(|call| call.arguments.len()));
        let calls = calls_in(held, begun);
        let (begun, new) = calls.split_at(lengths.len());
        let mut draft = Draft::default();
        draft.pieces.extend(words_in(sent).chain(begun.iter().map(Growing::piece)));
        draft.sent = draft.pieces.len();
        draft.pieces.extend(words_in(held).chain(new.iter().map(Growing::piece)));
        if !choices(sent).any(|it| said(&it).json("role").is_some()) {
            draft.leftovers.push(r#"{"role":"assistant"}"#.into());
        }
        for (call, length) in begun.iter().zip(lengths) {
            let index = call.index.and_then(|it| it.parse().ok()).unwrap_or(draft.next_index);
            draft.next_index = draft.next_index.max(index.saturating_add(1));
            let ([outer, field], rest) = (call.fields(), &call.arguments[length..]);
            let entry = format!(r#"{{"index":{index},"{outer}":{{"{field}":"{rest}"}}}}"#);
            draft
                .leftovers
                .extend((!rest.is_empty()).then(|| format!(r#"{{"{CALLS}":[{entry}]}}"#)));
        }
        let has_ended = |it: &&Object<'_>| {
            choices(std::slice::from_ref(it)).any(|it| it.json("finish_reason").is_some())
        };
        let last = held.iter().rfind(has_ended).or(held.last())?;
        let usage = held.iter().rev().find_map(|it| it.json("usage"));
        draft.frame = Patch::of(last.raw).set_or_drop("usage", usage).to_string();
        Some(draft)
    }

    fn read_whole(&self, reply: &[Object<'_>]) -> Option<Draft> {
        let [only] = reply else { return None };
        let calls = calls_in(reply, Vec::new());
        let pieces = words_in(reply).chain(calls.iter().map(Growing::piece)).collect();
        // Entries that share an index would have been taken for one.
        let listed = choices(reply).map(|it| Object::list(said(&it).json(CALLS)).count());
        let is_read = Vec::from_iter(listed) == [calls.iter().filter(|it| !it.is_legacy).count()];
        is_read.then(|| Draft { pieces, frame: only.raw.into(), ..Draft::default() })
    }

    fn note(&self, note: &Note<'_>) -> Option<String> {
        let field = if note.shown == Shown::AsRefusal { "refusal" } else { "content" };
        (note.shown != Shown::Not).then(|| format!(r#"{{"{field}":{}}}"#, quote(note.text)))
    }

    fn edit(&self, json: &str, call: &HeldCall) -> String {
        let [outer, field] =
            Growing { is_custom: call.is_free_form, ..Growing::default() }.fields();
        let inner = Patch::of("").set("name", quote(&call.tool)).set(field, quote(&call.arguments));
        Patch::of(json).set(outer, inner).to_string()
    }

    fn write_stream(&self, reply: &Rewritten<'_>) -> String {
        let frame = &reply.first.frame;
        let mut indexes = reply.first.next_index..;
        let deltas = with_signature(reply).into_iter().map(|piece| match piece.call() {
            Some(_) => {
                let (field, call) = placed(&piece.json, indexes.next());
                format!(r#"{{"{field}":{call}}}"#)
            }
            None => piece.json,
        });
        let deltas = reply.first.leftovers.iter().cloned().chain(deltas);
        let mut events: String = deltas.map(|delta| chunk(frame, &delta, "null")).collect();
        events += &chunk(frame, "{}", &finish_reason(reply));
        if let Some(usage) = Object::of(Some(&reply.last.frame)).unwrap_or_default().json("usage") {
            events += &event(Patch::of(frame).set("choices", "[]").set("usage", usage));
        }
        events + &unnamed(DONE)
    }

    fn write_whole(&self, reply: &Rewritten<'_>) -> String {
        let choice = Patch::of(r#"{"index":0,"logprobs":null}"#)
            .set("message", message(with_signature(reply).iter()))
            .set("finish_reason", finish_reason(reply));
        Patch::of(&reply.last.frame).set("choices", list([choice.to_string()])).to_string()
    }

    fn keep_alive(&self, _: &Object<'_>, _: &Object<'_>) -> String {
        ": waiting\n\n".into()
    }

    fn turn(&self, draft: &Draft) -> String {
        message(draft.pieces.iter())
    }

    fn results(&self, answers: &[Answer]) -> String {
        joined(answers.iter().map(|answer| {
            let call = Object::of(Some(&answer.json)).unwrap_or_default();
            let result = match is_legacy(&answer.json) {
                true => Patch::of(r#"{"role":"function"}"#)
                    .set_or_drop("name", call.object("function").json("name")),
                false => {
                    Patch::of(r#"{"role":"tool"}"#).set_or_drop("tool_call_id", call.json("id"))
                }
            };
            result.set("content", quote(&answer.text)).to_string()
        }))
    }
}
