//! Keeping track of each notice's delivery, in an object for each notice and recipient.

use std::collections::HashMap;
use std::time::Duration;

use leeway_core::ledger::RunId;
use serde::{Deserialize, Serialize};

use super::Objects;
use super::backend::{Swap, Tag, Term};
use super::head::random;
use super::key::{DELIVERY, Key, NoticeMarker};
use super::ledgers::Ledgers;
use crate::log::Durability;
use crate::outbox::{Delivered, notice_keys};
use crate::threads::lock;
use crate::{Claim, Notice, Outbox, StoreError, row};

/// By recipient: when each delivery was due at the last look, so that a poll reads none that is not.
pub(super) type Deliveries = HashMap<String, HashMap<Key, Option<Term>>>;

#[derive(Serialize, Deserialize)]
struct Delivery {
    recipient: String,
    seq: u64,
    tries: u32,
    /// It is due once this has passed, or with none, never.
    wait: Option<Term>,
    /// Random, so that no two writes are alike.
    nonce: u64,
}

impl Outbox for Objects {
    fn claim(&self, claim: &Claim) -> Result<Vec<Notice>, StoreError> {
        let ledgers = self.ledgers()?;
        let markers = ledgers.notice_markers(claim.since).collect::<Result<Vec<_>, _>>()?;
        let mut known = lock(&ledgers.deliveries).remove(&claim.recipient).unwrap_or_default();
        let (mut notices, mut waits) = (Vec::new(), HashMap::new());
        for marker in markers.iter().rev() {
            let key = marker.generation.delivery(marker.notice.seq as u64, &claim.recipient);
            let mut wait = known.remove(&key);
            if notices.len() < claim.limit as usize && wait.is_none_or(|it| ledgers.is_due(it)) {
                let (notice, next) = ledgers.take(marker, &key, claim)?;
                notices.extend(notice);
                wait = next;
            }
            waits.extend(wait.map(|wait| (key, wait)));
        }
        lock(&ledgers.deliveries).insert(claim.recipient.clone(), waits);
        Ok(notices)
    }

    fn settle(&self, to: &str, notice: &Notice, retry: Option<Duration>) -> Result<(), StoreError> {
        let ledgers = self.ledgers()?;
        let Some(head) = ledgers.head(&notice.run)? else { return Ok(()) };
        let key = head.card.generation().delivery(notice.seq, to);
        lock(&ledgers.deliveries).get_mut(to).and_then(|known| known.remove(&key));
        while let (Some(mut delivery @ Delivery { wait: Some(_), .. }), tag) =
            ledgers.delivery(&key)?
        {
            delivery.wait = retry.map(|wait| Term::starting(ledgers.client.now(), wait));
            if ledgers.store_delivery(&key, tag, delivery)? {
                break;
            }
        }
        Ok(())
    }

    fn delivered(&self, run: &RunId) -> Result<Vec<Delivered>, StoreError> {
        let ledgers = self.ledgers()?;
        let Some(head) = ledgers.head(run)? else { return Ok(Vec::new()) };
        let generation = head.card.generation();
        let names = ledgers.client.names(generation.folder(), &generation.prefix(DELIVERY))?;
        let all =
            ledgers.client.each(&names, |it| ledgers.delivery(&generation.folder().key(it)))?;
        let over = all.into_iter().filter_map(|(it, _)| it).filter(|it| it.wait.is_none());
        Ok(over.map(|Delivery { recipient, seq, .. }| Delivered { recipient, seq }).collect())
    }

    fn mark_delivered(&self, run: &RunId, delivered: Vec<Delivered>) -> Result<(), StoreError> {
        let ledgers = self.ledgers()?;
        let Some(head) = ledgers.head(run)? else { return Ok(()) };
        let mark = |Delivered { recipient, seq }: &Delivered| loop {
            let key = head.card.generation().delivery(*seq, recipient);
            let (_, tag) = ledgers.delivery(&key)?;
            let over = Delivery {
                recipient: recipient.clone(),
                seq: *seq,
                tries: 1,
                wait: None,
                nonce: 0,
            };
            if ledgers.store_delivery(&key, tag, over)? {
                return Ok(());
            }
        };
        ledgers.client.each(&delivered, mark).map(drop)
    }
}

impl Ledgers {
    /// The notice that `marker` names, if that was stored and has not been erased.
    pub(super) fn notice(&self, marker: &NoticeMarker) -> Result<Option<Notice>, StoreError> {
        let head = self.head_of(&marker.generation.place.ledger)?;
        let Some(head) = head.filter(|head| head.card.generation == marker.generation.name) else {
            return Ok(None);
        };
        let seq = marker.notice.seq as u64;
        let mut records = self.records(&head, seq..seq + 1)?;
        if notice_keys(seq, &records).next() != Some(marker.notice) {
            return Ok(None);
        }
        let run = self.info(&head.card)?;
        Ok(records.pop().map(|record| Notice::new(run.id, seq, record, run.summary, 0)))
    }

    /// Claims one notice if it is due, and says how long its delivery now waits, if that is known.
    fn take(
        &self,
        marker: &NoticeMarker,
        key: &Key,
        claim: &Claim,
    ) -> Result<(Option<Notice>, Option<Option<Term>>), StoreError> {
        let (earlier, tag) = self.delivery(key)?;
        if let Some(earlier) = earlier.as_ref().filter(|it| !self.is_due(it.wait)) {
            return Ok((None, Some(earlier.wait)));
        }
        let Some(notice) = self.notice(marker)? else { return Ok((None, None)) };
        let tries = earlier.map_or(0, |it| it.tries).saturating_add(1);
        let wait = Some(Term::starting(self.client.now(), claim.term));
        let recipient = claim.recipient.clone();
        let delivery = Delivery { recipient, seq: notice.seq, tries, wait, nonce: 0 };
        Ok(match self.store_delivery(key, tag, delivery)? {
            true => (Some(Notice { tries, ..notice }), Some(wait)),
            false => (None, None),
        })
    }

    fn is_due(&self, wait: Option<Term>) -> bool {
        wait.is_some_and(|wait| wait.remaining(self.client.now()).is_zero())
    }

    fn delivery(&self, key: &Key) -> Result<(Option<Delivery>, Option<Tag>), StoreError> {
        let object = self.client.get(key)?;
        let delivery = (!object.bytes.is_empty()).then(|| serde_json::from_slice(&object.bytes));
        Ok((delivery.transpose().map_err(|it| self.client.damaged(key, it))?, object.tag))
    }

    /// False if the object no longer has the tag.
    fn store_delivery(
        &self,
        key: &Key,
        tag: Option<Tag>,
        delivery: Delivery,
    ) -> Result<bool, StoreError> {
        let bytes = row::json(&Delivery { nonce: random(), ..delivery }).into();
        let swap =
            Swap { key, expected: tag.as_ref(), bytes, ahead: &[], durability: Durability::Lazy };
        Ok(self.client.swap(&swap)?.is_some())
    }
}
