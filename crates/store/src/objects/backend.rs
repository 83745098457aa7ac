//! What S3, Restate and RocksDB each provide: named objects, and a conditional write.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::key::{Folder, Key};
use crate::error::Cause;
use crate::log::Durability;
use crate::threads::side_by_side;
use crate::{Fault, row};

/// Each answer reflects every write that had been answered before it was asked for.
pub(crate) trait Backend: Send + Sync {
    fn tuning(&self) -> Tuning;

    /// Fails if the server cannot keep these promises.
    fn check(&self) -> Result<(), Trouble> {
        Ok(())
    }

    fn get(&self, key: &Key) -> Result<Object, Trouble>;

    /// Up to `limit` of a folder's objects whose names come after `after`, in order. With fewer
    /// there are no more.
    fn list(&self, folder: &Folder, after: &str, limit: usize) -> Result<Vec<Listed>, Trouble>;

    /// It need only be durable once a later synced [`swap`](Self::swap) is.
    fn put(&self, key: &Key, bytes: Bytes) -> Result<(), Trouble>;

    /// Makes the write if its condition holds, and gives the object as it then is.
    fn swap(&self, swap: &Swap) -> Result<Option<Object>, Trouble>;

    /// For a back end that cannot write several objects in one step.
    fn put_ahead(&self, swap: &Swap) -> Result<(), Trouble> {
        let put = |(key, bytes): &(Key, Bytes)| self.put(key, bytes.clone());
        side_by_side(swap.ahead, self.tuning().at_once, put).map(drop)
    }

    /// Removes objects of one folder. It is never asked to remove a head.
    fn delete(&self, folder: &Folder, names: &[String]) -> Result<(), Trouble>;

    /// The store's time, as of its latest answer.
    fn now(&self) -> Moment;

    /// Overwrites what is left of replaced and deleted objects, if it can.
    fn purge(&self) -> Result<(), Trouble> {
        Ok(())
    }
}

/// A conditional write.
pub(crate) struct Swap<'a> {
    pub(crate) key: &'a Key,
    /// The tag that the object must still have.
    pub(crate) expected: Option<&'a Tag>,
    /// With none, the object is removed. No other write has the same, since reading them is what
    /// makes up for a lost reply.
    pub(crate) bytes: Bytes,
    /// Objects that must be there once the write is. They may be written though it is not.
    pub(crate) ahead: &'a [(Key, Bytes)],
    #[cfg_attr(
        not(feature = "rocksdb"),
        expect(dead_code, reason = "the other stores sync every write")
    )]
    pub(crate) durability: Durability,
}

#[derive(Clone, Copy)]
pub(crate) struct Tuning {
    /// How many bytes of records a head holds before they move to a segment.
    pub(crate) tail_bytes: usize,
    /// How many requests of one operation are under way at a time.
    pub(crate) at_once: usize,
    /// How many names one request lists.
    pub(crate) page: usize,
}

/// Tells the contents of one object apart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tag(pub(crate) String);

/// With no bytes there is no such object, though a tag may be left of one.
#[derive(Clone, Default)]
pub(crate) struct Object {
    pub(crate) bytes: Bytes,
    pub(crate) tag: Option<Tag>,
}

impl Object {
    /// For a back end that has no tags of its own.
    pub(crate) fn tagged(bytes: Bytes) -> Self {
        let digest = || Tag(format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&bytes)));
        Self { tag: (!bytes.is_empty()).then(digest), bytes }
    }
}

pub(crate) struct Listed {
    pub(crate) name: String,
    /// Only a head need have one.
    pub(crate) tag: Option<Tag>,
}

/// A request that failed. If it was a write, that may have been made all the same.
pub(crate) struct Trouble {
    pub(crate) fault: Fault,
    pub(crate) cause: Cause,
    /// Whether trying again at once may help.
    pub(crate) may_pass: bool,
}

impl Trouble {
    pub(crate) fn passing(cause: impl Into<Cause>) -> Self {
        Self { fault: Fault::Unavailable, cause: cause.into(), may_pass: true }
    }

    pub(crate) fn lasting(fault: Fault, cause: impl Into<Cause>) -> Self {
        Self { fault, cause: cause.into(), may_pass: false }
    }
}

/// A reading of the store's clock, which is at `millis` or up to `tick` milliseconds past it.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub(crate) millis: u64,
    pub(crate) tick: u64,
}

/// A stretch of the store's time. A coarse clock makes it longer, and never shorter.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Term {
    millis: u64,
    until: u64,
}

impl Term {
    pub(super) fn starting(now: Moment, length: Duration) -> Self {
        let millis = row::millis(length).unsigned_abs();
        Self { millis, until: now.millis + now.tick + millis }
    }

    pub(super) fn remaining(self, now: Moment) -> Duration {
        Duration::from_millis(self.until.saturating_sub(now.millis).min(self.millis))
    }
}
