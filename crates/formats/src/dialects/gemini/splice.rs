//! Gemini replies, taken apart and put together again. A piece is a part.

use super::reply::{candidates, parts};
use super::request::{CALL, read_part};
use crate::dialects::sse::event;
use crate::json::{Object, Patch, list, quote};
use crate::message::Part;
use crate::splice::{
    Answer, Draft, HeldCall, Note, Piece, PieceKind, Rewritten, Seen, Shown, Splicer,
};

const SIGNATURE: &str = "thoughtSignature";
/// What Google takes in the place of a signature, on a call that its model did not make so.
const UNSIGNED: &str = r#""skip_thought_signature_validator""#;

#[derive(Debug)]
pub(super) struct GeminiSplicer;

fn object(json: &str) -> Object<'_> {
    Object::of(Some(json)).unwrap_or_default()
}

fn call_in<'a>(part: &Object<'a>) -> Object<'a> {
    Object::of(part.first(&CALL)).unwrap_or_default()
}

fn pieces(frames: &[Object<'_>]) -> impl Iterator<Item = Piece> {
    frames.iter().flat_map(candidates).flat_map(|it| parts(&it)).map(|part| {
        let kind = match read_part(&part) {
            Some(Part::Text(text)) if !text.is_empty() => PieceKind::Text,
            Some(call @ (Part::Call { .. } | Part::Nameless)) => {
                PieceKind::Call(HeldCall::of(call, false))
            }
            _ => PieceKind::Other,
        };
        Piece { json: part.raw.into(), kind }
    })
}

/// All the pieces go in one frame, since Google's SDK makes a turn of each.
fn frame(reply: &Rewritten<'_>) -> String {
    let mut pieces = reply.pieces.to_vec();
    let has_sent_a_call =
        reply.first.pieces[..reply.first.sent].iter().any(|it| it.call().is_some());
    let is_signed = |piece: &Piece| object(&piece.json).json(SIGNATURE).is_some();
    // Only a step's first call is signed.
    if let Some(first) = pieces.iter_mut().find(|it| it.call().is_some())
        && !has_sent_a_call
        && !is_signed(first)
        && reply.last.pieces.iter().any(is_signed)
    {
        first.json = Patch::of(&first.json).set(SIGNATURE, UNSIGNED).to_string();
    }
    let content =
        format!(r#"{{"role":"model","parts":{}}}"#, list(pieces.iter().map(|it| &it.json)));
    let last = object(&reply.last.frame);
    let candidate =
        Patch::of(candidates(&last).next().unwrap_or_default().raw).set("content", content);
    Patch::of(last.raw).set("candidates", list([candidate.to_string()])).to_string()
}

impl Splicer for GeminiSplicer {
    fn marks(&self) -> &'static [&'static str] {
        &[r#""functionCall""#, r#""function_call""#, r#""executableCode""#]
    }

    fn look(&self, frames: &[Object<'_>], seen: &mut Seen) {
        for piece in pieces(frames) {
            match piece.kind {
                PieceKind::Call(call) => seen.call(call),
                _ if object(&piece.json).json("executableCode").is_some() => {
                    seen.out_of_reach.push("code_execution".into());
                }
                _ => {}
            }
        }
    }

    fn read_stream(&self, sent: &[Object<'_>], held: &[Object<'_>]) -> Option<Draft> {
        let has_several = |frame: &Object<'_>| {
            candidates(frame)
                .enumerate()
                .any(|(place, it)| place > 0 || it.json("index").is_some_and(|it| it != "0"))
        };
        let mut draft = Draft { pieces: pieces(sent).collect(), ..Draft::default() };
        draft.sent = draft.pieces.len();
        draft.pieces.extend(pieces(held));
        // Vertex AI can send a call's arguments a field at a time.
        let is_partial = |it: &Piece| {
            call_in(&object(&it.json)).first(&["partialArgs", "willContinue"]).is_some()
        };
        if sent.iter().chain(held).any(has_several)
            || draft.pieces[draft.sent..].iter().any(is_partial)
        {
            return None;
        }
        let last =
            held.iter().rfind(|it| candidates(it).any(|it| it.json("finishReason").is_some()))?;
        let usage = held.iter().rev().find_map(|it| it.json("usageMetadata"));
        draft.frame = Patch::of(last.raw).set_or_drop("usageMetadata", usage).to_string();
        Some(draft)
    }

    fn read_whole(&self, reply: &[Object<'_>]) -> Option<Draft> {
        self.read_stream(&[], reply)
    }

    fn note(&self, note: &Note<'_>) -> Option<String> {
        (note.shown != Shown::Not).then(|| format!(r#"{{"text":{}}}"#, quote(note.text)))
    }

    /// Google does not say whether a signature covers the arguments, so it is taken to.
    fn edit(&self, json: &str, call: &HeldCall) -> String {
        let part = object(json);
        let edited = Patch::of(call_in(&part).raw)
            .set("name", quote(&call.tool))
            .set("args", &call.arguments);
        let signature = part.json(SIGNATURE).map(|_| UNSIGNED);
        Patch::of(json)
            .without(&CALL)
            .set(CALL[0], edited)
            .set_or_drop(SIGNATURE, signature)
            .to_string()
    }

    fn write_stream(&self, reply: &Rewritten<'_>) -> String {
        event(frame(reply))
    }

    fn write_whole(&self, reply: &Rewritten<'_>) -> String {
        if reply.first.is_a_list { list([frame(reply)]) } else { frame(reply) }
    }

    /// Google's SDK raises on a comment, and keeps an empty frame in its history.
    fn keep_alive(&self, _: &Object<'_>, _: &Object<'_>) -> String {
        "\n".into()
    }

    fn turn(&self, draft: &Draft) -> String {
        format!(r#"{{"role":"model","parts":[{}]}}"#, draft.joined())
    }

    fn results(&self, answers: &[Answer]) -> String {
        let parts = answers.iter().map(|Answer { json, text, is_error }| {
            let response =
                Patch::of("").set(if *is_error { "error" } else { "output" }, quote(text));
            let call = call_in(&object(json));
            let result = Patch::of(call.raw).without(&["args"]).set("response", response);
            format!(r#"{{"functionResponse":{result}}}"#)
        });
        format!(r#"{{"role":"user","parts":{}}}"#, list(parts))
    }
}
