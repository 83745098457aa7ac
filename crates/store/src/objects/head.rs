//! A ledger's head: the one object whose conditional write decides each append and each lease.
//!
//! It is a line of JSON, and then the latest records. A record is its hash, its body's length in bytes
//! and its body, with a space between them and a line break after. A segment has only records.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use bytes::Bytes;
use leeway_core::ledger::{Digest, Record, RunId, Summary, Timestamp, Worker};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::backend::{Moment, Term};
use super::key::{Generation, Ledger, Place};
use crate::error::Cause;
use crate::{Batch, Epoch, Lease, RunInfo};

/// No ledger gets this far, and there is room to count on from it.
const MAX_COUNT: u64 = 1 << 62;

#[derive(Clone)]
pub(super) struct Head {
    pub(super) card: Card,
    /// The records from `card.tail_start` on.
    pub(super) tail: Bytes,
}

/// All of a head but its records.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Card {
    pub(super) id: RunId,
    pub(super) number: u64,
    pub(super) generation: u64,
    /// How often it has been written.
    pub(super) version: u64,
    /// Random, so that no two writes are alike.
    pub(super) nonce: u64,
    pub(super) length: u64,
    pub(super) tail_start: u64,
    /// As its writer gave it, so that renewing a lease drops nothing that a later release put there.
    summary: Box<RawValue>,
    pub(super) is_unsettled: bool,
    pub(super) is_erased: bool,
    updated_at: Timestamp,
    pub(super) epoch: i64,
    pub(super) lease: Option<(Worker, Term)>,
    /// Which marker in the folder of unsettled runs is its own.
    pub(super) marker: Option<u64>,
}

impl Head {
    pub(super) fn new(id: &RunId, number: u64) -> Self {
        let card = Card {
            id: id.clone(),
            number,
            generation: random(),
            version: 0,
            nonce: 0,
            length: 0,
            tail_start: 0,
            summary: raw(&Summary::default()),
            is_unsettled: false,
            is_erased: false,
            updated_at: Timestamp(0),
            epoch: 0,
            lease: None,
            marker: None,
        };
        Self { card, tail: Bytes::new() }
    }

    /// Nothing if the object has no bytes.
    pub(super) fn decode(bytes: &Bytes) -> Result<Option<Self>, Cause> {
        if bytes.is_empty() {
            return Ok(None);
        }
        let end = bytes.iter().position(|&it| it == b'\n').ok_or("its first line has no end")?;
        let card: Card = serde_json::from_slice(&bytes[..end])?;
        let counts = [card.version, card.length, card.epoch.unsigned_abs()];
        if counts.iter().any(|&count| count > MAX_COUNT) {
            return Err("a count in it is too high".into());
        }
        Ok(Some(Self { card, tail: bytes.slice(end + 1..) }))
    }

    pub(super) fn encode(&self) -> Bytes {
        [crate::row::json(&self.card).as_bytes(), b"\n", &self.tail].concat().into()
    }

    pub(super) fn add(&mut self, batch: &Batch) {
        let mut tail = self.tail.to_vec();
        for Record { hash, body } in &batch.records {
            writeln!(tail, "{hash} {} {body}", body.len()).expect("a vector takes any write");
        }
        self.tail = tail.into();
        let card = &mut self.card;
        if !batch.records.is_empty() {
            card.updated_at = batch.summary.updated_at;
        }
        card.length += batch.records.len() as u64;
        card.summary = raw(&batch.summary);
        card.is_unsettled = batch.summary.is_unsettled();
        card.is_erased = batch.summary.erased;
    }

    /// Starts a new generation, which has no records.
    pub(super) fn empty(&mut self) {
        self.tail.clear();
        (self.card.generation, self.card.length, self.card.tail_start) = (random(), 0, 0);
    }
}

impl Card {
    pub(super) fn place(&self) -> Place {
        Place { number: self.number, ledger: Ledger::of(&self.id) }
    }

    pub(super) fn generation(&self) -> Generation {
        Generation { place: self.place(), name: self.generation }
    }

    pub(super) fn held(&self) -> Option<Epoch> {
        self.lease.as_ref().map(|_| Epoch(self.epoch))
    }

    pub(super) fn has_a_running_lease(&self, now: Moment) -> bool {
        self.lease.as_ref().is_some_and(|(_, term)| !term.remaining(now).is_zero())
    }

    pub(super) fn may_be_forgotten(&self, before: Timestamp, now: Moment) -> bool {
        self.updated_at < before && !self.is_unsettled && !self.has_a_running_lease(now)
    }

    pub(super) fn info(&self, now: Moment) -> Result<RunInfo, serde_json::Error> {
        let lease = self.lease.clone().map(|(holder, term)| Lease {
            epoch: Epoch(self.epoch),
            holder,
            remaining: term.remaining(now),
        });
        let summary = serde_json::from_str(self.summary.get())?;
        Ok(RunInfo { id: self.id.clone(), length: self.length, summary, lease })
    }
}

/// The records of a tail or a segment.
pub(super) fn records(bytes: &[u8]) -> Result<Vec<Record>, Cause> {
    let mut rest = str::from_utf8(bytes)?;
    let mut records = Vec::new();
    while !rest.is_empty() {
        records.push(take_record(&mut rest).ok_or("a record in it is cut short or garbled")?);
    }
    Ok(records)
}

fn take_record(text: &mut &str) -> Option<Record> {
    let (digits, rest) = text.split_once(' ')?;
    let (length, rest) = rest.split_once(' ')?;
    let (body, rest) = rest.split_at_checked(length.parse().ok()?)?;
    *text = rest.strip_prefix('\n')?;
    Some(Record { hash: Digest(hex::FromHex::from_hex(digits).ok()?), body: body.into() })
}

fn raw(summary: &Summary) -> Box<RawValue> {
    to_raw_value(summary).expect("a summary always serialises")
}

pub(super) fn random() -> u64 {
    getrandom::u64().expect("the system has a source of randomness")
}

/// A new ledger's place in listings. Nothing else rests on it, so this machine's clock will do.
pub(super) fn next_number() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let micros = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64);
    LAST.fetch_max(micros, Ordering::Relaxed);
    LAST.fetch_add(1, Ordering::Relaxed)
}
