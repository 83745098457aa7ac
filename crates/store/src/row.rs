//! Values as both SQL stores keep them.

use std::time::Duration;

use leeway_core::ledger::{Digest, Record, RunId, Summary, Timestamp, Worker};

use crate::error::Cause;
use crate::{Epoch, Lease, Listing, Notice, RunInfo};

/// The version of the tables. The events in them carry their own.
pub(crate) const SCHEMA_VERSION: i32 = 1;

pub(crate) struct RunRow {
    pub(crate) id: String,
    pub(crate) length: i64,
    pub(crate) summary: String,
    pub(crate) epoch: i64,
    pub(crate) holder: Option<String>,
    pub(crate) remaining_ms: i64,
}

impl RunRow {
    pub(crate) fn decode(self) -> Result<RunInfo, Cause> {
        let remaining = Duration::from_millis(self.remaining_ms.try_into().unwrap_or(0));
        let holder = self.holder.as_deref().map(serde_json::from_str).transpose()?;
        Ok(RunInfo {
            id: self.id.parse()?,
            length: self.length.try_into()?,
            summary: serde_json::from_str(&self.summary)?,
            lease: holder.map(|holder| Lease { epoch: Epoch(self.epoch), holder, remaining }),
        })
    }
}

pub(crate) struct NoticeRow {
    pub(crate) run: String,
    pub(crate) seq: i64,
    pub(crate) hash: Vec<u8>,
    pub(crate) body: String,
    pub(crate) summary: String,
    pub(crate) tries: i64,
}

impl NoticeRow {
    pub(crate) fn decode(self) -> Result<Notice, Cause> {
        Ok(Notice {
            run: self.run.parse()?,
            seq: self.seq.try_into()?,
            record: record(&self.hash, self.body)?,
            summary: serde_json::from_str(&self.summary)?,
            tries: self.tries.try_into()?,
        })
    }
}

/// The text that a search looks through.
pub(crate) fn words(run: &RunId, summary: &Summary) -> String {
    searchable(&format!("{run}\n{}", summary.goal.as_deref().unwrap_or_default()))
}

/// PostgreSQL's text cannot hold a NUL, and SQLite knows the case of ASCII alone.
pub(crate) fn searchable(text: &str) -> String {
    text.replace('\0', " ").to_lowercase()
}

/// The conditions of a listing that have an index, each followed by `AND`.
pub(crate) fn filters(listing: &Listing) -> String {
    let filters = [(listing.unsettled, "unsettled AND "), (listing.alarmed, "alarmed AND ")];
    filters.into_iter().filter_map(|(is_set, sql)| is_set.then_some(sql)).collect()
}

pub(crate) fn time(at: Timestamp) -> i64 {
    position(at.0)
}

pub(crate) fn record(hash: &[u8], body: String) -> Result<Record, Cause> {
    Ok(Record { hash: Digest(hash.try_into()?), body })
}

pub(crate) fn holder(worker: &Worker) -> String {
    serde_json::to_string(worker).expect("a worker always serialises")
}

pub(crate) fn summary(summary: &Summary) -> String {
    serde_json::to_string(summary).expect("a summary always serialises")
}

pub(crate) fn position(position: u64) -> i64 {
    position.try_into().unwrap_or(i64::MAX)
}

/// Capped at 49 days, so that adding it to a time cannot overflow.
pub(crate) fn millis(term: Duration) -> i64 {
    u32::try_from(term.as_millis()).unwrap_or(u32::MAX).into()
}
