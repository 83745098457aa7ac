//! Anthropic's blocks, and the edits that keep its signed thinking valid.

use memchr::memmem;

use super::{DIALECT, TEXT_BLOCK};
use crate::dialects::mixed;
use crate::edit::{self, Edit};
use crate::json::{Object, as_text, quote, span};
use crate::message::{Message, OWN_TEXT, Part, Role};
use crate::request::{ReadPosition, RequestReader};
use crate::{ReadError, SecondTry};

/// Thinking is signed for another history when a conversation began without the gateway, or under
/// other settings.
pub(super) const WITHOUT_THINKING: SecondTry = SecondTry {
    applies: blames_signature,
    mend: without_thinking,
    leaves_out: "its thinking blocks",
};

/// `None` if only other APIs have blocks of this `kind`.
#[inline]
pub(crate) fn read_block<'a>(
    kind: &str,
    block: &Object<'a>,
) -> Result<Option<Part<'a>>, ReadError> {
    let text = |name| as_text(block.json(name));
    Ok(Some(match kind {
        "tool_use" => Part::call(text("id"), text("name"), block.json("input")),
        "tool_result" => {
            let failed = block.json("is_error") == Some("true");
            mixed::result(text("tool_use_id"), block.json("content"), failed)?
        }
        "thinking" | "redacted_thinking" => Part::Thinking {
            text: text("thinking"),
            signed: kind != "thinking" || !text("signature").is_empty(),
            raw: block.raw,
        },
        _ => return Ok(None),
    }))
}

/// Clients turn a string into a block to mark it for the cache, and later back again. Signed
/// thinking takes the two for the same, so the note must be a block of its own in both.
pub(super) fn note(body: &[u8], message: &Message<'_>, text: &str) -> Option<Edit> {
    match message.content {
        Some(raw) if message.role == Role::User && raw.starts_with('"') && raw.len() > 2 => {
            let words = mixed::text_block(TEXT_BLOCK, raw);
            let note = mixed::text_block(TEXT_BLOCK, &quote(text));
            Some(Edit { span: span(body, raw), text: format!("[{words},{note}]").into() })
        }
        _ => mixed::note(TEXT_BLOCK, body, message, text),
    }
}

/// The provider does not know the thinking that Leeway cut off before it was signed.
pub(crate) fn remove_cut_thinking(body: &[u8], reply: &Message<'_>) -> Option<Edit> {
    match &reply.parts[..] {
        [.., Part::Thinking { signed: false, raw, .. }, Part::Text(last)]
            if last.starts_with(OWN_TEXT) =>
        {
            Edit::remove_entry(body, raw)
        }
        _ => None,
    }
}

fn blames_signature(rejection: &[u8]) -> bool {
    let causes = ["signature", "different conversation"];
    causes.iter().any(|cause| memmem::find(rejection, cause.as_bytes()).is_some())
}

/// Removes the thinking blocks of each of the first `messages`, unless it has nothing else.
fn without_thinking(body: &[u8], messages: usize) -> Result<Vec<u8>, ReadError> {
    let mut reader = RequestReader::new(&DIALECT, body, ReadPosition::default())?;
    let mut edits = Vec::new();
    for _ in 0..messages {
        let Some(Message { parts, .. }) = reader.next_message()? else { break };
        let last_kept = parts.iter().rposition(|part| !matches!(part, Part::Thinking { .. }));
        for part in &parts[..last_kept.unwrap_or(0)] {
            if let Part::Thinking { raw, .. } = part {
                edits.extend(Edit::remove_entry(body, raw));
            }
        }
    }
    Ok(edit::apply(body, &edits))
}
