//! Leases and appends, each of which is one change of a head.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use leeway_core::ledger::{Record, RunId, Worker};

use super::Objects;
use super::backend::Term;
use super::head::{Head, next_number};
use super::ledgers::{Edit, Ledgers, Start};
use crate::log::Durability;
use crate::outbox::notice_keys;
use crate::{Appended, Batch, Epoch, Eraser, Index, Log, Outbox, RunInfo, StoreError};

impl Log for Objects {
    fn acquire(
        &self,
        run: &RunId,
        worker: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Result<Option<Epoch>, StoreError> {
        let ledgers = self.ledgers()?;
        ledgers.change(run, Start::Afresh, Durability::Lazy, |draft| {
            let card = &mut draft.head.get_or_insert_with(|| Head::new(run, next_number())).card;
            let now = ledgers.client.now();
            if card.has_a_running_lease(now) && card.held() != over {
                return Edit::Leave(None);
            }
            card.epoch += 1;
            card.lease = Some((worker.clone(), Term::starting(now, term)));
            Edit::Store(card.held())
        })
    }

    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Result<bool, StoreError> {
        let ledgers = self.ledgers()?;
        ledgers.change(run, Start::Afresh, Durability::Lazy, |draft| {
            let head = draft.head.as_mut().filter(|head| head.card.epoch == epoch.0);
            let Some((_, held_for)) = head.and_then(|head| head.card.lease.as_mut()) else {
                return Edit::Leave(false);
            };
            *held_for = Term::starting(ledgers.client.now(), term);
            Edit::Store(true)
        })
    }

    fn release(&self, run: &RunId, epoch: Epoch) -> Result<(), StoreError> {
        self.ledgers()?.change(run, Start::LastSeen, Durability::Lazy, |draft| {
            let head = draft.head.as_mut().filter(|head| head.card.epoch == epoch.0);
            match head.and_then(|head| head.card.lease.take()) {
                Some(_) => Edit::Store(()),
                None => Edit::Leave(()),
            }
        })
    }

    fn append(&self, batch: Batch) -> Result<Appended, StoreError> {
        self.ledgers()?.append(&batch, None, Durability::Synced)
    }

    fn append_ahead(&self, batch: Batch) -> Result<Appended, StoreError> {
        self.ledgers()?.append(&batch, Some(next_number()), Durability::Lazy)
    }

    /// Ledgers are written side by side, and the batches of one in their order.
    fn append_many(&self, batches: Vec<Batch>) -> Result<Vec<Appended>, StoreError> {
        let ledgers = self.ledgers()?;
        let mut by_ledger = HashMap::<_, Vec<_>>::new();
        for (place, batch) in batches.iter().enumerate() {
            by_ledger.entry(&batch.run).or_default().push((place, next_number()));
        }
        let append = |&(place, number): &(usize, u64)| {
            Ok((place, ledgers.append(&batches[place], Some(number), Durability::Lazy)?))
        };
        let groups = Vec::from_iter(by_ledger.into_values());
        let answers: Vec<Vec<_>> =
            ledgers.client.each(&groups, |group| group.iter().map(append).collect())?;
        let mut answers = answers.concat();
        answers.sort_unstable_by_key(|(place, _)| *place);
        Ok(answers.into_iter().map(|(_, appended)| appended).collect())
    }

    fn read(&self, run: &RunId, from: u64, limit: u32) -> Result<Vec<Record>, StoreError> {
        self.ledgers()?.read(run, from, limit)
    }

    fn run(&self, run: &RunId) -> Result<Option<RunInfo>, StoreError> {
        let ledgers = self.ledgers()?;
        ledgers.head(run)?.map(|head| ledgers.info(&head.card)).transpose()
    }

    fn snapshot(&self, run: &RunId) -> Result<Option<String>, StoreError> {
        let ledgers = self.ledgers()?;
        let Some(head) = ledgers.head(run)? else { return Ok(None) };
        let bytes = ledgers.client.get(&head.card.generation().snapshot())?.bytes;
        Ok(String::from_utf8(bytes.into()).ok().filter(|text| !text.is_empty()))
    }

    fn keep_snapshot(&self, run: &RunId, text: String) -> Result<(), StoreError> {
        let ledgers = self.ledgers()?;
        let live = || -> Result<_, StoreError> {
            let head = ledgers.head(run)?.filter(|head| !head.card.is_erased);
            Ok(head.map(|head| head.card.generation().snapshot()))
        };
        let Some(key) = live()? else { return Ok(()) };
        ledgers.client.put(&key, &Bytes::from(text))?;
        // The run may have been erased meanwhile, and its parts removed before this one came.
        if live()?.as_ref() != Some(&key) {
            ledgers.client.delete(&key.folder, &[key.name])?;
        }
        Ok(())
    }

    fn index(&self) -> Option<&dyn Index> {
        Some(self)
    }

    fn outbox(&self) -> Option<&dyn Outbox> {
        Some(self)
    }

    fn eraser(&self) -> Option<&dyn Eraser> {
        Some(self)
    }
}

impl Ledgers {
    /// With a `number`, it creates the ledger if the batch is its first.
    fn append(
        &self,
        batch: &Batch,
        number: Option<u64>,
        durability: Durability,
    ) -> Result<Appended, StoreError> {
        self.change(&batch.run, Start::LastSeen, durability, |draft| {
            draft.head = draft.head.take().or_else(|| Some(Head::new(&batch.run, number?)));
            let head = match draft.head_for(batch) {
                Ok(head) => head,
                Err(refusal) => return Edit::Leave(refusal),
            };
            head.add(batch);
            draft.notices.extend(notice_keys(batch.position, &batch.records));
            Edit::Store(Appended::Stored)
        })
    }
}
