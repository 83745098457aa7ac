//! The database file: private, Leeway's own, and still where it was.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use super::connection::wait_for_lock;
use crate::row::SCHEMA_VERSION;
use crate::{Fault, StoreError};

/// "LEEW", which marks the file as Leeway's.
const APPLICATION_ID: i32 = 0x4c45_4557;

#[derive(Clone)]
pub(super) struct File {
    pub(super) path: PathBuf,
    identity: Option<(u64, u64)>,
}

impl File {
    /// Creates the file and its folders, for this user alone, unless they are there.
    pub(super) fn create(path: &Path) -> Result<Self, StoreError> {
        let identity = create_private(path).and_then(|()| identity(path)).map_err(|cause| {
            let is_full = matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
            let fault = if is_full { Fault::Full } else { Fault::Unavailable };
            StoreError::new(fault, path.display(), cause)
        })?;
        Ok(Self { path: path.into(), identity })
    }

    /// SQLite goes on writing to a file that was deleted, and nobody would ever read that.
    pub(super) fn check_in_place(&self) -> Result<(), StoreError> {
        match identity(&self.path) {
            Ok(identity) if identity == self.identity => Ok(()),
            _ => Err(self.error(Fault::Unavailable, "it was moved or deleted while in use")),
        }
    }

    /// Makes the tables in an empty file. A file that this build cannot use is left as it is.
    pub(super) fn set_up(&self, db: &mut Connection) -> Result<(), StoreError> {
        let failed = |cause| self.failure(cause);
        let is_empty = self.is_empty(db)?;
        // A change of journal mode does not wait for other processes by itself.
        let mut tries = 0..;
        while let Err(cause) = db.pragma_update(None, "journal_mode", "wal") {
            let is_busy = cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
            if !(is_busy && tries.next().is_some_and(|tries| tries < 200 && wait_for_lock(tries))) {
                return Err(failed(cause));
            }
        }
        // On macOS, only `fullfsync` reaches the disk.
        db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON").map_err(failed)?;
        if is_empty {
            let db =
                db.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
            if self.is_empty(&db)? {
                db.execute_batch(include_str!("schema.sql")).map_err(failed)?;
                db.pragma_update(None, "application_id", APPLICATION_ID).map_err(failed)?;
                db.pragma_update(None, "user_version", SCHEMA_VERSION).map_err(failed)?;
            }
            db.commit().map_err(failed)?;
        }
        Ok(())
    }

    fn is_empty(&self, db: &Connection) -> Result<bool, StoreError> {
        const SQL: &str = "
            SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
            FROM pragma_application_id, pragma_user_version";
        let found = db.query_row(SQL, [], |row| <(i32, i32, i64)>::try_from(row));
        match found.map_err(|cause| self.failure(cause))? {
            (0, 0, 0) => Ok(true),
            (APPLICATION_ID, ..=SCHEMA_VERSION, _) => Ok(false),
            (APPLICATION_ID, version, _) => Err(StoreError::newer(self.path.display(), version)),
            _ => Err(self.error(Fault::Corrupt, "it is another program's database")),
        }
    }

    pub(super) fn failure(&self, cause: rusqlite::Error) -> StoreError {
        let fault = match cause.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Fault::Full,
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Fault::Locked,
            // With no code, a value was not what its column should hold.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => Fault::Corrupt,
            Some(_) => Fault::Unavailable,
        };
        StoreError::new(fault, self.path.display(), cause)
    }

    pub(super) fn error(&self, fault: Fault, why: &str) -> StoreError {
        StoreError::new(fault, self.path.display(), why)
    }
}

fn create_private(path: &Path) -> io::Result<()> {
    // Closing any descriptor of a file drops all of this process's locks on it. So an existing file
    // is never opened here, and no other thread gets to a new one before it is closed.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock().unwrap_or_else(PoisonError::into_inner);

    let (mut folders, mut file) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folders.mode(0o700);
        file.mode(0o600);
    }
    folders.recursive(true).create(path.parent().unwrap_or(path))?;
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

#[cfg(unix)]
fn identity(path: &Path) -> io::Result<Option<(u64, u64)>> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).map(|file| Some((file.dev(), file.ino())))
}

/// Here an open file cannot be deleted or replaced.
#[cfg(not(unix))]
fn identity(path: &Path) -> io::Result<Option<(u64, u64)>> {
    fs::metadata(path).map(|_| None)
}
