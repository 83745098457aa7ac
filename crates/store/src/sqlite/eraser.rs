//! Removing a run's content from the tables, the file and its log.

use rusqlite::Connection;

use super::Sqlite;
use super::ledgers::{add_records, check, delete_content};
use crate::log::Durability;
use crate::{Appended, Batch, Eraser, StoreError};

impl Eraser for Sqlite {
    fn replace(&self, batch: Batch) -> Result<Appended, StoreError> {
        self.database()?.writer.commit(Durability::Synced, move |db| {
            let number = match check(db, &batch)? {
                Ok(number) => number,
                Err(refusal) => return Ok(refusal),
            };
            delete_content(db, number)?;
            add_records(db, number, 0, &batch)
        })
    }

    fn purge(&self) -> Result<(), StoreError> {
        let database = self.database()?;
        database.writer.commit(Durability::Synced, |db| {
            db.pragma_update(None, "secure_delete", true)?;
            let rewritten = zero_free_pages(db).and_then(|()| rewrite_tables(db));
            rewritten.and(db.pragma_update(None, "secure_delete", false))
        })?;
        database.writer.connection().with(|handle| handle.empty_log())
    }
}

/// SQLite zeroes a page only as it is freed, so those that are free already are used once more.
fn zero_free_pages(db: &Connection) -> rusqlite::Result<()> {
    const FILL: &str = "
        INSERT INTO filler SELECT zeroblob(min(freelist_count, 4096) * page_size)
        FROM pragma_freelist_count, pragma_page_size WHERE freelist_count > 0";
    db.execute_batch("CREATE TABLE filler (zeros BLOB)")?;
    while db.execute(FILL, [])? > 0 {}
    db.execute_batch("DROP TABLE filler")
}

/// A page in use keeps old bytes between its rows, so every page is freed and filled afresh.
///
/// `VACUUM` does as much, but cannot run in a transaction, and so not under Leeway's own locks.
fn rewrite_tables(db: &Connection) -> rusqlite::Result<()> {
    for table in ["runs", "events", "notices", "deliveries", "snapshots"] {
        db.execute_batch(&format!(
            "CREATE TEMP TABLE kept AS SELECT * FROM {table};
            DELETE FROM {table};
            INSERT INTO {table} SELECT * FROM kept;
            DROP TABLE kept"
        ))?;
    }
    Ok(())
}
