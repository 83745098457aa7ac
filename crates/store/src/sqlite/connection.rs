//! A connection that a forked child closes before it opens its own.
//!
//! SQLite remembers, for the whole process, which file locks it holds. A child inherits that memory
//! without the locks. Were it to write on the strength of it, another process could delete the
//! write-ahead log under it. Closing every inherited connection clears the memory.

use std::sync::{Arc, Mutex, Weak};

use super::file::File;
use super::handle::Handle;
use crate::threads::lock;
use crate::{Fault, StoreError, fork};

type Slot = Mutex<Option<Handle>>;
type Slots = Vec<(u32, Weak<Slot>)>;

/// Every connection, with the process that opened it. It is held while one is opened or closed,
/// since a close drops the process's locks, and a connection that is opening has no others yet.
static OPEN: Mutex<Slots> = Mutex::new(Vec::new());

pub(super) struct ForkSafeConnection {
    file: File,
    slot: Arc<Slot>,
}

impl ForkSafeConnection {
    /// The caller holds off a fork meanwhile.
    pub(super) fn open(
        file: &File,
        connect: impl FnOnce() -> Result<Handle, StoreError>,
    ) -> Result<Self, StoreError> {
        let mut open = lock(&OPEN);
        if !disown_all(&mut open) {
            return Err(file.error(Fault::Unavailable, "this process was forked in mid-write"));
        }
        let slot = Arc::new(Mutex::new(Some(connect()?)));
        open.push((std::process::id(), Arc::downgrade(&slot)));
        Ok(Self { file: file.clone(), slot })
    }

    pub(super) fn with<T>(
        &self,
        work: impl FnOnce(&mut Handle) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let _no_fork = fork::postpone();
        match &mut *lock(&self.slot) {
            Some(handle) => work(handle),
            None => Err(self.file.error(Fault::Unavailable, "it belongs to the parent process")),
        }
    }
}

impl Drop for ForkSafeConnection {
    /// Closing takes SQLite's process-wide mutexes, which a child would inherit locked.
    fn drop(&mut self) {
        let _no_fork = fork::postpone();
        let _alone = lock(&OPEN);
        if let Some(handle) = lock(&self.slot).take() {
            handle.close();
        }
    }
}

pub(crate) fn close_inherited() {
    disown_all(&mut lock(&OPEN));
}

/// Closes inherited connections without touching their files. False if one was in use at the fork.
fn disown_all(open: &mut Slots) -> bool {
    let pid = std::process::id();
    let disown = |slot: &Slot| slot.try_lock().map(|mut handle| *handle = None).is_ok();
    open.retain(|(owner, slot)| slot.upgrade().is_some_and(|it| *owner == pid || !disown(&it)));
    open.iter().all(|(owner, _)| *owner == pid)
}
