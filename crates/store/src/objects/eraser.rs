//! Erasing and deleting ledgers. The head changes first, and then the old generation's objects go.

use std::collections::HashSet;

use leeway_core::ledger::Timestamp;

use super::Objects;
use super::head::Card;
use super::key::{Folder, Generation};
use super::ledgers::{Edit, Ledgers, Start};
use crate::log::Durability;
use crate::threads::lock;
use crate::{Appended, Batch, Eraser, StoreError};

impl Eraser for Objects {
    fn replace(&self, batch: Batch) -> Result<Appended, StoreError> {
        self.ledgers()?.change(&batch.run, Start::LastSeen, Durability::Synced, |draft| {
            let head = match draft.head_for(&batch) {
                Ok(head) => head,
                Err(refusal) => return Edit::Leave(refusal),
            };
            head.empty();
            head.add(&batch);
            Edit::Store(Appended::Stored)
        })
    }

    fn purge(&self) -> Result<(), StoreError> {
        let ledgers = self.ledgers()?;
        ledgers.remove_leftovers()?;
        ledgers.client.purge()
    }
}

impl Ledgers {
    pub(super) fn forget(&self, before: Timestamp, limit: u32) -> Result<u64, StoreError> {
        let mut catalogue = lock(&self.catalogue);
        // Retention asks again and again, so the heads are listed only once the known ones are gone.
        let mut count =
            self.delete(&catalogue.take_old(before, self.client.now(), limit), before)?;
        if count == 0 {
            catalogue.refresh(self)?;
            catalogue.cards(self, "", 0)?;
            count = self.delete(&catalogue.take_old(before, self.client.now(), limit), before)?;
        }
        self.remove_leftovers()?;
        Ok(count)
    }

    /// Deletes the heads of those that may still be forgotten, and says how many.
    fn delete(&self, cards: &[Card], before: Timestamp) -> Result<u64, StoreError> {
        let counts = self.client.each(cards, |card| {
            self.change(&card.id, Start::Afresh, Durability::Lazy, |draft| {
                match draft.head.take_if(|it| it.card.may_be_forgotten(before, self.client.now())) {
                    Some(_) => Edit::Store(1),
                    None => Edit::Leave(0),
                }
            })
        })?;
        Ok(counts.into_iter().sum())
    }

    /// Removes all that is left of generations that are over, whichever process ended them.
    fn remove_leftovers(&self) -> Result<(), StoreError> {
        let marked = self.client.names(Folder::Leftovers, "")?;
        let marked = Vec::from_iter(marked.iter().filter_map(|it| Some(Generation::parse(it)?.0)));
        let are_over = self.client.each(&marked, |generation| self.remove_parts(generation))?;
        let over = marked.iter().zip(are_over).filter(|(_, is_over)| *is_over);
        let over = HashSet::<_>::from_iter(over.map(|(generation, _)| generation.to_string()));
        if over.is_empty() {
            return Ok(());
        }
        let mut notices = self.notice_markers(Timestamp(0)).collect::<Result<Vec<_>, _>>()?;
        notices.retain(|marker| over.contains(&marker.generation.to_string()));
        let notices = Vec::from_iter(notices.iter().map(|marker| marker.key().name));
        self.client.delete(&Folder::Notices, &notices)?;
        self.client.delete(&Folder::Leftovers, &Vec::from_iter(over))
    }

    /// False if the generation is not over, since its marker is written before the head changes.
    fn remove_parts(&self, generation: &Generation) -> Result<bool, StoreError> {
        let place = &generation.place;
        let card = self.card(&place.ledger)?;
        if card.as_ref().is_some_and(|card| card.generation == generation.name) {
            return Ok(false);
        }
        let parts = self.client.names(generation.folder(), &generation.prefix(""))?;
        self.client.delete(&generation.folder(), &parts)?;
        if place.ledger.is_a_run() && card.is_none_or(|card| card.number != place.number) {
            self.client.delete(&Folder::Created, &[place.created().name])?;
        }
        Ok(true)
    }
}
