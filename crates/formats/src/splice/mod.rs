//! Holds back a reply's calls until they are judged, and writes the reply anew if any is changed.
//!
//! A [`ReplyHolder`] lets a reply through up to its first call that may be guarded. What it held
//! becomes a [`Splice`], which takes a [`Fate`] for each call. With every call released, the client
//! gets the provider's very bytes.

mod holder;
mod spliced;

use std::fmt::Debug;

pub use self::holder::{HoldError, MAX_HELD_BYTES, ReplyHolder};
pub use self::spliced::{Fate, Splice, Voice};
use crate::json::Object;
use crate::message::Part;

/// A call that a reply asks its client to make.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HeldCall {
    /// Its id, which may be empty.
    pub id: String,
    /// The tool.
    pub tool: String,
    /// Its arguments in JSON, or what the model wrote in their place.
    pub arguments: String,
    /// Whether its tool takes any text, and not JSON.
    pub is_free_form: bool,
}

/// How a dialect's replies are taken apart, and put together again.
pub(crate) trait Splicer: Debug + Sync {
    /// Words without which an event, or a whole reply, has no call.
    fn marks(&self) -> &'static [&'static str];

    /// What some events in a row, or a whole reply, show of calls.
    fn look(&self, events: &[Object<'_>], seen: &mut Seen);

    /// Reads a finished stream, of which the client has had the events that are `sent`.
    fn read_stream(&self, sent: &[Object<'_>], held: &[Object<'_>]) -> Option<Draft>;

    /// Reads a reply that is not streamed: one object, or in some APIs a list of them.
    fn read_whole(&self, reply: &[Object<'_>]) -> Option<Draft>;

    /// The piece that stands for a note, unless it needs none.
    fn note(&self, note: &Note<'_>) -> Option<String>;

    /// Whether a note stays where its call was. Otherwise it goes before every call, where clients
    /// put it when they send the turn back.
    fn keeps_notes_in_place(&self) -> bool {
        false
    }

    /// The piece `json`, made into another call.
    fn edit(&self, json: &str, call: &HeldCall) -> String;

    /// The events that the client has yet to get.
    fn write_stream(&self, reply: &Rewritten<'_>) -> String;

    fn write_whole(&self, reply: &Rewritten<'_>) -> String;

    /// What keeps a client waiting that has had these two events first and last.
    fn keep_alive(&self, first: &Object<'_>, last: &Object<'_>) -> String;

    /// The reply as entries of a transcript, with commas between them.
    fn turn(&self, draft: &Draft) -> String;

    /// The same for the results of its calls.
    fn results(&self, answers: &[Answer]) -> String;
}

/// What some events show of calls.
#[derive(Debug, Default)]
pub(crate) struct Seen {
    pub tools: Vec<String>,
    /// Whether the last name may not be whole yet.
    pub is_unfinished: bool,
    /// Whether there is a call that cannot be named.
    pub is_in_doubt: bool,
    /// Tools whose work no gateway can hold back or read.
    pub out_of_reach: Vec<String>,
}

/// One reply of the provider, taken apart.
#[derive(Debug, Default)]
pub(crate) struct Draft {
    pub id: Option<String>,
    pub pieces: Vec<Piece>,
    /// How many of them the client has begun to get.
    pub sent: usize,
    /// The index that the next piece has in the stream.
    pub next_index: u64,
    /// The number of the next event, if the API numbers them.
    pub next_number: u64,
    /// Held events that open the stream, or that finish the pieces which were begun.
    pub leftovers: Vec<String>,
    /// The reply around its pieces, or the event that ends it.
    pub frame: String,
    /// Whether it came as a list of objects.
    pub is_a_list: bool,
}

/// A block, an item or a part.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    /// As it stands in a reply that is not streamed.
    pub json: String,
    pub kind: PieceKind,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PieceKind {
    Text,
    /// Reasoning whose signature any change before it breaks.
    Signed,
    /// Reasoning that must be followed by what the provider put after it.
    Leading,
    Call(HeldCall),
    Other,
}

/// What the model is told in the place of a call's result.
#[derive(Clone, Debug)]
pub(crate) struct Answer {
    /// The call's piece.
    pub json: String,
    pub text: String,
    pub is_error: bool,
}

/// Leeway's own words in a reply.
pub(crate) struct Note<'a> {
    pub text: &'a str,
    pub shown: Shown,
    /// The call that it stands in the place of.
    pub answer: Option<&'a Answer>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shown {
    AsText,
    /// As a refusal, if the API has those, and else as text.
    AsRefusal,
    Not,
}

/// The reply that the client is to get, from one or more of the provider's.
pub(crate) struct Rewritten<'a> {
    pub first: &'a Draft,
    pub last: &'a Draft,
    /// Those that follow the pieces which were sent.
    pub pieces: &'a [Piece],
}

impl Rewritten<'_> {
    pub fn all_pieces(&self) -> impl Iterator<Item = &Piece> {
        self.first.pieces[..self.first.sent].iter().chain(self.pieces)
    }

    pub fn has_calls(&self) -> bool {
        self.all_pieces().any(|piece| piece.call().is_some())
    }
}

impl Piece {
    pub fn call(&self) -> Option<&HeldCall> {
        match &self.kind {
            PieceKind::Call(call) => Some(call),
            _ => None,
        }
    }
}

impl HeldCall {
    /// A call with no name has an empty one.
    pub(crate) fn of(part: Part<'_>, is_free_form: bool) -> Self {
        let Part::Call { id, tool, arguments } = part else { return Self::default() };
        Self { id: id.into(), tool: tool.into(), arguments: arguments.into(), is_free_form }
    }
}

impl Seen {
    pub fn call(&mut self, call: HeldCall) {
        self.is_in_doubt |= call.tool.is_empty();
        self.tools.push(call.tool);
    }
}
