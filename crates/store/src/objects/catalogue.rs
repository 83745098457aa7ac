//! All of a store's heads, for the questions that no marker answers.
//!
//! A listing of the heads gives their tags, so one is read only when it is needed and has changed.

use std::collections::HashMap;

use leeway_core::ledger::Timestamp;

use super::backend::{Moment, Tag};
use super::head::{Card, random};
use super::key::{Folder, Ledger};
use super::ledgers::Ledgers;
use crate::StoreError;

pub(super) struct Catalogue {
    /// Tells its cursors from those of another process.
    name: u64,
    /// How often the heads have been listed.
    round: u64,
    entries: HashMap<Ledger, Entry>,
}

struct Entry {
    tag: Option<Tag>,
    /// The round in which it first had this tag.
    changed_in: u64,
    card: Option<Card>,
}

impl Default for Catalogue {
    fn default() -> Self {
        Self { name: random(), round: 0, entries: HashMap::new() }
    }
}

impl Catalogue {
    pub(super) fn refresh(&mut self, ledgers: &Ledgers) -> Result<(), StoreError> {
        let listed = ledgers.client.list(Folder::Heads, String::new(), usize::MAX);
        let listed = listed.collect::<Result<Vec<_>, _>>()?;
        self.round += 1;
        let mut known = std::mem::take(&mut self.entries);
        let entries = listed.into_iter().map(|head| {
            let ledger = Ledger(head.name);
            let same = known.remove(&ledger).filter(|entry| entry.tag == head.tag);
            (ledger, same.unwrap_or(Entry { tag: head.tag, changed_in: self.round, card: None }))
        });
        self.entries = entries.collect();
        Ok(())
    }

    pub(super) fn is_unread(&self) -> bool {
        self.round == 0
    }

    pub(super) fn cursor(&self) -> String {
        format!("{}:{}", self.name, self.round)
    }

    /// The round at which it gave `cursor`, if it did.
    pub(super) fn round_of(&self, cursor: &str) -> Option<u64> {
        cursor.strip_prefix(&format!("{}:", self.name))?.parse().ok()
    }

    /// The cards of the ledgers whose names begin with `family`, and that changed after round `since`.
    pub(super) fn cards(
        &mut self,
        ledgers: &Ledgers,
        family: &str,
        since: u64,
    ) -> Result<impl Iterator<Item = &Card>, StoreError> {
        let entries = self.entries.iter_mut();
        let wanted =
            entries.filter(|(it, entry)| entry.changed_in > since && it.0.starts_with(family));
        let mut wanted = Vec::from_iter(wanted);
        let unread = Vec::from_iter(wanted.iter_mut().filter(|(_, entry)| entry.card.is_none()));
        let cards = ledgers.client.each(&unread, |(ledger, _)| ledgers.card(ledger))?;
        unread.into_iter().zip(cards).for_each(|((_, entry), card)| entry.card = card);
        Ok(wanted.into_iter().filter_map(|(_, entry)| entry.card.as_ref()))
    }

    /// Up to `limit` ledgers that could be forgotten when they were last read. They count as unread now.
    pub(super) fn take_old(&mut self, before: Timestamp, now: Moment, limit: u32) -> Vec<Card> {
        let cards = self.entries.values_mut().map(|entry| &mut entry.card);
        let old = cards.filter_map(|card| card.take_if(|it| it.may_be_forgotten(before, now)));
        old.take(limit as usize).collect()
    }
}
