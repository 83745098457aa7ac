//! Objects as RocksDB's keys and values.

use std::io;

use bytes::Bytes;
use rocksdb::{BottommostLevelCompaction, CompactOptions, DB, ErrorKind, WriteBatch, WriteOptions};

use super::database::Database;
use crate::log::Durability;
use crate::objects::{Backend, Folder, Key, Listed, Moment, Object, Swap, Tag, Trouble, Tuning};
use crate::{Fault, row};

/// The heads' tags are kept apart too, so that listing them reads no head.
const TAGS: &str = "tags";

impl Database {
    fn read(&self, key: &Key) -> Result<Object, Trouble> {
        Ok(Object::tagged(self.with(|db| db.get(key.to_string()))?.unwrap_or_default().into()))
    }

    fn write(&self, batch: WriteBatch, durability: Durability) -> Result<(), Trouble> {
        let mut options = WriteOptions::default();
        options.set_sync(durability == Durability::Synced);
        self.with(|db| db.write_opt(batch, &options))?;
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
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        self.with(|db| {
            let (mut cursor, mut listed) = (db.raw_iterator(), Vec::new());
            cursor.seek(format!("{prefix}{after}\0"));
            while let Some(name) = cursor.key().and_then(|key| key.strip_prefix(prefix.as_bytes()))
                && listed.len() < limit
            {
                let tag = cursor.value().filter(|_| has_tags).map(|tag| Tag(text(tag)));
                listed.push(Listed { name: text(name), tag });
                cursor.next();
            }
            cursor.status().map(|()| listed)
        })
    }

    fn put(&self, key: &Key, bytes: Bytes) -> Result<(), Trouble> {
        self.with(|db| db.put(key.to_string(), bytes))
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
        let _stripe = self.stripe(&key.name);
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
        Moment { millis: row::now().unsigned_abs(), tick: 0 }
    }

    /// A flush ends the log that has the old values, and a compaction the files that have them.
    fn purge(&self) -> Result<(), Trouble> {
        let mut options = CompactOptions::default();
        options.set_bottommost_level_compaction(BottommostLevelCompaction::Force);
        let compact = |db: &DB| db.compact_range_opt(None::<&[u8]>, None::<&[u8]>, &options);
        self.with(|db| db.flush().map(|()| compact(db)))?;
        // A compaction reports no error, but one that failed makes every write fail.
        self.write(WriteBatch::default(), Durability::Synced)
    }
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
