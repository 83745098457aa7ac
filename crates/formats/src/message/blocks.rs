//! A message's content: a string, or a list of typed blocks.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use super::{Output, Part};
use crate::ReadError;
use crate::json::{Object, as_text, unquote};

pub(super) fn read<'a>(
    content: Option<&'a str>,
    parts: &mut Vec<Part<'a>>,
) -> Result<(), ReadError> {
    parts.extend(content.and_then(unquote).map(Part::Text));
    for block in Object::list(content)? {
        let text = |name| as_text(block.get(name));
        parts.push(match (block.string("type").as_deref(), block.string("text")) {
            (Some("tool_use"), _) => {
                Part::Call { id: text("id"), tool: text("name"), arguments: text("input") }
            }
            (Some("tool_result"), _) => {
                let failed = block.get("is_error") == Some("true");
                result(text("tool_use_id"), block.get("content"), failed)?
            }
            (Some(kind @ ("thinking" | "redacted_thinking")), _) => Part::Thinking {
                text: text("thinking"),
                signed: kind != "thinking" || !text("signature").is_empty(),
                raw: block.raw,
            },
            (Some("summary_text" | "reasoning_text"), Some(text)) => Part::Reasoning(text),
            (_, Some(text)) => Part::Text(text),
            (_, None) => Part::Attachment(block.raw),
        });
    }
    Ok(())
}

/// A result, with its blocks joined into one text.
pub(super) fn result<'a>(
    id: Cow<'a, str>,
    content: Option<&'a str>,
    failed: bool,
) -> Result<Part<'a>, ReadError> {
    let blocks = Object::list(content)?;
    let is_blocks = !blocks.is_empty() && blocks.iter().all(|block| block.get("type").is_some());
    let editable = content.filter(|raw| is_blocks || raw.starts_with('"'));
    let mut attachments = 0;
    let line = |block: &Object<'a>| {
        block.string("text").unwrap_or_else(|| {
            attachments += 1;
            name_attachment(block.raw).into()
        })
    };
    let text = if is_blocks {
        blocks.iter().map(line).collect::<Vec<_>>().join("\n").into()
    } else {
        as_text(content)
    };
    Ok(Part::Result(Output { id, text, failed, attachments, content: editable }))
}

/// A line that differs when the attachment does, so that a changed screenshot is news. It is spelt
/// in letters because the detector takes a hash in digits for noise.
fn name_attachment(raw: &str) -> String {
    let letters = xxh3_64(raw.as_bytes()).to_le_bytes().map(|byte| char::from(b'a' + byte % 26));
    format!("[attachment {}]", String::from_iter(letters))
}
