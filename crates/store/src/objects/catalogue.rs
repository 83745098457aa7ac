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
    ) -> Result<Vec<Card>, StoreError> {
        let is_wanted =
            |it: &Ledger, entry: &Entry| entry.changed_in > since && it.0.starts_with(family);
        let wanted = self.entries.iter().filter(|(ledger, entry)| is_wanted(ledger, entry));
        let wanted = Vec::from_iter(wanted.map(|(ledger, _)| ledger.clone()));
        Ok(self.cards_of(ledgers, &Vec::from_iter(&wanted))?.into_iter().flatten().collect())
    }

    /// The card of each of the `wanted`, if it exists.
    pub(super) fn cards_of(
        &mut self,
        ledgers: &Ledgers,
        wanted: &[&Ledger],
    ) -> Result<Vec<Option<Card>>, StoreError> {
        let mut cards = Vec::from_iter(wanted.iter().map(|it| self.entries.get(it)?.card.clone()));
        let unread = Vec::from_iter((0..wanted.len()).filter(|&place| cards[place].is_none()));
        let read = ledgers.client.each(&unread, |&place| ledgers.card(wanted[place]))?;
        for (place, card) in unread.into_iter().zip(read) {
            if let Some(entry) = self.entries.get_mut(wanted[place]) {
                entry.card.clone_from(&card);
            }
            cards[place] = card;
        }
        Ok(cards)
    }

    /// Up to `limit` ledgers that could be forgotten when they were last read. They count as unread now.
    pub(super) fn take_old(&mut self, before: Timestamp, now: Moment, limit: u32) -> Vec<Card> {
        let cards = self.entries.values_mut().map(|entry| &mut entry.card);
        let old = cards.filter_map(|card| card.take_if(|it| it.may_be_forgotten(before, now)));
        old.take(limit as usize).collect()
    }
}
