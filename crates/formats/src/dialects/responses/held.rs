//! Requests with a `previous_response_id` or a `conversation`.

use std::borrow::Cow;

use memchr::memmem;
use serde::Deserialize;

use super::request::{output_item, plain_message};
use crate::edit::{self, Edit};
use crate::json::{Object, Raw, joined, quote, span, string};
use crate::{Continues, HeldHistory, RequestFields, Unsent};

#[derive(Debug)]
pub(super) struct StoredResponses;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct HistoryFields<'a> {
    previous_response_id: Raw<'a>,
    conversation: Raw<'a>,
    input: Raw<'a>,
}

impl HeldHistory for StoredResponses {
    fn keeps_reply(&self, fields: &RequestFields) -> bool {
        !fields.unstored
    }

    fn continues(&self, body: &[u8]) -> Option<Continues> {
        // Most requests have neither field, and a search is far cheaper than a parse.
        let names = [r#""previous_response_id""#, r#""conversation""#];
        names.iter().find_map(|name| memmem::find(body, name.as_bytes()))?;
        let request: HistoryFields<'_> = serde_json::from_slice(body).ok()?;
        let conversation = || {
            let inner = || Object::of(request.conversation.map(|raw| raw.get())).ok()?.string("id");
            string(request.conversation)
                .or_else(inner)
                .map(|id| Continues::WatchedConversation(id.into()))
        };
        string(request.previous_response_id)
            .map(|id| Continues::Reply(id.into()))
            .or_else(conversation)
    }

    fn unsent(&self, body: &[u8], reply: &str) -> Option<Unsent> {
        let request: HistoryFields<'_> = serde_json::from_slice(body).ok()?;
        let parent = string(request.previous_response_id).map(Into::into);
        Some(Unsent { parent, items: joined([&*items_of(request.input), &plain_message(reply)]) })
    }

    fn results_in(&self, items: &str) -> Vec<(String, String)> {
        let list = format!("[{items}]");
        let items = Object::list(Some(&list)).flatten();
        let results = items.filter_map(|item| item.string("type").zip(item.string("call_id")));
        results
            .filter(|(kind, _)| kind.ends_with("_output"))
            .map(|(kind, id)| (kind.into(), id.into()))
            .collect()
    }

    fn stand_ins(&self, results: &[(String, String)], text: &str) -> String {
        joined(results.iter().map(|(kind, id)| output_item(kind, id, text, true)))
    }

    fn resume(&self, unsent: &Unsent, body: &[u8]) -> Option<Vec<u8>> {
        let request: HistoryFields<'_> = serde_json::from_slice(body).ok()?;
        let input = || format!("[{}]", joined([&*unsent.items, &items_of(request.input)]));
        let input = match request.input.map(|raw| raw.get()) {
            Some(list) if list.starts_with('[') => {
                let start = span(body, list).start + 1;
                let is_alone = unsent.items.is_empty() || items_of(request.input).is_empty();
                let text = [unsent.items.as_str(), if is_alone { "" } else { "," }].concat().into();
                Edit { span: start..start, text }
            }
            Some(raw) => Edit { span: span(body, raw), text: input().into() },
            None => {
                let end = memchr::memrchr(b'}', body)?;
                Edit { span: end..end, text: format!(r#","input":{}"#, input()).into() }
            }
        };
        let parent = request.previous_response_id.map(|raw| Edit {
            span: span(body, raw.get()),
            text: unsent.parent.as_deref().map_or("null".into(), quote).into(),
        });
        Some(edit::apply(body, parent.iter().chain([&input])))
    }
}

/// The items of an `input`, with commas between them.
fn items_of(input: Raw<'_>) -> Cow<'_, str> {
    let Some(input) = input.map(|raw| raw.get()) else { return "".into() };
    match input.strip_prefix('[').and_then(|list| list.strip_suffix(']')) {
        Some(items) => items.trim().into(),
        None => format!(r#"{{"type":"message","role":"user","content":{input}}}"#).into(),
    }
}
