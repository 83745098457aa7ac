//! Keeping track of each notice's delivery.

use std::time::Duration;

use leeway_core::ledger::RunId;
use rusqlite::params;

use super::{Sqlite, now};
use crate::log::Durability;
use crate::{Claim, Delivered, Notice, Outbox, StoreError, row};

const DUE: &str = "
    FROM notices AS notice WHERE at >= ?2 AND NOT EXISTS (
        SELECT 1 FROM deliveries
        WHERE run = notice.run AND seq = notice.seq AND recipient = ?1 AND (due IS NULL OR due > ?3))";

impl Outbox for Sqlite {
    fn claim(&self, claim: &Claim) -> Result<Vec<Notice>, StoreError> {
        const READ: &str = "
            SELECT hash, body, id, seq, summary, ?3 FROM events JOIN runs ON number = run
            WHERE run = ?1 AND seq = ?2";
        let Claim { recipient, term, limit, .. } = claim.clone();
        let since = row::time(claim.since);
        // Most calls find nothing, and those must not hold up a writer.
        let any = format!("SELECT 1 {DUE} LIMIT 1");
        if self.select(&any, (&recipient, since, now()), |_| Ok(()))?.is_empty() {
            return Ok(Vec::new());
        }
        let rows = self.database()?.writer.commit(Durability::Lazy, move |db| {
            let mut take = db.prepare_cached(&format!(
                "INSERT INTO deliveries SELECT run, seq, ?1, 1, ?3 + ?4 {DUE}
                ORDER BY at, run, seq LIMIT ?5
                ON CONFLICT DO UPDATE SET tries = tries + 1, due = excluded.due
                RETURNING run, seq, tries"
            ))?;
            let params = params![recipient, since, now(), row::millis(term), limit];
            let taken = take.query_map(params, |row| <(i64, i64, i64)>::try_from(row))?;
            let mut taken = taken.collect::<Result<Vec<_>, _>>()?;
            taken.sort_unstable();
            let mut read = db.prepare_cached(READ)?;
            taken.into_iter().map(|it| read.query_row(it, |row| Ok(row::notice(row)))).collect()
        })?;
        self.decoded(rows)
    }

    fn settle(&self, to: &str, notice: &Notice, retry: Option<Duration>) -> Result<(), StoreError> {
        const SQL: &str = "
            UPDATE deliveries SET due = ?4 WHERE due IS NOT NULL
            AND run = (SELECT number FROM runs WHERE id = ?1) AND seq = ?2 AND recipient = ?3";
        let recipient = to.to_owned();
        let seq = row::position(notice.seq);
        let due = retry.map(|wait| now() + row::millis(wait));
        self.write(&notice.run, Durability::Lazy, move |db, run| {
            db.prepare_cached(SQL)?.execute((run, seq, recipient, due)).map(drop)
        })
    }

    fn delivered(&self, run: &RunId) -> Result<Vec<Delivered>, StoreError> {
        const SQL: &str = "
            SELECT recipient, seq FROM deliveries JOIN runs ON number = run
            WHERE id = ?1 AND due IS NULL";
        self.select(SQL, [run.as_str()], |row| row::delivered(row))
    }

    fn mark_delivered(&self, run: &RunId, delivered: Vec<Delivered>) -> Result<(), StoreError> {
        const SQL: &str = "
            INSERT INTO deliveries SELECT number, ?2, ?3, 1, NULL FROM runs WHERE id = ?1
            ON CONFLICT DO UPDATE SET due = NULL";
        self.write(run, Durability::Lazy, move |db, run| {
            let mut mark = db.prepare_cached(SQL)?;
            let mut each = delivered.iter();
            each.try_for_each(|it| {
                mark.execute((run, row::position(it.seq), &it.recipient)).map(drop)
            })
        })
    }
}
