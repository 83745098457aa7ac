//! Questions about all runs at once.

use leeway_core::ledger::{RunId, Timestamp};

use super::ledgers::delete_content;
use super::{SELECT_RUNS, Sqlite, now};
use crate::log::Durability;
use crate::row::{self, Row};
use crate::{Changes, Index, Listing, Notice, RunInfo, StoreError};

impl Index for Sqlite {
    fn alarms(&self, since: Timestamp, limit: u32) -> Result<Vec<Notice>, StoreError> {
        const SQL: &str = "
            SELECT hash, body, id, seq, summary, 0
            FROM notices CROSS JOIN events USING (run, seq) CROSS JOIN runs ON number = run
            WHERE at >= ?1 AND is_alarm ORDER BY at DESC, run DESC, seq DESC LIMIT ?2";
        self.select(SQL, (row::time(since), limit), |row| row::notice(row))
    }

    fn forget(&self, before: Timestamp, limit: u32) -> Result<u64, StoreError> {
        const OLD: &str =
            "updated_at < ?1 AND NOT unsettled AND (holder IS NULL OR held_until <= ?2)";
        // The search reads many rows, so it is kept out of the writers' way.
        let sql = format!("SELECT number FROM runs WHERE {OLD} LIMIT ?3");
        let before = row::time(before);
        let old: Vec<i64> = self.select(&sql, (before, now(), limit), |row| row.column(0))?;
        self.database()?.writer.commit(Durability::Lazy, move |db| {
            let mut delete =
                db.prepare(&format!("DELETE FROM runs WHERE {OLD} AND number = ?3"))?;
            let mut count = 0;
            for number in old {
                if delete.execute((before, now(), number))? == 1 {
                    count += 1;
                    delete_content(db, number)?;
                }
            }
            Ok(count)
        })
    }

    fn runs(&self, listing: &Listing) -> Result<Vec<RunInfo>, StoreError> {
        let only = row::filters(listing);
        let sought = row::json(&row::sought(listing));
        let below = "iif(?1 IS NULL, ?3, (SELECT number FROM runs WHERE id = ?1))";
        let params = (listing.after.as_ref().map(RunId::as_str), listing.limit, i64::MAX, sought);
        let has_words = "NOT EXISTS (SELECT 1 FROM json_each(?4) WHERE NOT instr(words, value))";
        let clause = format!("{only} number > 0 AND number < {below} AND {has_words}");
        let sql = format!("{SELECT_RUNS} WHERE {clause} ORDER BY number DESC LIMIT ?2");
        self.select(&sql, params, |row| row::run(row, now()))
    }

    /// SQLite numbers each event one above the highest. A number is used again only once every
    /// later event is deleted, and a purge numbers all anew. Either way the cursor's own is gone.
    fn changes(&self, cursor: Option<&str>) -> Result<Changes, StoreError> {
        let latest = self.cursor_at("rowid > ?1 ORDER BY rowid DESC LIMIT 1", 0)?;
        let seen = cursor.and_then(|it| it.split(' ').next()?.parse::<i64>().ok());
        let ledgers = match seen {
            None => None,
            Some(_) if cursor == Some(&latest) => Some(Vec::new()),
            Some(seen) => {
                let sql = format!(
                    "{SELECT_RUNS} WHERE number IN (SELECT run FROM events WHERE rowid > ?1)"
                );
                let ledgers = self.select(&sql, [seen], |row| row::run(row, now()))?;
                (cursor == Some(&self.cursor_at("rowid = ?1", seen)?)).then_some(ledgers)
            }
        };
        Ok(Changes::new(ledgers, latest))
    }

    fn shared(&self, prefix: &str) -> Result<Vec<RunInfo>, StoreError> {
        let sql = format!("{SELECT_RUNS} WHERE number < 0 AND instr(id, ?1) = 1");
        self.select(&sql, [prefix], |row| row::run(row, now()))
    }
}

impl Sqlite {
    /// The row number and the hash of the event that `clause` finds, as a cursor.
    fn cursor_at(&self, clause: &str, row: i64) -> Result<String, StoreError> {
        let sql = format!("SELECT rowid || ' ' || hex(hash) FROM events WHERE {clause}");
        Ok(self.select(&sql, [row], |row| row.column(0))?.pop().unwrap_or_else(|| "0".into()))
    }
}
