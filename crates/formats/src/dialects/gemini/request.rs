//! The `contents` of a request. Google takes each field's name in two spellings.

use leeway_core::speakers::attachment;

use crate::edit::Edit;
use crate::json::{Object, as_text, entries, inside, quote, span};
use crate::message::{Message, Output, Part, Role};
use crate::{ReadError, RequestFields};

pub(super) const CALL: [&str; 2] = ["functionCall", "function_call"];
const RESULT: [&str; 2] = ["functionResponse", "function_response"];
/// Where clients put a result's text.
const RESULT_TEXTS: [&str; 4] = ["output", "error", "result", "content"];
/// How Gemini CLI opens its account of the date and the folder, which it writes anew when it resumes.
const SESSION_CONTEXT: &str = "<session_context>";
const PROCESS_ID: &str = "Process Group PGID: ";

pub(super) fn read_field(fields: &mut RequestFields, name: &str, value: &str) {
    fields.add_to_digest(name, value);
    match name {
        "tools" => {
            fields.has_tools = inside(value).is_some_and(|tools| !tools.is_empty());
            fields.add_tokens(value);
        }
        "systemInstruction" | "system_instruction" => fields.add_tokens(value),
        "generationConfig" | "generation_config" => {
            let config = Object::of(Some(value)).unwrap_or_default();
            let format = as_text(config.first(&["responseMimeType", "response_mime_type"]));
            fields.is_structured = !matches!(&*format, "" | "text/plain");
            fields.is_probe =
                matches!(config.first(&["maxOutputTokens", "max_output_tokens"]), Some("0" | "1"));
            fields.set_choices(
                config.first(&["candidateCount", "candidate_count"]).unwrap_or_default(),
            );
        }
        _ => {}
    }
}

pub(super) fn read_message<'a>(
    fields: &Object<'a>,
    index: usize,
) -> Result<Message<'a>, ReadError> {
    let role = match fields.string("role").map(|role| role.to_ascii_lowercase()).as_deref() {
        Some("model") => Role::Model,
        None | Some("" | "user" | "function" | "tool") => Role::User,
        Some(_) => {
            return Err(ReadError::Message { index, problem: "has a `role` that is not known" });
        }
    };
    let mut parts = Vec::with_capacity(2);
    for part in Object::list(fields.json("parts")) {
        if let Some(part) = read_part(&part?) {
            crate::dialects::mixed::add_part(&mut parts, part);
        }
    }
    Ok(Message {
        raw: fields.raw,
        role,
        name: None,
        content: fields.json("parts"),
        // Google's SDK keeps each frame of a stream as an entry of its own.
        is_item: true,
        has_own_id: false,
        is_programmatic: false,
        pairs_by_order: true,
        parts,
        stated_tokens: None,
    })
}

pub(super) fn read_part<'a>(part: &Object<'a>) -> Option<Part<'a>> {
    if let Some(call) = part.first(&CALL) {
        let call = Object::of(Some(call)).ok()?;
        let arguments = call.json("args").or(Some("{}"));
        return Some(Part::call(as_text(call.json("id")), as_text(call.json("name")), arguments));
    }
    if let Some(result) = part.first(&RESULT) {
        return Some(Part::Result(output(&Object::of(Some(result)).ok()?)));
    }
    Some(match part.string("text") {
        Some(text) if part.json("thought") == Some("true") => Part::Reasoning(text),
        Some(text) if text.starts_with(SESSION_CONTEXT) => Part::Context(text),
        Some(text) => Part::Text(text),
        None => Part::Attachment(part.raw),
    })
}

fn output<'a>(result: &Object<'a>) -> Output<'a> {
    let response = result.object("response");
    let mut fields = Vec::new();
    // The AI SDK repeats the tool's name beside the content.
    response.for_each(|name, value| fields.extend((name != "name").then_some((name, value))));
    let content = match fields[..] {
        [(name, value)] if RESULT_TEXTS.contains(&name) => Some(value),
        _ => None,
    };
    let mut text = as_text(content.or(Some(response.raw)));
    if text.starts_with("<untrusted_context>") || text.contains(PROCESS_ID) {
        text = without_gemini_wrapping(&text).into();
    }
    let files =
        result.json("parts").filter(|it| it.starts_with('[')).map(entries).unwrap_or_default();
    for file in &files {
        text.to_mut().extend(["\n", &attachment(file.as_bytes())]);
    }
    let object = Some(response.raw).filter(|it| it.starts_with('{'));
    Output {
        id: as_text(result.json("id")),
        text,
        failed: response.json("error").is_some(),
        attachments: files.len() as u64,
        content: content.filter(|it| it.starts_with('"')).or(object),
    }
}

/// Gemini CLI adds a process id to a command's output, which would make every result look new.
pub fn without_gemini_wrapping(content: &str) -> String {
    let is_wrapping = |line: &str| {
        matches!(line, "<untrusted_context>" | "</untrusted_context>" | "Output: (empty)")
            || line.starts_with(PROCESS_ID)
    };
    content.split_inclusive('\n').filter(|line| !is_wrapping(line.trim_end())).collect()
}

/// A turn of results may have no other part, so there the note goes inside the last of them.
pub(super) fn note(body: &[u8], message: &Message<'_>, text: &str) -> Option<Edit> {
    let quoted = quote(text);
    let content = match message.outputs().last() {
        Some(output) => output.content?,
        None => message.content.filter(|it| message.role == Role::User && it.starts_with('['))?,
    };
    let is_empty = content[1..content.len() - 1].trim().is_empty();
    let comma = if is_empty { "" } else { "," };
    let text = match content.as_bytes()[0] {
        b'"' => format!(r"\n\n{}", &quoted[1..quoted.len() - 1]),
        b'{' => format!(r#"{comma}"leeway":{quoted}"#),
        _ => format!(r#"{comma}{{"text":{quoted}}}"#),
    };
    let end = span(body, content).end - 1;
    Some(Edit { span: end..end, text: text.into() })
}

pub(super) fn replace_result(
    body: &[u8],
    _: &Message<'_>,
    content: &str,
    text: &str,
) -> Option<Edit> {
    let (quoted, old) = (quote(text), &content[1..content.len() - 1]);
    let text = match content.starts_with('"') {
        true => quoted[1..quoted.len() - 1].to_owned(),
        false => format!(r#""output":{quoted}"#),
    };
    (!old.trim().is_empty()).then(|| Edit { span: span(body, old), text: text.into() })
}
