//! The items of a reply, kept for requests that refer to them by id.

use std::borrow::Cow;
use std::sync::Arc;

use crate::Dialect;
use crate::json::Object;
use crate::message::{Message, Output, Part, Role};

/// Past this much in one request, references are not read. It is millions of tokens of replies, and
/// keeps a short list of references from costing as much as a vast request.
const RECALLED_BYTES: usize = 16 << 20;
/// How many of one reply's items are kept.
const MOST_ITEMS: usize = 1_024;

/// Finds an item by its id.
pub type FindItem<'a> = dyn Fn(&str) -> Option<Arc<StoredItem>> + 'a;

/// As much of an item as screening reads.
#[derive(Debug)]
pub struct StoredItem {
    role: Role,
    parts: Vec<Part<'static>>,
    bytes: usize,
    /// Whether Leeway cut its reply, so that the provider never stored it.
    was_cut: bool,
}

impl StoredItem {
    /// Each item of `output`, a JSON list, with its id.
    pub fn all(
        dialect: &'static Dialect,
        output: &str,
        was_cut: bool,
    ) -> impl Iterator<Item = (String, Self)> {
        Object::list(Some(output)).take(MOST_ITEMS).flatten().filter_map(move |item| {
            let id = item.string("id")?.into();
            let message = (dialect.read_message)(&item, 0).ok()?;
            let parts: Vec<_> = message.parts.into_iter().filter_map(owned).collect();
            let bytes = parts.iter().map(|part| size_of_val(part) + 4 * part.tokens() as usize);
            Some((id, Self { role: message.role, bytes: bytes.sum(), parts, was_cut }))
        })
    }

    /// Roughly how many bytes of memory it holds.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.bytes
    }
}

/// Makes a reference read as its item, if that is known. `recalled` counts the bytes so far.
pub(crate) fn resolve(message: &mut Message<'_>, recall: &FindItem<'_>, recalled: &mut usize) {
    let [Part::Reference(id)] = &message.parts[..] else { return };
    let Some(item) = recall(id) else { return };
    message.has_own_id |= item.was_cut;
    if *recalled + item.bytes <= RECALLED_BYTES {
        *recalled += item.bytes;
        message.role = item.role;
        message.parts = item.parts.clone();
    }
}

fn owned(part: Part<'_>) -> Option<Part<'static>> {
    let own = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
    Some(match part {
        Part::Text(text) => Part::Text(own(text)),
        Part::Reasoning(text) | Part::Thinking { text, .. } => Part::Reasoning(own(text)),
        Part::Call { id, tool, arguments } => {
            Part::Call { id: own(id), tool: own(tool), arguments: own(arguments) }
        }
        Part::Result(Output { id, text, failed, attachments, .. }) => Part::Result(Output {
            id: own(id),
            text: own(text),
            failed,
            attachments,
            content: None,
        }),
        Part::Nameless => Part::Nameless,
        Part::Attachment(_) | Part::Context(_) | Part::Reference(_) => return None,
    })
}
