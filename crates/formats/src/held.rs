//! Responses requests whose history the provider holds.
//!
//! When Leeway answers such a request itself, the provider never sees its input, and the client is
//! left with an id that the provider does not know. [`Unsent`] keeps what is missing, and puts it
//! into the request that continues from that id.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use memchr::memmem;
use serde::Deserialize;
use serde_json::json;

use crate::edit::{self, Edit};
use crate::json::{Object, Raw, quote, span, string};
use crate::message::{OWN_ID, OWN_TEXT};

/// How many of the unsent results an id can name, which keeps the id short.
const NAMED_RESULTS: usize = 32;

/// The history that a request continues.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Continues {
    /// Its `previous_response_id`.
    Response(String),
    /// Its `conversation`.
    Conversation(String),
}

/// Input that a client takes to be part of its history, though the provider has not got it.
#[derive(Clone, Debug)]
pub struct Unsent {
    /// The latest response that the provider does know.
    parent: Option<String>,
    /// Items as JSON, with commas between them.
    items: String,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Request<'a> {
    previous_response_id: Raw<'a>,
    conversation: Raw<'a>,
    input: Raw<'a>,
}

impl Continues {
    /// What `body` continues, if anything.
    pub fn of(body: &[u8]) -> Option<Self> {
        // Most requests have neither field, and a search is far cheaper than a parse.
        let names = [r#""previous_response_id""#, r#""conversation""#];
        names.iter().find_map(|name| memmem::find(body, name.as_bytes()))?;
        let request: Request<'_> = serde_json::from_slice(body).ok()?;
        let conversation = || {
            let inner = || Object::of(request.conversation.map(|raw| raw.get())).ok()?.string("id");
            string(request.conversation).or_else(inner).map(|id| Self::Conversation(id.into()))
        };
        string(request.previous_response_id)
            .map(|id| Self::Response(id.into()))
            .or_else(conversation)
    }

    /// The id that names it.
    pub fn id(&self) -> &str {
        let (Self::Response(id) | Self::Conversation(id)) = self;
        id
    }

    /// Its id, if it is a reply that Leeway made.
    pub fn own_id(&self) -> Option<&str> {
        match self {
            Self::Response(id) => id.contains(OWN_ID).then_some(id),
            Self::Conversation(_) => None,
        }
    }
}

impl Unsent {
    /// The input of `body`, followed by the `reply` that the client got to it.
    pub fn of(body: &[u8], reply: &str) -> Option<Self> {
        let request: Request<'_> = serde_json::from_slice(body).ok()?;
        let reply = json!({"role": "assistant", "content": reply}).to_string();
        let parent = string(request.previous_response_id).map(Into::into);
        Some(Self { parent, items: join(&items_of(request.input), &reply) })
    }

    /// A response id from which [`from_id`](Self::from_id) can recover enough to carry on, on
    /// another replica or after a restart. `unique` tells it from other ids.
    pub fn id(&self, unique: u64) -> String {
        let items = Object::entries(&self.items).flatten();
        let results = items.filter_map(|item| item.string("type").zip(item.string("call_id")));
        let results = results.filter(|(kind, _)| kind.ends_with("_output"));
        let results: Vec<_> = results.take(NAMED_RESULTS + 1).collect();
        let recipe = match &self.parent {
            Some(parent) if results.len() <= NAMED_RESULTS => json!([parent, results]).to_string(),
            _ => String::new(),
        };
        format!("resp{OWN_ID}{unique:016x}{}", BASE64.encode(recipe))
    }

    /// What an [`id`](Self::id) alone tells: the parent, and which calls await a result. The
    /// results themselves, which were repeats, are replaced by a line that says so.
    pub fn from_id(id: &str) -> Option<Self> {
        let recipe = BASE64.decode(id.split_once(OWN_ID)?.1.get(16..)?).ok()?;
        let (parent, results): (String, Vec<(String, String)>) =
            serde_json::from_slice(&recipe).ok()?;
        let output = format!("{OWN_TEXT} The run was stopped here, and this result was not kept.");
        let item = |(kind, id)| json!({"type": kind, "call_id": id, "output": output}).to_string();
        let items: Vec<_> = results.into_iter().map(item).collect();
        Some(Self { parent: Some(parent), items: items.join(",") })
    }

    /// How many bytes it holds.
    pub fn bytes(&self) -> usize {
        self.items.len()
    }

    /// `body`, continuing from the response that the provider knows, with the unsent input first.
    pub fn resume(&self, body: &[u8]) -> Option<Vec<u8>> {
        let request: Request<'_> = serde_json::from_slice(body).ok()?;
        let input = || format!("[{}]", join(&self.items, &items_of(request.input)));
        let input = match request.input.map(|raw| raw.get()) {
            Some(list) if list.starts_with('[') => {
                let start = span(body, list).start + 1;
                let is_alone = self.items.is_empty() || items_of(request.input).is_empty();
                let text = [self.items.as_str(), if is_alone { "" } else { "," }].concat().into();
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
            text: self.parent.as_deref().map_or("null".into(), quote).into(),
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
