//! Values as the stores keep them.

use std::time::{Duration, SystemTime};

use leeway_core::ledger::{Digest, Record, RunId, Summary, Timestamp};
use rusqlite::types::FromSql;
use serde::Serialize;
use tokio_postgres::types::FromSqlOwned;

use crate::error::Cause;
use crate::{Delivered, Epoch, Lease, Listing, Notice, RunInfo};

/// The version of the tables, and of the objects. The events in them carry their own.
pub(crate) const SCHEMA_VERSION: i32 = 1;

/// What the summary of an erased run holds. No text in a summary can, since its quotes are escaped.
pub(crate) const ERASED: &str = r#""erased":true"#;

/// A row from either driver.
pub(crate) trait Row {
    fn column<T: FromSql + FromSqlOwned>(&self, place: usize) -> Result<T, Cause>;
}

impl Row for rusqlite::Row<'_> {
    fn column<T: FromSql + FromSqlOwned>(&self, place: usize) -> Result<T, Cause> {
        Ok(self.get(place)?)
    }
}

impl Row for tokio_postgres::Row {
    fn column<T: FromSql + FromSqlOwned>(&self, place: usize) -> Result<T, Cause> {
        Ok(self.try_get(place)?)
    }
}

/// Reads `hash, body`.
pub(crate) fn record(row: &impl Row) -> Result<Record, Cause> {
    Ok(Record { hash: Digest(row.column::<Vec<u8>>(0)?[..].try_into()?), body: row.column(1)? })
}

/// Reads `hash, body, id, seq, summary, tries`.
pub(crate) fn notice(row: &impl Row) -> Result<Notice, Cause> {
    Ok(Notice {
        record: record(row)?,
        run: row.column::<String>(2)?.parse()?,
        seq: row.column::<i64>(3)?.try_into()?,
        summary: serde_json::from_str(&row.column::<String>(4)?)?,
        tries: row.column::<i64>(5)?.try_into()?,
    })
}

/// Reads `recipient, seq`.
pub(crate) fn delivered(row: &impl Row) -> Result<Delivered, Cause> {
    Ok(Delivered { recipient: row.column(0)?, seq: row.column::<i64>(1)?.try_into()? })
}

/// Reads `id, length, summary, epoch, holder`, and the lease's end on a clock that shows `now_ms`.
pub(crate) fn run(row: &impl Row, now_ms: i64) -> Result<RunInfo, Cause> {
    let epoch = Epoch(row.column(3)?);
    let holder =
        row.column::<Option<String>>(4)?.as_deref().map(serde_json::from_str).transpose()?;
    let remaining = row.column::<i64>(5)?.saturating_sub(now_ms);
    let remaining = Duration::from_millis(remaining.try_into().unwrap_or(0));
    Ok(RunInfo {
        id: row.column::<String>(0)?.parse()?,
        length: row.column::<i64>(1)?.try_into()?,
        summary: serde_json::from_str(&row.column::<String>(2)?)?,
        lease: holder.map(|holder| Lease { epoch, holder, remaining }),
    })
}

/// The text that a search looks through.
pub(crate) fn words(run: &RunId, summary: &Summary) -> String {
    searchable(&format!("{run}\n{}", summary.goal.as_deref().unwrap_or_default()))
}

/// The words that a listing's runs must have.
pub(crate) fn sought(listing: &Listing) -> Vec<String> {
    let words = listing.search.split_whitespace();
    words.map(searchable).collect()
}

/// PostgreSQL's text cannot hold a NUL, and SQLite knows the case of ASCII alone.
fn searchable(text: &str) -> String {
    text.replace('\0', " ").to_lowercase()
}

/// The conditions of a listing that have an index, each followed by `AND`.
pub(crate) fn filters(listing: &Listing) -> String {
    let filters = [(listing.unsettled, "unsettled AND "), (listing.alarmed, "alarmed AND ")];
    filters.into_iter().filter_map(|(is_set, sql)| is_set.then_some(sql)).collect()
}

/// Milliseconds since the Unix epoch. All who share a store on this machine's disk share this clock.
pub(crate) fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}

pub(crate) fn time(at: Timestamp) -> i64 {
    position(at.0)
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("workers and summaries always serialise")
}

pub(crate) fn position(position: u64) -> i64 {
    position.try_into().unwrap_or(i64::MAX)
}

/// Capped at 49 days, so that adding it to a time cannot overflow.
pub(crate) fn millis(term: Duration) -> i64 {
    u32::try_from(term.as_millis()).unwrap_or(u32::MAX).into()
}
