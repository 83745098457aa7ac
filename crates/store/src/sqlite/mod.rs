//! One file, shared by every process on a machine.

mod connection;
mod eraser;
mod file;
mod group_commit;
mod handle;
mod index;
mod ledgers;
#[cfg_attr(not(target_os = "linux"), path = "locks_elsewhere.rs")]
mod locks;
mod outbox;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use leeway_core::ledger::{Record, RunId, Worker};
use rusqlite::{Connection, OptionalExtension, Params, params};

use self::connection::ForkSafeConnection;
pub(crate) use self::connection::close_inherited;
use self::file::File;
use self::group_commit::GroupCommit;
use self::handle::Handle;
use self::ledgers::{append, create, create_and_append};
use crate::error::Cause;
use crate::fork::PerProcess;
use crate::location::Scheme;
use crate::log::Durability;
use crate::memory::InMemory;
use crate::path::{Engine, FilePath};
use crate::row::{self, Row, now};
use crate::{
    Appended, Batch, Epoch, Eraser, Fault, Index, Location, Log, Outbox, RunInfo, StoreError,
};

pub(crate) const SCHEME: Scheme = Scheme {
    names: &[ENGINE.scheme],
    example: "sqlite:///relative.db or sqlite:////absolute.db",
    parse: |rest| match rest.strip_prefix("///") {
        None | Some("") => Ok(None),
        Some(":memory:") => Ok(Some(Location(Arc::new(InMemory)))),
        Some(path) => Ok(Some(Location(Arc::new(FilePath::parse(ENGINE, path)?)))),
    },
};

pub(crate) const ENGINE: Engine =
    Engine { scheme: "sqlite", open: |file| Ok(Arc::new(Sqlite::open(file)?)) };

const SELECT_RUNS: &str = "SELECT id, length, summary, epoch, holder, held_until FROM runs";

struct Sqlite {
    path: PathBuf,
    database: PerProcess<Database>,
}

/// Reads have a connection of their own, so that none waits for a sync. It is closed first, since
/// the writer clears the log away.
struct Database {
    reader: ForkSafeConnection,
    writer: GroupCommit,
}

impl Sqlite {
    fn open(path: &Path) -> Result<Self, StoreError> {
        // A later change of folder must not move the store.
        let path = std::path::absolute(path)
            .map_err(|cause| StoreError::new(Fault::Unavailable, path.display(), cause))?;
        let store = Self { path, database: PerProcess::default() };
        store.database()?;
        Ok(store)
    }

    fn database(&self) -> Result<Arc<Database>, StoreError> {
        self.database.get(|| {
            let file = File::create(&self.path)?;
            let writer = ForkSafeConnection::open(&file, || Handle::writer(&file))?;
            let reader = ForkSafeConnection::open(&file, || writer.with(|it| it.reader()))?;
            Ok(Database { reader, writer: GroupCommit::new(writer) })
        })
    }

    fn write<T: Send + 'static>(
        &self,
        run: &RunId,
        durability: Durability,
        work: impl FnOnce(&Connection, &str) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let run = run.clone();
        self.database()?.writer.commit(durability, move |db| work(db, run.as_str()))
    }

    fn select<T>(
        &self,
        sql: &str,
        params: impl Params + Clone,
        decode: impl Fn(&rusqlite::Row<'_>) -> Result<T, Cause>,
    ) -> Result<Vec<T>, StoreError> {
        let query = |db: &Connection| {
            db.prepare_cached(sql)?.query_map(params.clone(), |row| Ok(decode(row)))?.collect()
        };
        self.decoded(self.database()?.reader.with(|handle| handle.read(query))?)
    }

    fn decoded<T>(&self, rows: Result<T, Cause>) -> Result<T, StoreError> {
        rows.map_err(|cause| StoreError::new(Fault::Corrupt, self.path.display(), cause))
    }
}

