//! One RocksDB for each folder, which is closed while the process forks or exits.
//!
//! The library's threads must be gone by then. At an exit they would use what its destructors have
//! freed, and in a forked child those destructors would wait for them for ever.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, Weak};
use std::time::{Duration, Instant};

use rocksdb::{DB, Env, Options};

use super::lock::FolderLock;
use crate::objects::Trouble;
use crate::threads::lock;
use crate::{Fault, fork};

/// How long to wait for another process to close the store.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);
/// Enough that two runs seldom share one, and so seldom wait for each other's sync.
const STRIPES: usize = 4_096;

/// Empty from a fork until the next use.
type Slot = RwLock<Option<DB>>;

/// Every database of this process. A slot is still reached while its database is being dropped.
static OPEN: Mutex<Vec<(Weak<Database>, Weak<Slot>)>> = Mutex::new(Vec::new());

pub(super) struct Database {
    folder: PathBuf,
    process: u32,
    slot: Arc<Slot>,
    /// A key's stripe is held from reading its tag to writing it.
    stripes: Vec<Mutex<()>>,
    pub(super) lock: FolderLock,
}

impl Database {
    /// The one that all of this process's supervisors use for `folder`.
    pub(super) fn shared(folder: &Path) -> Result<Arc<Self>, Trouble> {
        FolderLock::prepare(folder)?;
        let (process, folder) = (std::process::id(), folder.canonicalize()?);
        let started = Instant::now();
        loop {
            let mut open = lock(&OPEN);
            let is_it = |it: &Arc<Self>| {
                it.process == process && it.folder == folder && it.lock.check().is_ok()
            };
            if let Some(database) = open.iter().filter_map(|it| it.0.upgrade()).find(is_it) {
                return Ok(database);
            }
            if let Some(lock) = FolderLock::try_take(&folder)? {
                let stripes = Vec::from_iter((0..STRIPES).map(|_| Mutex::default()));
                let slot = Arc::new(RwLock::new(Some(start(&folder)?)));
                if open.is_empty() {
                    // Only now, so that it runs before the destructors of all that opening has made.
                    shutdown_hooks::add_shutdown_hook(close_for_good);
                }
                let database = Arc::new(Self { folder, process, slot, stripes, lock });
                open.retain(|(_, slot)| slot.strong_count() > 0);
                open.push((Arc::downgrade(&database), Arc::downgrade(&database.slot)));
                return Ok(database);
            }
            drop(open);
            if started.elapsed() > PATIENCE {
                return Err(in_use(&folder));
            }
            std::thread::sleep(POLL);
        }
    }

    pub(super) fn with<T>(
        &self,
        work: impl FnOnce(&DB) -> Result<T, rocksdb::Error>,
    ) -> Result<T, Trouble> {
        loop {
            if let Some(db) = &*self.slot.read().unwrap_or_else(PoisonError::into_inner) {
                return Ok(work(db)?);
            }
            let _no_fork = fork::postpone();
            let mut slot = self.slot.write().unwrap_or_else(PoisonError::into_inner);
            if slot.is_none() {
                self.lock.check()?;
                *slot = Some(start(&self.folder)?);
            }
        }
    }

    pub(super) fn stripe(&self, name: &str) -> MutexGuard<'_, ()> {
        lock(&self.stripes[xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as usize % STRIPES])
    }
}

impl Drop for Database {
    /// Before the folder's lock is let go.
    fn drop(&mut self) {
        close(&self.slot);
    }
}

fn start(folder: &Path) -> Result<DB, rocksdb::Error> {
    let mut options = Options::default();
    options.create_if_missing(true);
    // Each start would leave one more.
    options.set_keep_log_file_num(2);
    // One writer of a group fills the table for all, and the others sleep: waking each costs more.
    options.set_allow_concurrent_memtable_write(false);
    options.set_enable_write_thread_adaptive_yield(false);
    DB::open(&options, folder)
}

fn close(slot: &Slot) {
    *slot.write().unwrap_or_else(PoisonError::into_inner) = None;
}

/// Closes every database and ends the library's threads. The folders stay locked.
pub(crate) fn close_all() {
    let open = lock(&OPEN);
    open.iter().filter_map(|(_, slot)| slot.upgrade()).for_each(|slot| close(&slot));
    let Some(Ok(mut pools)) = (!open.is_empty()).then(Env::new) else { return };
    // The next database to open starts them again.
    pools.set_background_threads(0);
    pools.set_high_priority_background_threads(0);
    let started = Instant::now();
    while has_threads() && started.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// They end in their own time, which the library does not report. Only Linux can tell.
fn has_threads() -> bool {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let mut names = threads.filter_map(|thread| fs::read(thread.path().join("comm")).ok());
    names.any(|name| name.starts_with(b"rocksdb:"))
}

extern "C" fn close_for_good() {
    std::mem::forget(fork::pause());
}

/// Lets go of the locks that a forked child has inherited, so that they end with the parent.
pub(crate) fn close_inherited() {
    lock(&OPEN)
        .iter()
        .filter_map(|(database, _)| database.upgrade())
        .for_each(|it| it.lock.close());
}

fn in_use(folder: &Path) -> Trouble {
    let holder =
        FolderLock::holder(folder).map_or("another process".into(), |id| format!("process {id}"));
    let why = format!(
        "{holder} has it open, and a RocksDB store serves one process at a time. While that one runs, \
         decide its reviews through its own console or API"
    );
    Trouble::lasting(Fault::Locked, why)
}
