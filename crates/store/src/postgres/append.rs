//! Adding a batch to a ledger, in one statement.

use leeway_core::ledger::RunId;

use super::Postgres;
use super::parameter::Parameter;
use crate::outbox::notice_keys;
use crate::{Appended, Batch, Log, StoreError, row};

/// A server may be set to acknowledge a commit before it is on its own disk, or on that of its
/// synchronous standby. This one must be on both.
pub(super) const WAIT_FOR_DISK: &str = "
    CASE WHEN current_setting('synchronous_commit') IN ('off', 'local', 'remote_write')
    THEN set_config('synchronous_commit', 'on', true) END";

/// All that a batch changes in its run's row, but for the length.
pub(super) const UPDATE_RUN: &str = "
    UPDATE leeway_runs
    SET summary = $6, unsettled = $7, alarmed = $8, words = $10,
        updated_at = CASE cardinality($4::bytea[]) WHEN 0 THEN updated_at ELSE $9 END";

/// That the run is still at the batch's position, and under its lease if it has one.
pub(super) const IS_AS_EXPECTED: &str = "
    id = $1 AND length = $2 AND ($3::bigint IS NULL OR (epoch = $3 AND holder IS NOT NULL))";

const INDEX_NOTICES: &str = ", indexed AS (
    INSERT INTO leeway_notices (run, seq, at, is_alarm)
    SELECT number, mark.* FROM moved, unnest($11, $12, $13) AS mark)";

impl Postgres {
    pub(super) fn append_to_existing(&self, batch: Batch) -> Result<Appended, StoreError> {
        self.append_after(&move_run(), batch)
    }

    /// It creates the ledger if the batch is its first.
    pub(super) fn create_and_append(&self, batch: Batch) -> Result<Appended, StoreError> {
        let is_first = batch.position == 0 && batch.epoch.is_none();
        let moved = if is_first { create_run(&batch.run) } else { move_run() };
        self.append_after(&moved, batch)
    }

    /// `moved` changes the run's row, and returns its number if the batch is to be stored.
    fn append_after(&self, moved: &str, batch: Batch) -> Result<Appended, StoreError> {
        let keys = notice_keys(batch.position, &batch.records);
        let (seqs, times, are_alarms): (Vec<_>, Vec<_>, Vec<_>) =
            keys.map(|it| (it.seq, it.at, it.is_alarm)).collect();
        // The server plans each statement anew, so the usual one leaves this out.
        let (indexed, notices) = match seqs.is_empty() {
            true => ("", Vec::new()),
            false => (INDEX_NOTICES, parameters![seqs, times, are_alarms]),
        };
        let sql = format!(
            "WITH moved AS ({moved}), added AS (
                INSERT INTO leeway_events (run, seq, hash, body)
                SELECT number, $2 + place - 1, hash, body
                FROM moved, unnest($4, $5::text[]) WITH ORDINALITY AS record (hash, body, place)
            ) {indexed}
            SELECT {WAIT_FOR_DISK} FROM moved"
        );
        self.store_batch(sql, batch, notices)
    }

    /// Runs `sql`, which returns a row if it stores the batch. That is its first ten parameters.
    pub(super) fn store_batch(
        &self,
        sql: String,
        batch: Batch,
        more: Vec<Parameter>,
    ) -> Result<Appended, StoreError> {
        let Batch { run, position, epoch, records, summary } = batch;
        let (hashes, bodies): (Vec<_>, Vec<_>) =
            records.into_iter().map(|record| (record.hash.0.to_vec(), record.body)).unzip();
        let mut parameters = parameters![
            run.to_string(),
            row::position(position),
            epoch.map(|epoch| epoch.0),
            hashes,
            bodies,
            row::json(&summary),
            summary.is_unsettled(),
            summary.alarms > 0,
            row::time(summary.updated_at),
            row::words(&run, &summary)
        ];
        parameters.extend(more);
        if !self.query(sql, parameters, |_| Ok(()))?.is_empty() {
            return Ok(Appended::Stored);
        }
        if epoch.is_none() {
            return Ok(Appended::Moved);
        }
        let lease = self.run(&run)?.and_then(|run| run.lease);
        Ok(Appended::refused(epoch, lease.map(|lease| lease.epoch)))
    }
}

/// A new ledger's number. That of a shared one is negative, which keeps it out of listings.
pub(super) fn new_number(run: &RunId) -> &'static str {
    if run.is_shared() {
        "-nextval(pg_get_serial_sequence('leeway_runs', 'number'))"
    } else {
        "DEFAULT"
    }
}

fn move_run() -> String {
    format!(
        "{UPDATE_RUN}, length = length + cardinality($4::bytea[])
        WHERE {IS_AS_EXPECTED}
        RETURNING number"
    )
}

fn create_run(run: &RunId) -> String {
    let number = new_number(run);
    format!(
        "INSERT INTO leeway_runs AS run
            (number, id, length, summary, unsettled, alarmed, updated_at, words, held_until)
        OVERRIDING SYSTEM VALUE
        VALUES ({number}, $1, cardinality($4::bytea[]), $6, $7, $8, $9, $10, clock_timestamp())
        ON CONFLICT (id) DO UPDATE
        SET length = excluded.length, summary = $6, unsettled = $7, alarmed = $8,
            updated_at = $9, words = $10
        WHERE run.length = $2 AND $3::bigint IS NULL
        RETURNING number"
    )
}
