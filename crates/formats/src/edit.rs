//! Changes to a request, each a splice into its raw bytes.

use std::ops::Range;
use std::sync::Arc;

use crate::json::span;

#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub span: Range<usize>,
    pub text: Arc<str>,
}

impl Edit {
    /// Removes an entry that is not the last of its list, with the comma after it.
    pub fn remove_entry(document: &[u8], entry: &str) -> Option<Self> {
        let span = span(document, entry);
        let comma = span.end + memchr::memchr(b',', &document[span.end..])?;
        Some(Self { span: span.start..comma + 1, text: "".into() })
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
