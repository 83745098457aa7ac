//! The calls in a message, in the shapes that providers and frameworks write.

use crate::ReadError;
use crate::dialects::mixed;
use crate::json::{Object, as_text};
use crate::message::{Message, Part, Role};

const IDS: [&str; 4] = ["id", "tool_call_id", "toolCallId", "call_id"];
const NAMES: [&str; 6] = ["name", "tool_name", "toolName", "function_name", "tool", "function"];
const ARGUMENTS: [&str; 5] = ["arguments", "input", "args", "parameters", "tool_input"];

pub(crate) fn read_calls<'a>(
    message: &Object<'a>,
    parts: &mut Vec<Part<'a>>,
) -> Result<(), ReadError> {
    for entry in Object::list(message.json("tool_calls")) {
        mixed::add_part(parts, listed(&entry?));
    }
    parts.extend(legacy(&message.object("function_call")));
    Ok(())
}

/// An entry of `tool_calls`. The provider's has the name and the arguments in an inner object, and a
/// framework's has them beside the id.
pub(super) fn listed<'a>(entry: &Object<'a>) -> Part<'a> {
    let inner = Object::of(entry.first(&["function", "custom"])).unwrap_or_default();
    let name = |object: &Object<'a>| NAMES.iter().find_map(|name| object.string(name));
    let arguments = inner.first(&ARGUMENTS).or_else(|| entry.first(&ARGUMENTS));
    let tool = name(&inner).or_else(|| name(entry)).unwrap_or_default();
    Part::call(as_text(entry.first(&IDS)), tool, arguments)
}

/// The old `function_call`. Some clients send a blank one with every message.
fn legacy<'a>(function: &Object<'a>) -> Option<Part<'a>> {
    let tool = as_text(function.json("name"));
    let arguments = function.first(&ARGUMENTS);
    let is_blank = tool.is_empty() && as_text(arguments).is_empty();
    (!is_blank).then(|| Part::call("".into(), tool, arguments))
}

/// LiteLLM and OpenRouter carry Anthropic's signed blocks in fields of their own.
pub(crate) fn carries_signature(message: &Message<'_>) -> bool {
    let carriers = [r#""thinking_blocks""#, r#""reasoning_details""#];
    message.role == Role::Model
        && message.raw.contains(r#""signature""#)
        && carriers.iter().any(|field| message.raw.contains(field))
}
