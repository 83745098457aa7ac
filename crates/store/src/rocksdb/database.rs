//! Objects as RocksDB's keys and values.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use rocksdb::{
    BottommostLevelCompaction, CompactOptions, DB, ErrorKind, Options, WriteBatch, WriteOptions,
};

use super::lock::FolderLock;
use crate::Fault;
use crate::log::Durability;
use crate::objects::{Backend, Folder, Key, Listed, Moment, Object, Swap, Tag, Trouble, Tuning};

/// How long to wait for another process to close the store.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);
/// Enough that two runs seldom share one, and so seldom wait for each other's sync.
const STRIPES: usize = 4_096;
/// The heads' tags are kept apart too, so that listing them reads no head.
const TAGS: &str = "tags";

/// The databases that are open, each with its process, since a forked child inherits this list.
static OPEN: Mutex<Vec<(u32, PathBuf, Weak<Database>)>> = Mutex::new(Vec::new());

pub(super) struct Database {
    db: DB,
    /// A key's stripe is held from reading its tag to writing it.
    stripes: Vec<Mutex<()>>,
    /// After `db`, so that it is let go last.
    lock: FolderLock,
}

impl Database {
    /// The one that all of this process's supervisors use for `folder`.
    pub(super) fn shared(folder: &Path) -> Result<Arc<Self>, Trouble> {
        FolderLock::prepare(folder)?;
        let (process, folder, started) =
            (std::process::id(), folder.canonicalize()?, Instant::now());
        loop {
            let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
            open.retain(|(owner, _, database)| *owner == process && database.strong_count() > 0);
            let same = open.iter().filter(|(_, path, _)| *path == folder);
            let mut same = same.filter_map(|(.., database)| database.upgrade());
            if let Some(database) = same.find(|database| database.lock.check().is_ok()) {
                return Ok(database);
            }
            if let Some(lock) = FolderLock::try_take(&folder)? {
                let database = Arc::new(Self::open(&folder, lock)?);
                open.push((process, folder, Arc::downgrade(&database)));
                return Ok(database);
            }
            drop(open);
            if started.elapsed() > PATIENCE {
                return Err(in_use(&folder));
            }
            std::thread::sleep(POLL);
        }
    }

    fn open(folder: &Path, lock: FolderLock) -> Result<Self, Trouble> {
        let mut options = Options::default();
        options.create_if_missing(true);
        // A hook is a process of its own, and each start would leave one more.
        options.set_keep_log_file_num(2);
        // One writer of a group fills the table for all, and the others sleep: waking each costs more.
        options.set_allow_concurrent_memtable_write(false);
        options.set_enable_write_thread_adaptive_yield(false);
        let stripes = Vec::from_iter((0..STRIPES).map(|_| Mutex::default()));
        Ok(Self { db: DB::open(&options, folder)?, stripes, lock })
    }

    fn read(&self, key: &Key) -> Result<Object, Trouble> {
        Ok(Object::tagged(self.db.get(key.to_string())?.unwrap_or_default().into()))
    }

    fn write(&self, batch: WriteBatch, durability: Durability) -> Result<(), Trouble> {
        let mut options = WriteOptions::default();
        options.set_sync(durability == Durability::Synced);
        self.db.write_opt(batch, &options)?;
        Ok(self.lock.check()?)
    }
}

impl Backend for Database {
    fn tuning(&self) -> Tuning {
        Tuning { tail_bytes: 1 << 10, at_once: 1, page: 10_000 }
    }

    fn get(&self, key: &Key) -> Result<Object, Trouble> {
        // Otherwise a write that was reported as lost would be found, and taken for stored.
        self.lock.check()?;
        self.read(key)
    }

    fn list(&self, folder: &Folder, after: &str, limit: usize) -> Result<Vec<Listed>, Trouble> {
        let has_tags = *folder == Folder::Heads;
        let prefix = if has_tags { format!("{TAGS}/") } else { format!("{folder}/") };
        let mut cursor = self.db.raw_iterator();
        cursor.seek(format!("{prefix}{after}\0"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut listed = Vec::new();
        while let Some(name) = cursor.key().and_then(|key| key.strip_prefix(prefix.as_bytes()))
            && listed.len() < limit
        {
            let tag = cursor.value().filter(|_| has_tags).map(|tag| Tag(text(tag)));
            listed.push(Listed { name: text(name), tag });
            cursor.next();
        }
        cursor.status()?;
        Ok(listed)
    }

    fn put(&self, key: &Key, bytes: Bytes) -> Result<(), Trouble> {
        Ok(self.db.put(key.to_string(), bytes)?)
    }

    /// Syncs that arrive together are one, which RocksDB sees to.
    fn swap(&self, swap: &Swap) -> Result<Option<Object>, Trouble> {
        let &Swap { key, expected, ahead, durability, .. } = swap;
        let (object, mut batch) = (Object::tagged(swap.bytes.clone()), WriteBatch::default());
        ahead.iter().for_each(|(key, bytes)| batch.put(key.to_string(), bytes));
        let mut set = |name: String, value: Option<&[u8]>| match value {
            Some(value) => batch.put(name, value),
            None => batch.delete(name),
        };
        set(key.to_string(), object.tag.as_ref().map(|_| &*object.bytes));
        if key.folder == Folder::Heads {
            set(format!("{TAGS}/{}", key.name), object.tag.as_ref().map(|tag| tag.0.as_bytes()));
        }
        let stripe = xxhash_rust::xxh3::xxh3_64(key.name.as_bytes()) as usize % STRIPES;
        let _stripe = self.stripes[stripe].lock().unwrap_or_else(PoisonError::into_inner);
        if self.read(key)?.tag.as_ref() != expected {
            return Ok(None);
        }
        self.write(batch, durability).map(|()| Some(object))
    }

    fn delete(&self, folder: &Folder, names: &[String]) -> Result<(), Trouble> {
        let mut batch = WriteBatch::default();
        names.iter().for_each(|name| batch.delete(format!("{folder}/{name}")));
        self.write(batch, Durability::Lazy)
    }

    fn now(&self) -> Moment {
        let millis = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64);
        Moment { millis, tick: 0 }
    }

    /// A flush ends the log that has the old values, and a compaction the files that have them.
    fn purge(&self) -> Result<(), Trouble> {
        self.db.flush()?;
        let mut options = CompactOptions::default();
        options.set_bottommost_level_compaction(BottommostLevelCompaction::Force);
        self.db.compact_range_opt(None::<&[u8]>, None::<&[u8]>, &options);
        // A compaction reports no error, but one that failed makes every write fail.
        self.write(WriteBatch::default(), Durability::Synced)
    }
}

/// Lets go of the locks that a forked child has inherited, so that they end with the parent.
pub(crate) fn close_inherited() {
    let open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    for database in open.iter().filter_map(|(.., database)| database.upgrade()) {
        database.lock.close();
        // Closing it would wait for threads that the child does not have.
        std::mem::forget(database);
    }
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

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        let is_full = error.kind() == io::ErrorKind::StorageFull;
        Self::lasting(if is_full { Fault::Full } else { Fault::Unavailable }, error)
    }
}

impl From<rocksdb::Error> for Trouble {
    fn from(error: rocksdb::Error) -> Self {
        let fault = match error.kind() {
            ErrorKind::Corruption => Fault::Corrupt,
            // Its C interface tells this only in words.
            _ if error.as_ref().contains("No space left") => Fault::Full,
            _ => Fault::Unavailable,
        };
        Self::lasting(fault, error)
    }
}
