//! Reads and writes that hold good whatever else in the process opens the store's files.
//!
//! Nothing is answered from files that are no longer the store's. SQLite would go on writing to
//! one that was deleted, and nobody would ever read that.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, Transaction, TransactionBehavior};

use super::file::{File, wait_for_lock};
use super::locks::{Canary, Held, Locks};
use crate::log::Durability;
use crate::{Fault, StoreError};

const PATIENCE: Duration = Duration::from_secs(5);

/// Dropping it leaves the files as they are. Only [`close`](Self::close) clears the log away.
pub(super) struct Handle {
    db: Connection,
    files: Arc<Files>,
    canary: Canary,
    /// How a writer's connection is set. A reader has none.
    durability: Option<Durability>,
}

struct Files {
    main: File,
    log: File,
    index: File,
    locks: Locks,
}

impl Handle {
    /// Sets the store up if it is new.
    pub(super) fn writer(file: &File) -> Result<Self, StoreError> {
        let db = file.connect()?;
        let is_empty = file.open_log(&db)?;
        let files = Files::lock(file).map_err(|cause| file.error(Fault::Unavailable, cause))?;
        let mut handle = Self::new(db, Arc::new(files), Some(Durability::Synced))?;
        if is_empty {
            handle.write(Durability::Synced, |db, file| file.make_tables(db))?;
        }
        Ok(handle)
    }

    /// A second connection, which must be closed before this one.
    pub(super) fn reader(&self) -> Result<Self, StoreError> {
        Self::new(self.files.main.connect()?, Arc::clone(&self.files), None)
    }

    fn new(
        db: Connection,
        files: Arc<Files>,
        durability: Option<Durability>,
    ) -> Result<Self, StoreError> {
        let handle = Self { db, canary: files.locks.canary(), files, durability };
        handle.keep_log_on_close(true)?;
        Ok(handle)
    }

    pub(super) fn read<T>(
        &self,
        query: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let locks = &self.files.locks;
        let mut rows = query(&self.db);
        if self.canary.has_died(locks) {
            // A checkpoint may have changed pages under the query.
            let _held = self.wait_for(|| Ok(locks.hold_off_checkpoints()))?;
            rows = query(&self.db);
        }
        self.files.check_in_place()?;
        rows.map_err(|cause| self.files.main.failure(cause))
    }

    /// Runs `work` in a transaction, and commits that.
    pub(super) fn write(
        &mut self,
        durability: Durability,
        work: impl FnOnce(&Connection, &File) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        if self.durability != Some(durability) {
            let level = if durability == Durability::Lazy { "NORMAL" } else { "FULL" };
            let set = self.db.pragma_update(None, "synchronous", level);
            set.map_err(|cause| self.files.main.failure(cause))?;
            self.durability = Some(durability);
        }
        let committed = self.commit(work);
        self.files.check_in_place().inspect_err(|_| self.rescue_log())?;
        committed
    }

    fn commit(
        &self,
        work: impl FnOnce(&Connection, &File) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let Files { main, log, locks, .. } = &*self.files;
        // The lock outlasts the transaction, and the checkpoint that its commit may run.
        let (_held, transaction) = self.wait_for(|| match self.begin()? {
            // A try that had to wait has seen the head change. Just then, the way is free.
            None => self.begin(),
            begun => Ok(begun),
        })?;
        self.files.check_in_place()?;
        // SQLite would write on past the gap, and recover nothing from beyond it.
        if locks.head().log_length().is_some_and(|length| log.is_shorter_than(length)) {
            return Err(main.error(Fault::Corrupt, "its -wal file was cut short while in use"));
        }
        work(&transaction, main)?;
        transaction.commit().map_err(|cause| main.failure(cause))
    }

