//! Requests whose history the provider holds.
//!
//! When Leeway answers such a request itself, the provider never sees its input, and the client is
//! left with an id that the provider does not know. [`Unsent`] keeps what is missing, to be put
//! into the request that continues from that id.

use crate::message::OWN_ID;

/// How a dialect's requests name a history, and how one is given what the provider missed.
pub trait HeldHistory: std::fmt::Debug + Sync {
    /// What `body` continues, if anything.
    fn continues(&self, body: &[u8]) -> Option<Continues>;

    /// The input of `body`, followed by the `reply` that the client got to it.
    fn unsent(&self, body: &[u8], reply: &str) -> Option<Unsent>;

    /// What to add to a reply's id, so that [`unpack`](Self::unpack) can recover enough to carry on,
    /// on another replica or after a restart.
    fn pack(&self, unsent: &Unsent) -> String;

    /// What the id of one of Leeway's replies alone tells.
    fn unpack(&self, id: &str) -> Option<Unsent>;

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
    pub(crate) parent: Option<String>,
    /// Items as JSON, with commas between them.
    pub(crate) items: String,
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
