//! The items of a request's `input`.

use std::borrow::Cow;

use serde_json::json;

use crate::edit::Edit;
use crate::json::{Object, as_text, quote, span};
use crate::message::{Message, OWN_ID, OWN_TEXT, Part, Role, own_payload};

/// How the namespace of an MCP server's tools begins. Such a tool is named as a hook is told of it.
pub(super) const MCP_SERVER: &str = "mcp__";
/// One white pixel, since a computer's result can only be a picture.
const BLANK_SCREEN: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg==";

pub(super) fn read_lone_text(raw: &str) -> Message<'_> {
    Message {
        raw,
        role: Role::User,
        name: None,
        content: Some(raw),
        is_item: true,
        has_own_id: false,
        is_programmatic: false,
        pairs_by_order: false,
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
    let mut tool = item.string("name").or(built_in).unwrap_or_default();
    if let Some(server) = item.string("namespace").filter(|it| it.starts_with(MCP_SERVER)) {
        tool = format!("{}__{tool}", server.trim_end_matches('_')).into();
    }
    Some(Part::call(id, tool, item.first(&["arguments", "input", "action", "operation"])))
}

/// Whether Leeway made up its id, or it is reasoning that Leeway cut.
pub(crate) fn is_own(item: &Object<'_>) -> bool {
    item.json("id").is_some_and(|id| id.contains(OWN_ID))
        || item.json("encrypted_content").is_some_and(|raw| raw.trim_matches('"') == OWN_ID)
}

/// The provider knows no item that Leeway made. What its id carries takes its place, or else its words.
pub(crate) fn replace_own_item(body: &[u8], reply: &Message<'_>) -> Option<Edit> {
    (reply.has_own_id && reply.is_item).then(|| {
        let plain = || plain_message(reply.texts().next().unwrap_or(OWN_TEXT));
        Edit { span: span(body, reply.raw), text: carried(reply.raw).unwrap_or_else(plain).into() }
    })
}

fn carried(item: &str) -> Option<String> {
    let items = own_payload(&Object::of(Some(item)).ok()?.string("id")?)?;
    let list = format!("[{items}]");
    let is_whole = Object::parse(list.as_bytes()).is_some_and(|it| it.raw == list);
    (is_whole && items.starts_with('{')).then_some(items)
}

pub(super) fn plain_message(text: &str) -> String {
    format!(r#"{{"type":"message","role":"assistant","content":{}}}"#, quote(text))
}

/// An item of this `kind` that gives `text` as a call's result, in the shape that the kind must have.
pub(super) fn output_item(kind: &str, call_id: &str, text: &str, is_error: bool) -> String {
    let mut item = json!({"type": kind, "call_id": call_id, "output": text});
    match kind {
        "shell_call_output" => {
            let outcome = json!({"type": "exit", "exit_code": u8::from(is_error)});
            item["output"] = json!([{"stdout": text, "stderr": "", "outcome": outcome}]);
        }
        "computer_call_output" => {
            item["output"] = json!({"type": "computer_screenshot", "image_url": BLANK_SCREEN});
            return format!(
                "{item},{}",
                json!({"type": "message", "role": "user", "content": text})
            );
        }
        "apply_patch_call_output" => {
            item["status"] = if is_error { "failed" } else { "completed" }.into()
        }
        "local_shell_call_output" => item["id"] = call_id.into(),
        "tool_search_output" | "tool_search_call_output" => {
            item = json!({"type": "tool_search_output", "call_id": call_id, "execution": "client", "tools": []});
        }
        _ => {}
    }
    item.to_string()
}
