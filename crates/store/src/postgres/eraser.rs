//! Removing a run's content from the tables. The server's log and its backups are out of reach.

use super::Postgres;
use super::append::{IS_AS_EXPECTED, UPDATE_RUN, WAIT_FOR_DISK};
use crate::{Appended, Batch, Eraser, StoreError};

impl Eraser for Postgres {
    fn replace(&self, batch: Batch) -> Result<Appended, StoreError> {
        // One statement cannot delete a row and insert another with its key, so those are updated.
        let sql = format!(
            "WITH moved AS ({UPDATE_RUN}, length = cardinality($4::bytea[])
                WHERE {IS_AS_EXPECTED}
                RETURNING number
            ), added AS (
                INSERT INTO leeway_events (run, seq, hash, body)
                SELECT number, place - 1, hash, body
                FROM moved, unnest($4, $5::text[]) WITH ORDINALITY AS record (hash, body, place)
                ON CONFLICT (run, seq) DO UPDATE SET hash = excluded.hash, body = excluded.body
            ), events AS (
                DELETE FROM leeway_events WHERE run = (TABLE moved) AND seq >= cardinality($4)
            ), notices AS (DELETE FROM leeway_notices WHERE run = (TABLE moved)
            ), deliveries AS (DELETE FROM leeway_deliveries WHERE run = (TABLE moved)
            ), snapshots AS (DELETE FROM leeway_snapshots WHERE run = (TABLE moved))
            SELECT {WAIT_FOR_DISK} FROM moved"
        );
        self.store_batch(sql, batch, Vec::new())
    }

    fn purge(&self) -> Result<(), StoreError> {
        // A snapshot that was written while its run was being replaced was not seen then.
        const SNAPSHOTS: &str = "
            DELETE FROM leeway_snapshots USING leeway_runs
            WHERE run = number AND strpos(summary, $1) > 0";
        // The planner's statistics hold samples of every column, so they are taken anew.
        const VACUUM: &str = "VACUUM (ANALYZE) leeway_runs, leeway_events, leeway_snapshots";
        self.query(SNAPSHOTS, parameters![crate::row::ERASED], |_| Ok(()))?;
        self.query(VACUUM, Vec::new(), |_| Ok(())).map(drop)
    }
}
