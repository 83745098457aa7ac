//! A connection that a forked child closes before it opens its own.
//!
//! SQLite remembers, for the whole process, which file locks it holds. A child inherits that memory
//! without the locks. Were it to write on the strength of it, another process could delete the
//! write-ahead log under it. Closing every inherited connection clears the memory.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::file::File;
use crate::{Fault, StoreError, fork};

type Slot = Mutex<Option<Connection>>;

/// Every connection, with the process that opened it.
static OPEN: Mutex<Vec<(u32, Weak<Slot>)>> = Mutex::new(Vec::new());

pub(super) struct Guarded {
    pub(super) file: File,
    slot: Arc<Slot>,
}

impl Guarded {
    /// The caller holds off a fork meanwhile.
    pub(super) fn open(
        file: &File,
        set_up: fn(&File, &mut Connection) -> Result<(), StoreError>,
    ) -> Result<Self, StoreError> {
        let pid = std::process::id();
        let slot = Arc::new(Mutex::new(None));
        {
            let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
            open.retain(|(owner, slot)| {
                slot.upgrade().is_some_and(|it| *owner == pid || !disown(&it))
            });
            if open.iter().any(|(owner, _)| *owner != pid) {
                return Err(file.error(Fault::Unavailable, "this process was forked in mid-write"));
            }
            open.push((pid, Arc::downgrade(&slot)));
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut db =
            Connection::open_with_flags(&file.path, flags).map_err(|it| file.failure(it))?;
        db.busy_handler(Some(wait_for_lock)).map_err(|cause| file.failure(cause))?;
        set_up(file, &mut db)?;
        *slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(db);
        Ok(Self { file: file.clone(), slot })
    }

    pub(super) fn with<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let _no_fork = fork::postpone();
        match &mut *self.slot.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(db) => work(db).map_err(|cause| self.file.failure(cause)),
            None => Err(self.file.error(Fault::Unavailable, "it belongs to the parent process")),
        }
    }
}

impl Drop for Guarded {
    /// Closing takes SQLite's process-wide mutexes, which a child would inherit locked.
    fn drop(&mut self) {
        let _no_fork = fork::postpone();
        self.slot.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

/// Closes an inherited connection without touching the file. False if it was in use at the fork.
fn disown(slot: &Slot) -> bool {
    let Ok(mut slot) = slot.try_lock() else { return false };
    let quiet =
        |db: &Connection| db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
    slot.take_if(|db| quiet(db).is_ok());
    slot.is_none()
}

/// Waits five seconds or a little more. SQLite's own handler backs off to 100 ms, at which a
/// process starves beside a busy one.
pub(super) fn wait_for_lock(tries: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if tries < 100 { 100 } else { 1000 }));
    tries < 5100
}
