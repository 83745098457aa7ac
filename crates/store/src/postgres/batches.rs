//! Adding batches to many ledgers, with one commit for the new ones and one for the others.

use std::collections::HashSet;

use super::Postgres;
use super::append::WAIT_FOR_DISK;
use crate::outbox::notice_keys;
use crate::{Appended, Batch, StoreError, row};

/// Each of these changes the rows of the runs in `batch`, and returns those whose batches are stored.
const CREATE_RUNS: &str = "
    INSERT INTO leeway_runs AS run
        (id, length, summary, unsettled, alarmed, updated_at, words, held_until)
    SELECT id, added, summary, unsettled, alarmed, updated_at, words, clock_timestamp()
    FROM batch ORDER BY place
    ON CONFLICT (id) DO UPDATE
    SET length = excluded.length, summary = excluded.summary, unsettled = excluded.unsettled,
        alarmed = excluded.alarmed, updated_at = excluded.updated_at, words = excluded.words
    WHERE run.length = 0
    RETURNING number, id";

/// It locks the rows in one order, so that two gateways never wait for each other in a circle.
const MOVE_RUNS: &str = "
    UPDATE leeway_runs AS run
    SET length = length + added, summary = batch.summary, unsettled = batch.unsettled,
        alarmed = batch.alarmed, updated_at = batch.updated_at, words = batch.words
    FROM batch, (
        SELECT id FROM leeway_runs WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE
    ) AS locked
    WHERE run.id = locked.id AND run.id = batch.id AND length = start
    RETURNING number, run.id";

impl Postgres {
    pub(super) fn append_batches(&self, batches: Vec<Batch>) -> Result<Vec<Appended>, StoreError> {
        let mut answers = vec![Appended::Moved; batches.len()];
        let mut seen = HashSet::new();
        let (mut new, mut known, mut apart) = (Vec::new(), Vec::new(), Vec::new());
        for (place, batch) in batches.into_iter().enumerate() {
            let is_plain = batch.epoch.is_none() && !batch.records.is_empty();
            let group = match batch.position {
                // One statement cannot change a row twice.
                _ if !seen.insert(batch.run.clone()) || !is_plain => &mut apart,
                // A shared ledger is numbered in another way.
                0 if batch.run.is_shared() => &mut apart,
                0 => &mut new,
                _ => &mut known,
            };
            group.push((place, batch));
        }
        for (moved, group) in [(CREATE_RUNS, new), (MOVE_RUNS, known)] {
            let (places, batches): (Vec<_>, Vec<_>) = group.into_iter().unzip();
            for stored in self.append_together(moved, batches)? {
                answers[places[stored]] = Appended::Stored;
            }
        }
        for (place, batch) in apart {
            answers[place] = self.create_and_append(batch)?;
        }
        Ok(answers)
    }

    /// Gives the place among `batches` of each that is stored.
    fn append_together(&self, moved: &str, batches: Vec<Batch>) -> Result<Vec<usize>, StoreError> {
        if batches.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!(
            "WITH batch AS (
                SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8) WITH ORDINALITY
                AS batch (id, start, added, summary, unsettled, alarmed, updated_at, words, place)
            ), moved AS ({moved}
            ), stored AS (SELECT number, place - 1 AS place FROM moved JOIN batch USING (id)
            ), added AS (
                INSERT INTO leeway_events (run, seq, hash, body)
                SELECT number, seq, hash, body
                FROM stored JOIN unnest($9, $10, $11, $12) AS record (place, seq, hash, body) USING (place)
            ), indexed AS (
                INSERT INTO leeway_notices (run, seq, at, is_alarm)
                SELECT number, seq, at, is_alarm
                FROM stored JOIN unnest($13, $14, $15, $16) AS mark (place, seq, at, is_alarm) USING (place)
            )
            SELECT place, {WAIT_FOR_DISK} FROM stored"
        );
        let runs = batches.iter().map(|Batch { run, position, records, summary, .. }| {
            let (start, added) = (row::position(*position), records.len() as i64);
            let (is_unsettled, is_alarmed) = (summary.is_unsettled(), summary.alarms > 0);
            let (at, words) = (row::time(summary.updated_at), row::words(run, summary));
            (run.to_string(), start, added, row::json(summary), is_unsettled, is_alarmed, at, words)
        });
        let runs: (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = runs.collect();
        let mut parameters =
            parameters![runs.0, runs.1, runs.2, runs.3, runs.4, runs.5, runs.6, runs.7];

        let mut records = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut notices = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (place, batch) in (0..i64::MAX).zip(batches) {
            let keys = notice_keys(batch.position, &batch.records);
            notices.extend(keys.map(|it| (place, it.seq, it.at, it.is_alarm)));
            let numbered = (row::position(batch.position)..i64::MAX).zip(batch.records);
            records.extend(numbered.map(|(seq, it)| (place, seq, it.hash.0.to_vec(), it.body)));
        }
        parameters.extend(parameters![records.0, records.1, records.2, records.3]);
        parameters.extend(parameters![notices.0, notices.1, notices.2, notices.3]);
        self.query(sql, parameters, |row| Ok(row.try_get::<_, i64>(0)?.try_into()?))
    }
}
