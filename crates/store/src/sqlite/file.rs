//! The database file: private, Leeway's own, and still where it was.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::error::Cause;
use crate::row::SCHEMA_VERSION;
use crate::threads::lock;
use crate::{Fault, StoreError};

/// "LEEW", which marks the file as Leeway's.
const APPLICATION_ID: i32 = 0x4c45_4557;

/// The database, or a file that SQLite keeps beside it.
#[derive(Clone)]
pub(super) struct File {
    pub(super) path: PathBuf,
    identity: Identity,
}

type Identity = Option<(u64, u64)>;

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

    pub(super) fn is_in_place(&self) -> bool {
        identity(&self.path).is_ok_and(|now| now == self.identity)
    }

    pub(super) fn is_shorter_than(&self, length: u64) -> bool {
        identity_and_length(&self.path).is_ok_and(|(_, now)| now < length)
    }

    /// The file whose name ends in `suffix`. It lies beside the target of a link.
    pub(super) fn companion(&self, suffix: &str) -> io::Result<Self> {
        let mut path = fs::canonicalize(&self.path)?;
        path.as_mut_os_string().push(suffix);
        Ok(Self { identity: identity(&path)?, path })
    }

    pub(super) fn connect(&self) -> Result<Connection, StoreError> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut db =
            Connection::open_with_flags(&self.path, flags).map_err(|it| self.failure(it))?;
        db.busy_handler(Some(wait_for_lock)).map_err(|cause| self.failure(cause))?;
        Ok(db)
    }

    /// Opens the write-ahead log, and says whether the tables are still to be made. A file that
    /// this build cannot use is left as it is.
    pub(super) fn open_log(&self, db: &Connection) -> Result<bool, StoreError> {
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
        // On macOS, only `fullfsync` reaches the disk. After a change of mode, a read opens the log.
        db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA user_version")
            .map_err(failed)?;
        Ok(is_empty)
    }

    /// Makes the tables, unless another process has got in first.
    pub(super) fn make_tables(&self, db: &Connection) -> Result<(), StoreError> {
        if !self.is_empty(db)? {
            return Ok(());
        }
        db.execute_batch(include_str!("schema.sql"))
            .and_then(|()| db.pragma_update(None, "application_id", APPLICATION_ID))
            .and_then(|()| db.pragma_update(None, "user_version", SCHEMA_VERSION))
            .map_err(|cause| self.failure(cause))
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
        self.error(fault, cause)
    }

    pub(super) fn error(&self, fault: Fault, why: impl Into<Cause>) -> StoreError {
        StoreError::new(fault, self.path.display(), why)
    }
}

/// Waits five seconds or a little more. SQLite's own handler backs off to 100 ms, at which a
/// process starves beside a busy one.
pub(super) fn wait_for_lock(tries: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if tries < 100 { 100 } else { 1000 }));
    tries < 5100
}

fn create_private(path: &Path) -> io::Result<()> {
    // Closing any descriptor of a file drops all of this process's locks on it. So an existing file
    // is never opened here, and no other thread gets to a new one before it is closed.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = lock(&CREATING);

    let mut folders = DirBuilder::new();
    let mut file = OpenOptions::new();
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

fn identity(path: &Path) -> io::Result<Identity> {
    identity_and_length(path).map(|(identity, _)| identity)
}

#[cfg(unix)]
fn identity_and_length(path: &Path) -> io::Result<(Identity, u64)> {
    use std::os::unix::fs::MetadataExt;
    // Once a file's times are asked for, Linux stamps its next write afresh, which slows the sync.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};
        if let Ok(file) = statx(CWD, path, AtFlags::empty(), StatxFlags::INO | StatxFlags::SIZE) {
            let device = makedev(file.stx_dev_major, file.stx_dev_minor);
            return Ok((Some((device, file.stx_ino)), file.stx_size));
        }
    }
    fs::metadata(path).map(|file| (Some((file.dev(), file.ino())), file.len()))
}

/// Here an open file cannot be deleted or replaced.
#[cfg(not(unix))]
fn identity_and_length(path: &Path) -> io::Result<(Identity, u64)> {
    fs::metadata(path).map(|file| (None, file.len()))
}
