//! A call's arguments as they are spelled and as they are meant, and finding calls by either.
//!
//! What is meant depends on the tool's types and converters, which change between releases and
//! may depend on the time. So calls that are spelled alike are always the same as well.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Declaration;
use crate::json::Arguments;
use crate::ledger::Digest;

/// What a tool is given, once the language that it is written in has converted its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Received {
    /// The values, each in one spelling.
    pub values: Arguments,
    /// Whether they show a difference that the call's own arguments hide, as a masked secret does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Reading {
    pub(super) spelled: Arguments,
    pub(super) meant: Arguments,
    pub(super) is_masked: bool,
}

/// The operation that a call names, by its spelling and by its meaning.
#[derive(Clone, Copy, Debug)]
pub(super) struct Identity {
    pub(super) spelled: Digest,
    pub(super) meant: Digest,
    pub(super) is_masked: bool,
}

impl Reading {
    pub(super) fn identity(&self, tool: &Declaration) -> Identity {
        let spelled = tool.identity(&self.spelled);
        let meant = if self.meant == self.spelled { spelled } else { tool.identity(&self.meant) };
        Identity { spelled, meant, is_masked: self.is_masked }
    }

    /// Whether both ask for the same, apart from what is volatile.
    pub(super) fn has_terms_of(&self, other: &Self, tool: &Declaration) -> bool {
        self.agrees_with(other, |name| !tool.is_volatile(name))
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        self.agrees_with(other, |_| true)
    }

    fn agrees_with(&self, other: &Self, counts: impl Fn(&str) -> bool) -> bool {
        let agree = |a: &Arguments, b: &Arguments| {
            a.members().filter(|it| counts(it.0)).eq(b.members().filter(|it| counts(it.0)))
        };
        agree(&self.meant, &other.meant)
            || (!(self.is_masked && other.is_masked) && agree(&self.spelled, &other.spelled))
    }
}

/// Lists of things, oldest first, with one list for each operation.
#[derive(Clone, Debug)]
pub(super) struct Operations<T> {
    lists: HashMap<Digest, Vec<T>>,
    /// The list that each spelling was first put in.
    spellings: HashMap<Digest, Digest>,
}

impl<T> Default for Operations<T> {
    fn default() -> Self {
        Self { lists: HashMap::new(), spellings: HashMap::new() }
    }
}

impl<T> Operations<T> {
    /// The name of the list that belongs to `identity`.
    pub(super) fn name(&self, identity: Identity) -> Digest {
        self.by_spelling(identity).filter(|_| !identity.is_masked).unwrap_or(identity.meant)
    }

    pub(super) fn by_spelling(&self, identity: Identity) -> Option<Digest> {
        self.spellings.get(&identity.spelled).copied()
    }

    pub(super) fn add(&mut self, identity: Identity, item: T) -> Digest {
        let name = self.name(identity);
        self.note_spelling(identity, name);
        self.lists.entry(name).or_default().push(item);
        name
    }

    pub(super) fn note_spelling(&mut self, identity: Identity, name: Digest) {
        if !identity.is_masked {
            self.spellings.entry(identity.spelled).or_insert(name);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    pub(super) fn named(&self, name: &Digest) -> &[T] {
        self.lists.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn of(&self, identity: Identity) -> &[T] {
        self.named(&self.name(identity))
    }
}
