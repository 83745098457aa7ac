//! The hash chain.
//!
//! Each hash covers the one before it and the exact bytes that are stored, so verifying a chain
//! never depends on how JSON is printed.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Digest, Entry, Event, FORMAT_VERSION, RunId, Timestamp};

/// How much of an unknown name an error quotes.
const MAX_NAME_CHARS: usize = 80;

/// An entry as it is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// SHA-256 of the previous hash's 32 bytes, then the body.
    pub hash: Digest,
    /// The entry, as JSON text.
    pub body: String,
}

/// Why a record cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ChainError {
    /// The record was changed, or one before it was removed or moved.
    #[error("event {seq} does not match its hash: it was changed, or events were removed or moved")]
    BrokenLink {
        /// The record's position, from 0.
        seq: u64,
    },
    /// A newer Leeway wrote the record.
    #[error(
        "event {seq} has format version {version}, and this Leeway reads up to {FORMAT_VERSION}: upgrade it"
    )]
    NewerVersion {
        /// The record's position, from 0.
        seq: u64,
        /// Its version.
        version: u32,
    },
    /// The record matches its hash, but is not an event.
    #[error("event {seq} cannot be read: {cause}")]
    Unreadable {
        /// The record's position, from 0.
        seq: u64,
        /// What is wrong with it.
        cause: serde_json::Error,
    },
    /// The record matches its hash, but has an event, or a choice within one, that came later.
    #[error("event {seq} has `{name}`, which this Leeway does not know")]
    UnknownName {
        /// The record's position, from 0.
        seq: u64,
        /// What this build does not know.
        name: String,
    },
}

#[derive(Serialize, Deserialize)]
struct Body<E> {
    v: u32,
    seq: u64,
    at: Timestamp,
    event: E,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    skippable: bool,
}

/// The one field that a body of any version has.
#[derive(Deserialize)]
struct Versioned {
    v: u32,
}

impl Record {
    /// Reads the record at position `seq`, without checking its hash.
    pub fn entry(&self, seq: u64) -> Result<Entry, ChainError> {
        let fault = match serde_json::from_str::<Body<Event>>(&self.body) {
            Ok(Body { v: ..=FORMAT_VERSION, at, event, .. }) => return Ok(Entry { at, event }),
            Ok(Body { v: version, .. }) => ChainError::NewerVersion { seq, version },
            Err(cause) => match (serde_json::from_str(&self.body), unknown_name(&cause)) {
                (Ok(Versioned { v: version }), _) if version > FORMAT_VERSION => {
                    ChainError::NewerVersion { seq, version }
                }
                (Ok(_), Some(name)) => ChainError::UnknownName { seq, name },
                _ => ChainError::Unreadable { seq, cause },
            },
        };
        self.skipped().ok_or(fault)
    }

    fn skipped(&self) -> Option<Entry> {
        let body: Body<BTreeMap<String, IgnoredAny>> = serde_json::from_str(&self.body).ok()?;
        let name = body.event.into_keys().next().filter(|_| body.skippable)?;
        Some(Entry { at: body.at, event: Event::Skipped { name } })
    }
}

/// The variant that an error says is unknown, at any depth. Serde tells this only in words.
fn unknown_name(error: &serde_json::Error) -> Option<String> {
    let text = error.to_string();
    let (name, _) = text.strip_prefix("unknown variant `")?.split_once('`')?;
    Some(name.escape_debug().take(MAX_NAME_CHARS).collect())
}

/// The end of a run's chain: all that it takes to add the next link, or to check it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chain {
    length: u64,
    head: Digest,
}

impl Chain {
    /// The empty chain of `run`. It starts from the id, so no run can pass for another.
    pub fn new(run: &RunId) -> Self {
        Self { length: 0, head: Digest::of_bytes(&[b"leeway-ledger\n", run.as_str().as_bytes()]) }
    }

    /// A chain that ends with `record`, at position `seq`. What came before is taken on trust.
    pub fn ending_with(record: &Record, seq: u64) -> Self {
        Self { length: seq + 1, head: record.hash }
    }

    /// How many records it has.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// The last record's hash.
    pub fn head(&self) -> Digest {
        self.head
    }

    /// Adds `entry`. The same entry at the same place always gives the same record.
    pub fn seal(&mut self, entry: &Entry) -> Record {
        let Entry { at, event } = entry;
        let seq = self.length;
        let body =
            Body { v: event.version(), seq, at: *at, event, skippable: event.is_skippable() };
        let body = serde_json::to_string(&body).expect("an event always serialises");
        *self = self.followed_by(&body);
        Record { hash: self.head, body }
    }

    /// Adds `record` if it is the next link, without reading it.
    pub fn link(&mut self, record: &Record) -> Result<(), ChainError> {
        let next = self.followed_by(&record.body);
        if next.head != record.hash {
            return Err(ChainError::BrokenLink { seq: self.length });
        }
        *self = next;
        Ok(())
    }

    /// Adds `record` if it is the next link and this build can read it, or may skip it.
    pub fn open(&mut self, record: &Record) -> Result<Entry, ChainError> {
        let seq = self.length;
        let mut next = *self;
        next.link(record)?;
        let entry = record.entry(seq)?;
        *self = next;
        Ok(entry)
    }

    fn followed_by(&self, body: &str) -> Self {
        Self { length: self.length + 1, head: Digest::of_bytes(&[&self.head.0, body.as_bytes()]) }
    }
}
