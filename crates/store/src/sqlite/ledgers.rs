//! What a transaction does to one ledger's rows.

use leeway_core::ledger::{RunId, SHARED_PREFIX};
use rusqlite::{Connection, OptionalExtension, params};

use crate::outbox::notice_keys;
use crate::{Appended, Batch, Epoch, row};

/// Makes a ledger's row, unless it is there.
///
/// Shared ledgers are numbered upwards from far below zero, where no listing looks. SQLite numbers a
/// run one above the highest row, so a row at zero, which never ages, keeps runs positive.
pub(super) fn create(db: &Connection, run: &RunId) -> rusqlite::Result<()> {
    const RUN: &str = "INSERT OR IGNORE INTO runs (id, held_until) VALUES (?1, 0)";
    const ZERO: &str = "
        INSERT OR IGNORE INTO runs (number, id, updated_at, held_until) VALUES (0, ?1, ?2, 0)";
    const SHARED: &str = "
        INSERT OR IGNORE INTO runs (number, id, held_until)
        VALUES (coalesce((SELECT max(number) FROM runs WHERE number < 0), -1 << 62) + 1, ?1, 0)";
    if run.is_shared() {
        db.prepare_cached(ZERO)?.execute((SHARED_PREFIX, i64::MAX))?;
    }
    db.prepare_cached(if run.is_shared() { SHARED } else { RUN })?.execute([run.as_str()]).map(drop)
}

pub(super) fn create_and_append(db: &Connection, batch: &Batch) -> rusqlite::Result<Appended> {
    if batch.position == 0 {
        create(db, &batch.run)?;
    }
    append(db, batch)
}

pub(super) fn append(db: &Connection, batch: &Batch) -> rusqlite::Result<Appended> {
    match check(db, batch)? {
        Ok(number) => add_records(db, number, batch.position, batch),
        Err(refusal) => Ok(refusal),
    }
}

/// The number of the batch's run, if that is at the batch's position and lease.
pub(super) fn check(db: &Connection, batch: &Batch) -> rusqlite::Result<Result<i64, Appended>> {
    const FIND: &str =
        "SELECT number, length, iif(holder IS NULL, NULL, epoch) FROM runs WHERE id = ?1";
    let found = db
        .prepare_cached(FIND)?
        .query_row([batch.run.as_str()], |row| row.try_into())
        .optional()?;
    let Some::<(i64, i64, Option<i64>)>((number, length, held)) = found else {
        return Ok(Err(Appended::refused(batch.epoch, None)));
    };
    Ok(batch.check(length as u64, held.map(Epoch)).map(|()| number))
}

/// Stores the batch's records from position `from` on, as the last of the run `number`.
pub(super) fn add_records(
    db: &Connection,
    number: i64,
    from: u64,
    batch: &Batch,
) -> rusqlite::Result<Appended> {
    const MOVE: &str = "
        UPDATE runs
        SET length = ?2, summary = ?3, unsettled = ?4, alarmed = ?5, words = ?7,
            updated_at = coalesce(?6, updated_at)
        WHERE number = ?1";
    const INSERT: &str = "INSERT INTO events (run, seq, hash, body) VALUES (?1, ?2, ?3, ?4)";
    const INDEX: &str = "INSERT INTO notices (run, seq, at, is_alarm) VALUES (?1, ?2, ?3, ?4)";

    let Batch { run, records, summary, .. } = batch;
    let mut insert = db.prepare_cached(INSERT)?;
    for (seq, record) in (row::position(from)..).zip(records) {
        insert.execute((number, seq, record.hash.0, &record.body))?;
    }
    for key in notice_keys(from, records) {
        db.prepare_cached(INDEX)?.execute((number, key.seq, key.at, key.is_alarm))?;
    }
    db.prepare_cached(MOVE)?.execute(params![
        number,
        row::position(from) + records.len() as i64,
        row::json(summary),
        summary.is_unsettled(),
        summary.alarms > 0,
        (!records.is_empty()).then(|| row::time(summary.updated_at)),
        row::words(run, summary),
    ])?;
    Ok(Appended::Stored)
}

/// Deletes all that the run `number` has, but for its row.
pub(super) fn delete_content(db: &Connection, number: i64) -> rusqlite::Result<()> {
    for table in ["events", "notices", "deliveries", "snapshots"] {
        db.execute(&format!("DELETE FROM {table} WHERE run = ?1"), [number])?;
    }
    Ok(())
}