impl Log for Sqlite {
    fn acquire(
        &self,
        run: &RunId,
        worker: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Result<Option<Epoch>, StoreError> {
        const SQL: &str = "
            INSERT INTO runs (id, holder, held_until) VALUES (?1, ?2, ?3 + ?4)
            ON CONFLICT (id) DO UPDATE SET epoch = epoch + 1, holder = ?2, held_until = ?3 + ?4
            WHERE holder IS NULL OR held_until <= ?3 OR epoch = ?5
            RETURNING epoch";
        let holder = row::json(worker);
        let shared = run.is_shared().then(|| run.clone());
        self.write(run, Durability::Lazy, move |db, run| {
            if let Some(shared) = &shared {
                create(db, shared)?;
            }
            let params = params![run, holder, now(), row::millis(term), over.map(|it| it.0)];
            db.prepare_cached(SQL)?.query_row(params, |row| row.get(0).map(Epoch)).optional()
        })
    }

    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Result<bool, StoreError> {
        const SQL: &str =
            "UPDATE runs SET held_until = ?3 WHERE id = ?1 AND epoch = ?2 AND holder IS NOT NULL";
        self.write(run, Durability::Lazy, move |db, run| {
            Ok(db.prepare_cached(SQL)?.execute((run, epoch.0, now() + row::millis(term)))? == 1)
        })
    }

    fn release(&self, run: &RunId, epoch: Epoch) -> Result<(), StoreError> {
        const SQL: &str = "UPDATE runs SET holder = NULL WHERE id = ?1 AND epoch = ?2";
        self.write(run, Durability::Lazy, move |db, run| {
            db.prepare_cached(SQL)?.execute((run, epoch.0)).map(drop)
        })
    }

    fn append(&self, batch: Batch) -> Result<Appended, StoreError> {
        self.database()?.writer.commit(Durability::Synced, move |db| append(db, &batch))
    }

    fn append_many(&self, batches: Vec<Batch>) -> Result<Vec<Appended>, StoreError> {
        self.database()?.writer.commit(Durability::Lazy, move |db| {
            batches.iter().map(|batch| create_and_append(db, batch)).collect()
        })
    }

    /// There is one log, so the sync of a later commit takes this one to the disk.
    fn append_ahead(&self, batch: Batch) -> Result<Appended, StoreError> {
        self.database()?.writer.commit(Durability::Lazy, move |db| create_and_append(db, &batch))
    }

    fn read(&self, run: &RunId, from: u64, limit: u32) -> Result<Vec<Record>, StoreError> {
        const SQL: &str = "
            SELECT hash, body FROM events
            WHERE run = (SELECT number FROM runs WHERE id = ?1) AND seq >= ?2 ORDER BY seq LIMIT ?3";
        let params = (run.as_str(), row::position(from), limit);
        self.select(SQL, params, |row| row::record(row))
    }

    fn run(&self, run: &RunId) -> Result<Option<RunInfo>, StoreError> {
        let sql = format!("{SELECT_RUNS} WHERE id = ?1");
        Ok(self.select(&sql, [run.as_str()], |row| row::run(row, now()))?.pop())
    }

    fn snapshot(&self, run: &RunId) -> Result<Option<String>, StoreError> {
        const SQL: &str = "SELECT body FROM snapshots JOIN runs ON run = number WHERE id = ?1";
        Ok(self.select(SQL, [run.as_str()], |row| row.column(0))?.pop())
    }

    fn keep_snapshot(&self, run: &RunId, text: String) -> Result<(), StoreError> {
        const SQL: &str = "
            REPLACE INTO snapshots
            SELECT number, ?2 FROM runs WHERE id = ?1 AND NOT instr(summary, ?3)";
        self.write(run, Durability::Lazy, move |db, run| {
            db.execute(SQL, (run, text, row::ERASED)).map(drop)
        })
    }

    fn index(&self) -> Option<&dyn Index> {
        Some(self)
    }

    fn outbox(&self) -> Option<&dyn Outbox> {
        Some(self)
    }

    fn eraser(&self) -> Option<&dyn Eraser> {
        Some(self)
    }
}
