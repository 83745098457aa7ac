//! Changes to a request, each a splice into its raw bytes.

use std::ops::Range;
use std::sync::Arc;

use crate::Api;
use crate::json::{quote, span};
use crate::message::{Message, OWN_TEXT, Part, Role};

#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub span: Range<usize>,
    pub text: Arc<str>,
}

/// The inside of a string or of a list of blocks, which is where results and notes live.
///
/// A replacement ends where an addition begins, so a note outlasts the masking of its result.
#[derive(Clone, Debug)]
pub(crate) struct Content {
    inside: Range<usize>,
    /// The type of a text block, if this is a list.
    block_type: Option<&'static str>,
    is_empty: bool,
}

impl Content {
    /// `raw` is a value in `message`. Returns `None` if it is neither a string nor a list.
    pub fn of(api: Api, document: &[u8], raw: &str, message: &Message<'_>) -> Option<Self> {
        let block_type = match raw.bytes().next()? {
            b'"' => None,
            b'[' if message.is_item || api == Api::Responses => Some("input_text"),
            b'[' => Some("text"),
            _ => return None,
        };
        let inside = &raw[1..raw.len() - 1];
        Some(Self {
            inside: span(document, inside),
            block_type,
            is_empty: inside.trim().is_empty(),
        })
    }

    pub fn replace(&self, text: &str) -> Edit {
        Edit { span: self.inside.clone(), text: self.encode(text).into() }
    }

    fn append(&self, text: &str) -> Edit {
        let separator = match self.block_type {
            _ if self.is_empty => "",
            Some(_) => ",",
            None => r"\n\n",
        };
        let text = format!("{separator}{}", self.encode(text)).into();
        Edit { span: self.inside.end..self.inside.end, text }
    }

    fn encode(&self, text: &str) -> String {
        let quoted = quote(text);
        match self.block_type {
            Some(kind) => block(kind, &quoted),
            None => quoted[1..quoted.len() - 1].into(),
        }
    }
}

fn block(kind: &str, quoted: &str) -> String {
    format!(r#"{{"type":"{kind}","text":{quoted}}}"#)
}

impl Edit {
    /// Adds a note to the end of a message. It adds no system message, and separates no call from
    /// its result.
    pub fn note(api: Api, document: &[u8], message: &Message<'_>, advice: &str) -> Option<Self> {
        let text = format!("{OWN_TEXT} {advice}");
        let editable = match message.role {
            Role::Tool => message.outputs().next()?.content,
            Role::User => message.content,
            Role::System | Role::Model => return None,
        };
        // Clients turn a string into a block to mark it for the cache, and later back again. Signed
        // thinking takes the two for the same, so the note must be a block of its own in both.
        let words = editable.filter(|raw| raw.starts_with('"') && raw.len() > 2);
        if let (Api::Messages, Role::User, Some(raw)) = (api, message.role, words) {
            let [words, note] = [raw, &quote(&text)].map(|quoted| block("text", quoted));
            return Some(Self {
                span: span(document, raw),
                text: format!("[{words},{note}]").into(),
            });
        }
        if let Some(content) = editable.and_then(|raw| Content::of(api, document, raw, message)) {
            return Some(content.append(&text));
        }
        let end = span(document, message.raw).end;
        let text = format!(r#",{{"role":"user","content":{}}}"#, quote(&text)).into();
        Some(Self { span: end..end, text })
    }

    /// Makes one of Leeway's own replies fit to be sent back: the provider knows neither an id that
    /// Leeway made up nor the thinking that Leeway cut off before it was signed.
    pub fn repair(document: &[u8], message: &Message<'_>) -> Option<Self> {
        if message.role != Role::Model {
            return None;
        }
        if message.has_own_id && message.is_item {
            let text = message.texts().next().unwrap_or(OWN_TEXT);
            let plain = format!(r#"{{"role":"assistant","content":{}}}"#, quote(text));
            return Some(Self { span: span(document, message.raw), text: plain.into() });
        }
        match &message.parts[..] {
            [.., Part::Thinking { signed: false, raw, .. }, Part::Text(last)]
                if last.starts_with(OWN_TEXT) =>
            {
                Self::remove_entry(document, raw)
            }
            _ => None,
        }
    }

    /// Removes an entry that is not the last of its list, with the comma after it.
    fn remove_entry(document: &[u8], entry: &str) -> Option<Self> {
        let span = span(document, entry);
        let comma = span.end + memchr::memchr(b',', &document[span.end..])?;
        Some(Self { span: span.start..comma + 1, text: "".into() })
    }

    /// Removes a message's thinking blocks, unless it has nothing else.
    pub fn strip_thinking(document: &[u8], message: &Message<'_>) -> Vec<Self> {
        let is_thinking = |part: &Part<'_>| matches!(part, Part::Thinking { .. });
        let last_kept = message.parts.iter().rposition(|part| !is_thinking(part)).unwrap_or(0);
        let removal = |part: &Part<'_>| match part {
            Part::Thinking { raw, .. } => Self::remove_entry(document, raw),
            _ => None,
        };
        message.parts[..last_kept].iter().filter_map(removal).collect()
    }
}

/// The document with the edits made. They must not overlap.
pub(crate) fn apply<'a>(document: &[u8], edits: impl IntoIterator<Item = &'a Edit>) -> Vec<u8> {
    let mut edits: Vec<_> = edits.into_iter().collect();
    edits.sort_by_key(|edit| (edit.span.start, edit.span.end));
    let added: usize = edits.iter().map(|edit| edit.text.len()).sum();
    let mut edited = Vec::with_capacity(document.len() + added);
    let mut done = 0;
    for edit in edits {
        edited.extend_from_slice(&document[done..edit.span.start]);
        edited.extend_from_slice(edit.text.as_bytes());
        done = edit.span.end;
    }
    edited.extend_from_slice(&document[done..]);
    edited
}
