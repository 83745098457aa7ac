//! Questions about all runs at once.

use std::sync::atomic::Ordering;

use leeway_core::ledger::{RunId, Timestamp};

use super::{Postgres, SELECT_RUNS};
use crate::{Changes, Fault, Index, Listing, Notice, RunInfo, StoreError, row};

impl Index for Postgres {
    fn alarms(&self, since: Timestamp, limit: u32) -> Result<Vec<Notice>, StoreError> {
        const SQL: &str = "
            SELECT hash, body, id, seq, summary, 0::bigint
            FROM (
                SELECT run, seq, at FROM leeway_notices WHERE at >= $1 AND is_alarm
                ORDER BY at DESC, run DESC, seq DESC LIMIT $2
            ) AS notice JOIN leeway_events USING (run, seq) JOIN leeway_runs ON number = run
            ORDER BY at DESC, run DESC, seq DESC";
        self.query(SQL, parameters![row::time(since), i64::from(limit)], row::notice)
    }

    fn forget(&self, before: Timestamp, limit: u32) -> Result<u64, StoreError> {
        const SQL: &str = "
            WITH old AS (
                SELECT number FROM leeway_runs WHERE updated_at < $1 AND NOT unsettled
                    AND (holder IS NULL OR held_until <= clock_timestamp())
                LIMIT $2 FOR UPDATE SKIP LOCKED
            ), events AS (DELETE FROM leeway_events WHERE run = ANY (ARRAY (TABLE old))
            ), notices AS (DELETE FROM leeway_notices WHERE run = ANY (ARRAY (TABLE old))
            ), deliveries AS (DELETE FROM leeway_deliveries WHERE run = ANY (ARRAY (TABLE old))
            ), snapshots AS (DELETE FROM leeway_snapshots WHERE run = ANY (ARRAY (TABLE old)))
            DELETE FROM leeway_runs WHERE number = ANY (ARRAY (TABLE old)) RETURNING number";
        let parameters = parameters![row::time(before), i64::from(limit)];
        Ok(self.query(SQL, parameters, |_| Ok(()))?.len() as u64)
    }

    fn runs(&self, listing: &Listing) -> Result<Vec<RunInfo>, StoreError> {
        let only = row::filters(listing);
        let has_words =
            "NOT EXISTS (SELECT FROM unnest($4::text[]) AS word WHERE strpos(words, word) = 0)";
        let below = "CASE WHEN $1::text IS NULL THEN $3::bigint
            ELSE (SELECT number FROM leeway_runs WHERE id = $1) END";
        let sql = format!(
            "{SELECT_RUNS} WHERE {only} number > 0 AND number < {below} AND {has_words}
            ORDER BY number DESC LIMIT $2"
        );
        let after = listing.after.as_ref().map(RunId::to_string);
        let parameters =
            parameters![after, i64::from(listing.limit), i64::MAX, row::sought(listing)];
        self.query(sql, parameters, |row| row::run(row, 0))
    }

    /// Transactions do not end in the order of their ids, so a cursor is the set of those that had.
    fn changes(&self, cursor: Option<&str>) -> Result<Changes, StoreError> {
        let mut ended = self.ended_transactions()?;
        if ended.is_none() {
            self.start_noting_changes();
            ended = self.ended_transactions()?;
        }
        let Some(ended) = ended else { return Ok(Changes::default()) };
        let sql = format!(
            "{SELECT_RUNS} WHERE changed_by >= txid_snapshot_xmin($1::text::txid_snapshot)
                AND changed_by < txid_snapshot_xmax($2::text::txid_snapshot)
                AND NOT txid_visible_in_snapshot(changed_by, $1::text::txid_snapshot)"
        );
        let since = |cursor: &str| {
            if cursor == ended {
                return Ok(Vec::new());
            }
            self.query(sql, parameters![cursor.to_owned(), ended.clone()], |row| row::run(row, 0))
        };
        Ok(Changes::new(cursor.map(since).transpose()?, ended))
    }

    fn shared(&self, prefix: &str) -> Result<Vec<RunInfo>, StoreError> {
        let sql = format!("{SELECT_RUNS} WHERE number < 0 AND strpos(id, $1) = 1");
        self.query(sql, parameters![prefix.to_owned()], |row| row::run(row, 0))
    }
}

impl Postgres {
    /// The transactions that have ended, if the table of runs notes which one changed each row.
    fn ended_transactions(&self) -> Result<Option<String>, StoreError> {
        const SQL: &str = "
            SELECT txid_current_snapshot()::text FROM pg_trigger
            WHERE tgrelid = 'leeway_runs'::regclass AND tgname = 'leeway_note_change'";
        Ok(self.query(SQL, Vec::new(), |row| Ok(row.try_get(0)?))?.pop())
    }

    /// Only the tables' owner may. Any other role goes without, until one has done it.
    fn start_noting_changes(&self) {
        if !self.has_asked_for_changes.swap(true, Ordering::Relaxed) {
            let tried = self.query(include_str!("changes.sql"), Vec::new(), |_| Ok(()));
            let was_in_use = tried.is_err_and(|error| error.fault == Fault::Locked);
            self.has_asked_for_changes.store(!was_in_use, Ordering::Relaxed);
        }
    }
}
