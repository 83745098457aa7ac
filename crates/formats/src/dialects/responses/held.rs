//! Requests with a `previous_response_id` or a `conversation`.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use memchr::memmem;
use serde::Deserialize;
use serde_json::json;

use crate::edit::{self, Edit};
use crate::json::{Object, Raw, quote, span, string};
use crate::message::{OWN_ID, OWN_TEXT};
use crate::{Continues, HeldHistory, Unsent};

/// How many of the unsent results an id can name, which keeps the id short.
const NAMED_RESULTS: usize = 32;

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
        let reply = json!({"role": "assistant", "content": reply}).to_string();
        let parent = string(request.previous_response_id).map(Into::into);
        Some(Unsent { parent, items: join(&items_of(request.input), &reply) })
    }

    fn pack(&self, unsent: &Unsent) -> String {
        let list = format!("[{}]", unsent.items);
        let items = Object::list(Some(&list)).flatten();
        let results = items.filter_map(|item| item.string("type").zip(item.string("call_id")));
        let results = results.filter(|(kind, _)| kind.ends_with("_output"));
        let results: Vec<_> = results.take(NAMED_RESULTS + 1).collect();
        let recipe = match &unsent.parent {
            Some(parent) if results.len() <= NAMED_RESULTS => json!([parent, results]).to_string(),
            _ => String::new(),
        };
        BASE64.encode(recipe)
    }

    /// An id tells the parent, and which calls await a result. The
    /// results themselves, which were repeats, are replaced by a line that says so.
    fn unpack(&self, id: &str) -> Option<Unsent> {
        let recipe = BASE64.decode(id.split_once(OWN_ID)?.1.get(16..)?).ok()?;
        let (parent, results): (String, Vec<(String, String)>) =
            serde_json::from_slice(&recipe).ok()?;
        let output = format!("{OWN_TEXT} The run was stopped here, and this result was not kept.");
        let item = |(kind, id)| json!({"type": kind, "call_id": id, "output": output}).to_string();
        let items: Vec<_> = results.into_iter().map(item).collect();
        Some(Unsent { parent: Some(parent), items: items.join(",") })
    }

    fn resume(&self, unsent: &Unsent, body: &[u8]) -> Option<Vec<u8>> {
        let request: HistoryFields<'_> = serde_json::from_slice(body).ok()?;
        let input = || format!("[{}]", join(&unsent.items, &items_of(request.input)));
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
        None => format!(r#"{{"role":"user","content":{input}}}"#).into(),
    }
}

fn join(first: &str, second: &str) -> String {
    let comma = if first.is_empty() || second.is_empty() { "" } else { "," };
    [first, comma, second].concat()
}
