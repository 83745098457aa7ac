//! The hash chain.
//!
//! Each hash covers the one before it and the exact bytes that are stored, so verifying a chain
//! never depends on how JSON is printed.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Digest, Entry, Event, RunId, Timestamp};

/// The version of the stored format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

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
}

#[derive(Serialize, Deserialize)]
struct Body<E> {
    v: u32,
    seq: u64,
    at: Timestamp,
    event: E,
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
        let body = Body { v: FORMAT_VERSION, seq: self.length, at: entry.at, event: &entry.event };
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

    /// Adds `record` if it is the next link and this build can read it.
    pub fn open(&mut self, record: &Record) -> Result<Entry, ChainError> {
        let (seq, mut next) = (self.length, *self);
        next.link(record)?;
        let unreadable = |cause| ChainError::Unreadable { seq, cause };
        let body = serde_json::from_str::<Body<Event>>(&record.body);
        // A newer version's event may be unreadable, and the version is then the thing to report.
        let version = match &body {
            Ok(body) => body.v,
            Err(_) => serde_json::from_str::<Body<IgnoredAny>>(&record.body).map_err(unreadable)?.v,
        };
        if version > FORMAT_VERSION {
            return Err(ChainError::NewerVersion { seq, version });
        }
        let Body { at, event, .. } = body.map_err(unreadable)?;
        *self = next;
        Ok(Entry { at, event })
    }

    fn followed_by(&self, body: &str) -> Self {
        Self { length: self.length + 1, head: Digest::of_bytes(&[&self.head.0, body.as_bytes()]) }
    }
}
