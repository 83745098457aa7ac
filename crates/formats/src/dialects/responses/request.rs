//! The items of a request's `input`.

use std::borrow::Cow;

use crate::edit::Edit;
use crate::json::{Object, as_text, quote, span};
use crate::message::{Message, OWN_ID, OWN_TEXT, Part, Role};

pub(super) fn read_lone_text(raw: &str) -> Message<'_> {
    Message {
        raw,
        role: Role::User,
        name: None,
        content: Some(raw),
        is_item: true,
        has_own_id: false,
        parts: vec![Part::Text(as_text(Some(raw)))],
        stated_tokens: None,
    }
}

/// The role of an item that names none.
pub(crate) fn role_of(kind: &str) -> Role {
    match kind {
        _ if kind.ends_with("_output") => Role::Tool,
        "compaction" | "mcp_approval_response" => Role::System,
        _ => Role::Model,
    }
}

pub(crate) fn is_reference(item: &Object<'_>, kind: Option<&str>) -> bool {
    match kind {
        Some(kind) => kind == "item_reference",
        None => item.first(&["role", "content", "call_id", "tool_calls"]).is_none(),
    }
}

/// Only the calls that the client runs have a `call_id`, whatever their type.
pub(crate) fn read_call<'a>(item: &Object<'a>, kind: Option<Cow<'a, str>>) -> Option<Part<'a>> {
    let id = item.string("call_id")?;
    let built_in = kind.filter(|kind| kind != "function_call" && kind != "custom_tool_call");
    let tool = item.string("name").or(built_in).unwrap_or_default();
    Some(Part::call(id, tool, item.first(&["arguments", "input", "action", "operation"])))
}

/// Whether Leeway made up its id, or it is reasoning that Leeway cut.
pub(crate) fn is_own(item: &Object<'_>) -> bool {
    item.json("id").is_some_and(|id| id.contains(OWN_ID))
        || item.json("encrypted_content").is_some_and(|raw| raw.trim_matches('"') == OWN_ID)
}

/// The provider knows no item that Leeway made, so a plain message takes its place.
pub(crate) fn replace_own_item(body: &[u8], reply: &Message<'_>) -> Option<Edit> {
    (reply.has_own_id && reply.is_item).then(|| {
        let text = reply.texts().next().unwrap_or(OWN_TEXT);
        let plain = format!(r#"{{"role":"assistant","content":{}}}"#, quote(text));
        Edit { span: span(body, reply.raw), text: plain.into() }
    })
}
