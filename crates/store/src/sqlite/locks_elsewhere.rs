//! What stands in for `locks.rs` on systems other than Linux.
//!
//! On Windows, SQLite's locks belong to its own handles, so nothing is needed. On macOS and the
//! BSDs, a lock on the whole database belongs to its descriptor and counts against SQLite's, so
//! nobody deletes the log. The index cannot be held so, as that would keep every writer out.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::path::Path;

pub(super) struct Locks(Option<File>);

pub(super) struct Held<'a>(PhantomData<&'a Locks>);

pub(super) struct Head;

pub(super) struct Canary;

impl Locks {
    pub(super) fn take(main: &Path, _index: &Path) -> io::Result<Self> {
        let main = cfg!(unix).then(|| File::open(main)).transpose()?;
        if let Some(main) = &main {
            // Some file systems have no such locks. SQLite's own are then all that there is.
            let _ = main.try_lock_shared();
        }
        Ok(Self(main))
    }

    pub(super) fn release(&self) {
        if let Some(main) = &self.0 {
            let _ = main.unlock();
        }
    }

    pub(super) fn head(&self) -> Head {
        Head
    }

    pub(super) fn take_over_writing(&self, _canary: &Canary, _before: &Head) -> Option<Held<'_>> {
        Some(Held(PhantomData))
    }

    pub(super) fn hold_off_writers(&self) -> Option<Held<'_>> {
        Some(Held(PhantomData))
    }

    pub(super) fn hold_off_checkpoints(&self) -> Option<Held<'_>> {
        Some(Held(PhantomData))
    }

    pub(super) fn canary(&self) -> Canary {
        Canary
    }

    pub(super) fn writer(&self) -> Option<i32> {
        None
    }
}

impl Head {
    pub(super) fn log_length(&self) -> Option<u64> {
        None
    }
}

impl Canary {
    pub(super) fn has_died(&self, _locks: &Locks) -> bool {
        false
    }

    pub(super) fn has_ever_died(&self, _locks: &Locks) -> bool {
        false
    }
}
