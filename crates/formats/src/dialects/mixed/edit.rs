//! Edits to content that is a string, or a list of blocks in which text has the type `text_type`.
//!
//! A replacement ends where an addition begins, so a note outlasts the masking of its result.

use crate::dialects::{chat, messages, responses};
use crate::edit::Edit;
use crate::json::{quote, span};
use crate::message::{Message, Part, Role};

pub(crate) fn note(
    text_type: &str,
    body: &[u8],
    message: &Message<'_>,
    text: &str,
) -> Option<Edit> {
    let content = match message.role {
        Role::Tool => message.outputs().next()?.content,
        Role::User => message.content,
        Role::System | Role::Model => return None,
    };
    if let Some(content) = content
        && let Some(replacement) = replace(text_type, body, message, content, text)
    {
        let separator = match content.starts_with('[') {
            _ if content[1..content.len() - 1].trim().is_empty() => "",
            true => ",",
            false => r"\n\n",
        };
        let end = replacement.span.end;
        return Some(Edit { span: end..end, text: [separator, &replacement.text].concat().into() });
    }
    let end = span(body, message.raw).end;
    let kind = if message.is_item { r#""type":"message","# } else { "" };
    let text = format!(r#",{{{kind}"role":"user","content":{}}}"#, quote(text)).into();
    Some(Edit { span: end..end, text })
}

/// Replaces the inside of `content`. Returns `None` if that is neither a string nor a list.
pub(crate) fn replace(
    text_type: &str,
    body: &[u8],
    message: &Message<'_>,
    content: &str,
    text: &str,
) -> Option<Edit> {
    let quoted = quote(text);
    let text = match content.bytes().next()? {
        b'"' => quoted[1..quoted.len() - 1].into(),
        b'[' if message.is_item => text_block(responses::TEXT_BLOCK, &quoted).into(),
        b'[' => text_block(text_type, &quoted).into(),
        _ => return None,
    };
    Some(Edit { span: span(body, &content[1..content.len() - 1]), text })
}

pub(crate) fn text_block(text_type: &str, quoted: &str) -> String {
    format!(r#"{{"type":"{text_type}","text":{quoted}}}"#)
}

pub(crate) fn repair(body: &[u8], message: &Message<'_>) -> Option<Edit> {
    if message.role != Role::Model {
        return None;
    }
    responses::request::replace_own_item(body, message)
        .or_else(|| messages::request::remove_cut_thinking(body, message))
}

pub(crate) fn is_signed(message: &Message<'_>) -> bool {
    message.parts.iter().any(|part| matches!(part, Part::Thinking { signed: true, .. }))
        || chat::request::carries_signature(message)
}
