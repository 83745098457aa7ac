//! Changing parts of a JSON text, and leaving every other byte as it is.

use std::borrow::Cow;
use std::ops::Range;

use super::members;

/// Each member of an object with its name, or each item of an array. Nothing for any other value.
fn parts(json: &str) -> Vec<(Option<Cow<'_, str>>, &str)> {
    let mut parts = Vec::new();
    // A name that is not Unicode ends the reading, and callers see to what is left.
    let _ = match json.as_bytes().first() {
        Some(b'{') => members::each_member(json, |(name, it)| parts.push((Some(name), it.get()))),
        Some(b'[') => members::each_item(json, |item| parts.push((None, item.get()))),
        _ => Ok(()),
    };
    parts
}

/// `json`, with what `change` makes of each of its [`parts`]. Nothing if it changes none.
pub(crate) fn with_parts(
    json: &str,
    mut change: impl FnMut(Option<&str>, &str) -> Option<String>,
) -> Option<String> {
    let changes = parts(json).into_iter().filter_map(|(name, part)| {
        let start = part.as_ptr().addr() - json.as_ptr().addr();
        Some((start..start + part.len(), change(name.as_deref(), part)?))
    });
    spliced(json, changes)
}

/// Where each string and number lies in `json`, the names of members among them, at any depth.
pub(crate) fn scalars(json: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = json.as_bytes();
    let mut end = 0;
    std::iter::from_fn(move || {
        let opens = |byte: &u8| matches!(byte, b'"' | b'-' | b'0'..=b'9');
        let start = end + bytes.get(end..)?.iter().position(opens)?;
        end = start + 1;
        if bytes[start] == b'"' {
            while *bytes.get(end)? != b'"' {
                end += if bytes[end] == b'\\' { 2 } else { 1 };
            }
            end += 1;
        } else {
            let goes_on =
                |byte: &&u8| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-');
            end += bytes[end..].iter().take_while(goes_on).count();
        }
        Some(start..end)
    })
}

/// `text` with `changes`, which are in order and do not overlap. Nothing if there are none.
pub(crate) fn spliced(
    text: &str,
    changes: impl IntoIterator<Item = (Range<usize>, String)>,
) -> Option<String> {
    let mut changed = None::<String>;
    let mut copied = 0;
    for (place, new) in changes {
        changed.get_or_insert_default().extend([&text[copied..place.start], &new]);
        copied = place.end;
    }
    changed.map(|start| start + &text[copied..])
}
