//! Requests whose history the provider holds.
//!
//! When Leeway answers such a request itself, the provider never sees its input, and the client is
//! left with an id that the provider does not know. [`Unsent`] keeps what is missing, to be put
//! into the request that continues from that id.

use serde_json::json;

use crate::RequestFields;
use crate::message::{OWN_ID, OWN_TEXT, own_id, own_payload};

/// How many of the unsent results an id can name, which keeps the id short.
const NAMED_RESULTS: usize = 32;

/// How a dialect's requests name a history, and how one is given what the provider missed.
pub trait HeldHistory: std::fmt::Debug + Sync {
    /// Whether the provider keeps its reply to a request with these fields, to be continued from.
    fn keeps_reply(&self, fields: &RequestFields) -> bool;

    /// What `body` continues, if anything.
    fn continues(&self, body: &[u8]) -> Option<Continues>;

    /// The input of `body`, followed by the `reply` that the client got to it.
    fn unsent(&self, body: &[u8], reply: &str) -> Option<Unsent>;

    /// The kind, and the call's id, of each result in the items of an [`Unsent`].
    fn results_in(&self, items: &str) -> Vec<(String, String)>;

    /// Items that give `text` for each of those results.
    fn stand_ins(&self, results: &[(String, String)], text: &str) -> String;

    /// An id for a reply, from which [`unpack`](Self::unpack) can recover enough to carry on,
    /// on another replica or after a restart.
    fn id_with(&self, prefix: &str, unique: u64, unsent: &Unsent) -> String {
        let results = self.results_in(&unsent.items);
        let recipe = match &unsent.parent {
            Some(parent) if results.len() <= NAMED_RESULTS => json!([parent, results]).to_string(),
            _ => String::new(),
        };
        own_id(prefix, unique, &recipe)
    }

    /// The id of one of Leeway's replies tells the parent, and which calls await a result. The
    /// results themselves, which were repeats, are replaced by a line that says so.
    fn unpack(&self, id: &str) -> Option<Unsent> {
        let (parent, results): (String, Vec<_>) = serde_json::from_str(&own_payload(id)?).ok()?;
        let text = format!("{OWN_TEXT} The run was stopped here, and this result was not kept.");
        Some(Unsent { parent: Some(parent), items: self.stand_ins(&results, &text) })
    }

    /// `body`, continuing from the reply that the provider knows, with the unsent input first.
    fn resume(&self, unsent: &Unsent, body: &[u8]) -> Option<Vec<u8>>;
}

/// The history that a request continues.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Continues {
    /// All up to the reply with this id.
    Reply(String),
    /// A conversation that keeps this id as it grows.
    WatchedConversation(String),
}

/// Input that a client takes to be part of its history, though the provider has not got it.
#[derive(Clone, Debug)]
pub struct Unsent {
    /// The latest reply that the provider does know.
    pub parent: Option<String>,
    /// Items as JSON, with commas between them.
    pub items: String,
}

impl Continues {
    /// The id that names it.
    pub fn id(&self) -> &str {
        let (Self::Reply(id) | Self::WatchedConversation(id)) = self;
        id
    }

    /// Its id, if it is a reply that Leeway made.
    pub fn own_id(&self) -> Option<&str> {
        match self {
            Self::Reply(id) => id.contains(OWN_ID).then_some(id),
            Self::WatchedConversation(_) => None,
        }
    }
}

impl Unsent {
    /// How many bytes it holds.
    pub fn bytes(&self) -> usize {
        self.items.len()
    }
}
