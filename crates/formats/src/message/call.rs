//! A call to a tool, in the shapes that providers and frameworks write.

use std::borrow::Cow;

use super::Part;
use crate::json::{Object, as_text};

const IDS: [&str; 4] = ["id", "tool_call_id", "toolCallId", "call_id"];
const NAMES: [&str; 6] = ["name", "tool_name", "toolName", "function_name", "tool", "function"];
const ARGUMENTS: [&str; 5] = ["arguments", "input", "args", "parameters", "tool_input"];

/// An entry of `tool_calls`. The provider's has the name and the arguments in an inner object, and a
/// framework's has them beside the id.
pub(super) fn listed<'a>(entry: &Object<'a>) -> Part<'a> {
    let inner = Object::of(entry.first(&["function", "custom"])).unwrap_or_default();
    let name = |object: &Object<'a>| NAMES.iter().find_map(|name| object.string(name));
    let arguments = inner.first(&ARGUMENTS).or_else(|| entry.first(&ARGUMENTS));
    let tool = name(&inner).or_else(|| name(entry)).unwrap_or_default();
    named(as_text(entry.first(&IDS)), tool, arguments)
}

/// Chat's old `function_call`. Some clients send a blank one with every message.
pub(super) fn legacy<'a>(function: &Object<'a>) -> Option<Part<'a>> {
    let (tool, arguments) = (as_text(function.get("name")), function.first(&ARGUMENTS));
    let is_blank = tool.is_empty() && as_text(arguments).is_empty();
    (!is_blank).then(|| named("".into(), tool, arguments))
}

pub(super) fn named<'a>(
    id: Cow<'a, str>,
    tool: Cow<'a, str>,
    arguments: Option<&'a str>,
) -> Part<'a> {
    if tool.trim().is_empty() {
        return Part::Nameless;
    }
    Part::Call { id, tool, arguments: as_text(arguments) }
}
