//! Puts people's messages into a request, each at the place where the model first had it.
//!
//! The client never sees such a message, so every later request must get it again. Its place goes
//! by what the transcript says, since a client may respell or trim what it sends.

use std::collections::BTreeMap;

use leeway_core::control::Place;
use leeway_core::ledger::Fingerprint;

use crate::Dialect;
use crate::conversation::TurnState;
use crate::edit;
use crate::message::{Message, Part, Role, note_text};
use crate::request::each_message;

/// The messages of a request after which the model speaks, and to which a note can be added.
pub struct Places<'a> {
    dialect: &'static Dialect,
    body: &'a [u8],
    places: Vec<Place>,
    /// Whether the model has yet to answer the last of them.
    is_last_open: bool,
}

impl<'a> Places<'a> {
    /// `held` tells apart the requests of a conversation whose history the provider holds.
    pub fn read(dialect: &'static Dialect, body: &'a [u8], held: usize) -> Self {
        let mut places = Vec::new();
        let mut is_last_open = false;
        let mut state = TurnState::default();
        let mut reply = held.to_string();
        each_message(dialect, body, |position, message| {
            state.advance(&message);
            match message.role {
                Role::Model => {
                    reply = format!("{held} {}", gist(&message));
                    is_last_open = false;
                }
                Role::User | Role::Tool if state.takes_a_note() => {
                    let fingerprint = Fingerprint::of(&[&reply, &gist(&message)]);
                    places.push(Place { position, fingerprint });
                    is_last_open = true;
                }
                _ => {}
            }
        });
        Self { dialect, body, places, is_last_open }
    }

    /// Where a new message goes, if the model is about to speak.
    pub fn next(&self) -> Option<Place> {
        self.places.last().copied().filter(|_| self.is_last_open)
    }

    /// The judge's advice, as a note.
    pub fn note_of(advice: &str) -> String {
        note_text(advice)
    }

    /// The body with `text` where a new message goes.
    pub fn with_last(&self, text: &str) -> Option<Vec<u8>> {
        self.with([(self.next()?, text.into())])
    }

    /// The body with each text at its place. Nothing if it has none of those places.
    pub fn with(&self, notes: impl IntoIterator<Item = (Place, String)>) -> Option<Vec<u8>> {
        let mut texts = BTreeMap::<usize, Vec<String>>::new();
        for (wanted, text) in notes {
            let fits = |place: &&Place| {
                place.fingerprint == wanted.fingerprint && place.position <= wanted.position
            };
            if let Some(place) = self.places.iter().rfind(fits) {
                texts.entry(place.position).or_default().push(text);
            }
        }
        if texts.is_empty() {
            return None;
        }
        let mut edits = Vec::new();
        each_message(self.dialect, self.body, |position, message| {
            if let Some(texts) = texts.get(&position) {
                edits.extend((self.dialect.note)(self.body, &message, &texts.join("\n\n")));
            }
        });
        Some(edit::apply(self.body, &edits))
    }
}

/// Its ids if it has any, since those outlast pruning. Otherwise its words.
fn gist(message: &Message<'_>) -> String {
    let ids = message.parts.iter().filter_map(|part| match part {
        Part::Call { id, .. } | Part::Reference(id) => Some(id.as_ref()),
        Part::Result(output) => Some(output.id.as_ref()),
        _ => None,
    });
    let ids: Vec<_> = ids.collect();
    if ids.is_empty() { message.texts().collect() } else { ids.join(" ") }
}
