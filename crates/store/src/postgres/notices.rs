//! Finding notices, and keeping track of their delivery.

use std::time::Duration;

use leeway_core::ledger::Timestamp;
use tokio_postgres::Row;

use super::Postgres;
use super::pool::Parameters;
use crate::error::Cause;
use crate::row::{self, NoticeRow};
use crate::{Claim, Notice, StoreError};

impl Postgres {
    pub(super) fn latest_alarms(
        &self,
        since: Timestamp,
        limit: u32,
    ) -> Result<Vec<Notice>, StoreError> {
        const SQL: &str = "
            SELECT id, seq, hash, body, summary, 0::bigint
            FROM (
                SELECT run, seq, at FROM leeway_notices WHERE at >= $1 AND is_alarm
                ORDER BY at DESC, run DESC, seq DESC LIMIT $2
            ) AS notice JOIN leeway_events USING (run, seq) JOIN leeway_runs ON number = run
            ORDER BY at DESC, run DESC, seq DESC";
        self.query(SQL, parameters![row::time(since), i64::from(limit)], decode)
    }

    pub(super) fn claim_due(&self, claim: &Claim) -> Result<Vec<Notice>, StoreError> {
        // Of two consoles that pick one notice, the second fails the condition on the conflict.
        const SQL: &str = "
            WITH taken AS (
                INSERT INTO leeway_deliveries AS delivery
                SELECT run, seq, $1, 1, clock_timestamp() + $3::bigint * interval '1 ms'
                FROM leeway_notices AS notice WHERE at >= $2 AND NOT EXISTS (
                    SELECT FROM leeway_deliveries
                    WHERE run = notice.run AND seq = notice.seq AND recipient = $1
                        AND (due IS NULL OR due > clock_timestamp()))
                ORDER BY at, run, seq LIMIT $4
                ON CONFLICT (run, seq, recipient) DO UPDATE
                SET tries = delivery.tries + 1, due = excluded.due
                WHERE delivery.due <= clock_timestamp()
                RETURNING run, seq, tries
            )
            SELECT id, seq, hash, body, summary, tries
            FROM taken JOIN leeway_events USING (run, seq) JOIN leeway_runs ON number = run
            ORDER BY run, seq";
        let (since, term) = (row::time(claim.since), row::millis(claim.term));
        let parameters: Parameters =
            parameters![claim.recipient.clone(), since, term, i64::from(claim.limit)];
        self.query(SQL, parameters, decode)
    }

    pub(super) fn set_due(
        &self,
        recipient: &str,
        notice: &Notice,
        again_in: Option<Duration>,
    ) -> Result<(), StoreError> {
        const SQL: &str = "
            UPDATE leeway_deliveries SET due = clock_timestamp() + $4::bigint * interval '1 ms'
            WHERE run = (SELECT number FROM leeway_runs WHERE id = $1) AND seq = $2
                AND recipient = $3 AND due IS NOT NULL";
        let (run, seq) = (notice.run.to_string(), row::position(notice.seq));
        let parameters: Parameters =
            parameters![run, seq, recipient.to_owned(), again_in.map(row::millis)];
        self.query(SQL, parameters, |_| Ok(())).map(drop)
    }
}

fn decode(row: &Row) -> Result<Notice, Cause> {
    let row = NoticeRow {
        run: row.try_get(0)?,
        seq: row.try_get(1)?,
        hash: row.try_get(2)?,
        body: row.try_get(3)?,
        summary: row.try_get(4)?,
        tries: row.try_get(5)?,
    };
    row.decode()
}