    /// Gives nothing if SQLite's lock could not be taken over.
    fn begin(&self) -> Result<Option<(Held<'_>, Transaction<'_>)>, StoreError> {
        let Files { main, locks, .. } = &*self.files;
        let before = locks.head();
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)
            .map_err(|cause| match main.failure(cause) {
                error if error.fault == Fault::Locked => self.files.locked(),
                error => error,
            })?;
        Ok(locks.take_over_writing(&self.canary, &before).map(|held| (held, transaction)))
    }

    fn wait_for<T>(
        &self,
        attempt: impl Fn() -> Result<Option<T>, StoreError>,
    ) -> Result<T, StoreError> {
        let mut tries = 0..;
        loop {
            match attempt()? {
                Some(value) => return Ok(value),
                None if tries.next().is_some_and(wait_for_lock) => {}
                None => return Err(self.files.locked()),
            }
        }
    }

    /// What a deleted log held can still be read through this connection, and nowhere else. Once
    /// another process has begun a new log, it is too late.
    fn rescue_log(&self) {
        let Files { main, log, .. } = &*self.files;
        if main.is_in_place() && log.path.try_exists().is_ok_and(|exists| !exists) {
            // This mode also tells the index that the log is empty, as the next one will be.
            self.checkpoint("TRUNCATE");
        }
    }

    /// Moves all of the log into the file, and cuts it to nothing, so that no old page is left.
    pub(super) fn empty_log(&self) -> Result<(), StoreError> {
        let main = &self.files.main;
        // The last step holds only SQLite's own locks, so the slow part is done beforehand.
        self.checkpoint("PASSIVE");
        let started = Instant::now();
        loop {
            self.files.check_in_place()?;
            let is_busy = self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |it| it.get(0));
            let is_busy: bool = is_busy.map_err(|cause| main.failure(cause))?;
            if !is_busy {
                return Ok(());
            }
            // SQLite waits for readers and writers, but not for another's checkpoint.
            if started.elapsed() > PATIENCE {
                let why = "another process has been reading or writing its -wal file for 5 seconds";
                return Err(main.error(Fault::Locked, why));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn checkpoint(&self, mode: &str) {
        // If this fails, the log stays as it was.
        let _ = self.db.execute_batch(&format!("PRAGMA wal_checkpoint({mode})"));
    }

    /// Lets SQLite move the log into the file and delete it, if nobody else has the store open.
    pub(super) fn close(self) {
        if self.durability.is_none() {
            return;
        }
        // SQLite deletes by name, so it would delete a log that another process has begun.
        if self.files.check_in_place().is_err() {
            return self.rescue_log();
        }
        let files = Arc::clone(&self.files);
        let Some(_held) = files.locks.hold_off_writers() else { return };
        // SQLite closes under the process's locks alone. Where those get dropped, the slow part is
        // done beforehand, and the rest only if they last through it.
        if self.canary.has_ever_died(&files.locks) {
            self.checkpoint("PASSIVE");
            if self.canary.has_died(&files.locks) {
                return;
            }
        }
        if self.keep_log_on_close(false).is_ok() {
            files.locks.release();
        }
        drop(self);
    }

    fn keep_log_on_close(&self, keep: bool) -> Result<(), StoreError> {
        let set = self.db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keep);
        set.map(drop).map_err(|cause| self.files.main.failure(cause))
    }
}

impl Files {
    fn lock(main: &File) -> io::Result<Self> {
        let log = main.companion("-wal")?;
        let index = main.companion("-shm")?;
        let locks = Locks::take(&main.path, &index.path)?;
        Ok(Self { main: main.clone(), log, index, locks })
    }

    fn check_in_place(&self) -> Result<(), StoreError> {
        let which = match () {
            () if !self.main.is_in_place() => "it",
            () if !self.log.is_in_place() => "its -wal file",
            () if !self.index.is_in_place() => "its -shm file",
            () => return Ok(()),
        };
        let why = format!("{which} was moved or deleted while in use");
        Err(self.main.error(Fault::Unavailable, why))
    }

    fn locked(&self) -> StoreError {
        let who =
            self.locks.writer().map_or("another process".into(), |id| format!("process {id}"));
        let why =
            format!("{who} has held it for 5 seconds, and may be stopped in the middle of a write");
        self.main.error(Fault::Locked, why)
    }
}
