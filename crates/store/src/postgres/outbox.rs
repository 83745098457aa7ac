//! Keeping track of each notice's delivery.

use std::time::Duration;

use leeway_core::ledger::RunId;

use super::Postgres;
use crate::{Claim, Delivered, Notice, Outbox, StoreError, row};

impl Outbox for Postgres {
    fn claim(&self, claim: &Claim) -> Result<Vec<Notice>, StoreError> {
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
            SELECT hash, body, id, seq, summary, tries
            FROM taken JOIN leeway_events USING (run, seq) JOIN leeway_runs ON number = run
            ORDER BY run, seq";
        let since = row::time(claim.since);
        let term = row::millis(claim.term);
        let parameters = parameters![claim.recipient.clone(), since, term, i64::from(claim.limit)];
        self.query(SQL, parameters, row::notice)
    }

    fn settle(&self, to: &str, notice: &Notice, retry: Option<Duration>) -> Result<(), StoreError> {
        const SQL: &str = "
            UPDATE leeway_deliveries SET due = clock_timestamp() + $4::bigint * interval '1 ms'
            WHERE run = (SELECT number FROM leeway_runs WHERE id = $1) AND seq = $2
                AND recipient = $3 AND due IS NOT NULL";
        let seq = row::position(notice.seq);
        let parameters =
            parameters![notice.run.to_string(), seq, to.to_owned(), retry.map(row::millis)];
        self.query(SQL, parameters, |_| Ok(())).map(drop)
    }

    fn delivered(&self, run: &RunId) -> Result<Vec<Delivered>, StoreError> {
        const SQL: &str = "
            SELECT recipient, seq FROM leeway_deliveries JOIN leeway_runs ON number = run
            WHERE id = $1 AND due IS NULL";
        self.query(SQL, parameters![run.to_string()], row::delivered)
    }

    fn mark_delivered(&self, run: &RunId, delivered: Vec<Delivered>) -> Result<(), StoreError> {
        const SQL: &str = "
            INSERT INTO leeway_deliveries
            SELECT number, seq, recipient, 1, NULL
            FROM leeway_runs, unnest($2, $3) AS delivered (seq, recipient) WHERE id = $1
            ON CONFLICT (run, seq, recipient) DO UPDATE SET due = NULL";
        let (seqs, recipients): (Vec<_>, Vec<_>) =
            delivered.into_iter().map(|it| (row::position(it.seq), it.recipient)).unzip();
        self.query(SQL, parameters![run.to_string(), seqs, recipients], |_| Ok(())).map(drop)
    }
}
