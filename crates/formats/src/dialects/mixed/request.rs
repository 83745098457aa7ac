//! A request's fields and its messages.

use super::blocks;
use crate::dialects::{chat, responses};
use crate::json::{Object, as_text, unquote};
use crate::message::{Message, Part, Role};
use crate::{ReadError, RequestFields};

/// The fields that a client may change when it sends a request again, and that ask nothing new.
const INCIDENTAL: [&str; 12] = [
    "client_metadata",
    "metadata",
    "prompt_cache_key",
    "request_id",
    "safety_identifier",
    "seed",
    "service_tier",
    "stream",
    "stream_options",
    "temperature",
    "top_p",
    "user",
];

pub(crate) fn read_field(fields: &mut RequestFields, name: &str, value: &str) {
    if !INCIDENTAL.contains(&name) {
        fields.add_to_digest(name, value);
    }
    fields.is_probe |= matches!(
        (name, value),
        ("max_tokens" | "max_completion_tokens" | "max_output_tokens", "0" | "1")
            | ("generate", "false")
    );
    match name {
        "tools" | "functions" => {
            fields.has_tools = value != "null";
            fields.add_tokens(value);
        }
        "instructions" => fields.add_tokens(value),
        "n" => fields.set_choices(value),
        "background" => fields.is_background = value == "true",
        "thread" => fields.has_thread = value != "null",
        "response_format" | "output_format" => fields.is_structured |= is_json(value),
        "text" | "output_config" => {
            let options = Object::of(Some(value)).unwrap_or_default();
            fields.is_structured |= options.json("format").is_some_and(is_json);
        }
        "id" => fields.id = (value != "null").then(|| as_text(Some(value)).into()),
        "model" => fields.model = unquote(value).unwrap_or_default().into(),
        "stream" => fields.stream = value == "true",
        "stream_options" => {
            let options = Object::of(Some(value)).unwrap_or_default();
            fields.include_usage = options.json("include_usage") == Some("true");
        }
        "store" => fields.unstored = value == "false",
        "system" => {
            fields.has_system = true;
            fields.add_tokens(value);
        }
        "max_tokens" => fields.has_max_tokens = true,
        _ => {}
    }
}

fn is_json(format: &str) -> bool {
    Object::of(Some(format)).is_ok_and(|it| as_text(it.json("type")).starts_with("json"))
}

pub(crate) fn read_message<'a>(
    fields: &Object<'a>,
    index: usize,
) -> Result<Message<'a>, ReadError> {
    let kind = fields.string("type");
    let role = match (fields.string("role"), &kind) {
        (Some(role), _) => role_named(&role),
        (None, Some(kind)) => Some(role_of_type(kind)),
        (None, None) => fields.json("id").map(|_| Role::Model),
    };
    let problem = "has no `role`, or one that is not known";
    let role = role.ok_or(ReadError::Message { index, problem })?;
    let content = fields.first(&["content", "output"]);
    let is_reference = responses::request::is_reference(fields, kind.as_deref());
    let is_item = kind.is_some() || is_reference;
    let mut parts = Vec::with_capacity(2);
    let mut is_programmatic = false;
    match role {
        _ if is_reference => parts.push(Part::Reference(as_text(fields.json("id")))),
        Role::Tool => parts.push(result(fields, content)?),
        Role::Model => {
            let reasoning = fields.first(&["reasoning_content", "reasoning"]);
            parts.extend(reasoning.and_then(unquote).map(Part::Reasoning));
            blocks::read(fields.json("summary"), &mut parts)?;
            is_programmatic =
                blocks::read(fields.json("content"), &mut parts)? || blocks::is_a_programs(fields);
            chat::request::read_calls(fields, &mut parts)?;
            parts.extend(responses::request::read_call(fields, kind));
        }
        Role::System | Role::User => drop(blocks::read(fields.json("content"), &mut parts)?),
    }
    Ok(Message {
        raw: fields.raw,
        role,
        name: fields.string("name"),
        content,
        is_item,
        has_own_id: responses::request::is_own(fields),
        is_programmatic,
        pairs_by_order: false,
        parts,
        stated_tokens: stated_tokens(fields)?,
    })
}

fn stated_tokens(fields: &Object<'_>) -> Result<Option<u64>, ReadError> {
    // A reply's `total_tokens` includes its prompt, so the narrower counts come first.
    let usage = Object::of(fields.json("usage"))?;
    let by_usage = usage.first(&["completion_tokens", "output_tokens", "total_tokens"]);
    let counts = [fields.first(&["token_count", "tokens"]), by_usage];
    Ok(counts.into_iter().find_map(|count| count?.parse().ok()))
}

fn result<'a>(fields: &Object<'a>, content: Option<&'a str>) -> Result<Part<'a>, ReadError> {
    let failed = fields.json("is_error") == Some("true")
        || matches!(fields.string("status").as_deref(), Some("error" | "failed" | "failure"));
    let own_id = || fields.json("id").filter(|_| fields.json("role").is_none());
    let id = fields.first(&["tool_call_id", "call_id"]).or_else(own_id);
    blocks::result(as_text(id), content, failed)
}

fn role_named(name: &str) -> Option<Role> {
    let roles = [
        ("assistant", Role::Model),
        ("tool", Role::Tool),
        ("user", Role::User),
        ("system", Role::System),
        ("developer", Role::System),
        ("function", Role::Tool),
    ];
    roles.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, role)| role)
}

/// LangChain's messages have a type in place of a role, as items do.
fn role_of_type(kind: &str) -> Role {
    match kind {
        "system" => Role::System,
        "human" => Role::User,
        "tool" => Role::Tool,
        _ => responses::request::role_of(kind),
    }
}
