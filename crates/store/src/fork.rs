//! Staying safe when the process forks.
//!
//! A child has none of its parent's threads, and must not use its file locks or its sockets. So
//! each store notices that the process id has changed, and opens new connections.

use std::cell::Cell;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::threads::lock;

static GATE: RwLock<()> = RwLock::new(());

thread_local! {
    static HOLDS_GATE: Cell<bool> = const { Cell::new(false) };
}

/// A thread that holds the gate does not wait for it again. A store may be dropped anywhere, as by
/// a garbage collector in the middle of a pause.
#[derive(Debug)]
pub(crate) struct Hold<G>(Option<G>);

impl<G> Hold<G> {
    fn new(take: impl FnOnce() -> G) -> Self {
        Self((!HOLDS_GATE.replace(true)).then(take))
    }
}

impl<G> Drop for Hold<G> {
    fn drop(&mut self) {
        HOLDS_GATE.set(self.0.is_none());
    }
}

/// While this lives, no thread is inside SQLite or RocksDB.
#[derive(Debug)]
pub struct Pause {
    _gate: Hold<RwLockWriteGuard<'static, ()>>,
    parent: u32,
}

impl Drop for Pause {
    /// A child that kept the descriptors would keep their locks alive once its parent was killed.
    fn drop(&mut self) {
        if std::process::id() != self.parent {
            crate::sqlite::close_inherited();
            #[cfg(feature = "rocksdb")]
            crate::rocksdb::close_inherited();
        }
    }
}

/// Waits for SQLite to be idle, closes RocksDB, and keeps them so. Call this just before a fork, and drop the value
/// just after, in both processes.
///
/// A child that was forked in the middle of a write cannot take SQLite's locks correctly, so its
/// stores refuse to work.
pub fn pause() -> Pause {
    let gate = Hold::new(|| GATE.write().unwrap_or_else(PoisonError::into_inner));
    #[cfg(feature = "rocksdb")]
    crate::rocksdb::close_all();
    Pause { _gate: gate, parent: std::process::id() }
}

/// Holds off a [`pause`].
pub(crate) fn postpone() -> Hold<RwLockReadGuard<'static, ()>> {
    Hold::new(|| GATE.read().unwrap_or_else(PoisonError::into_inner))
}

/// A value that each process makes for itself. One that was inherited is neither used nor dropped.
#[derive(Debug)]
pub struct PerProcess<T>(Mutex<Option<(u32, Arc<T>)>>);

impl<T> PerProcess<T> {
    /// This process's value, which `make` gives if there is none yet.
    pub fn get<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        let _no_fork = postpone();
        let pid = std::process::id();
        let mut slot = lock(&self.0);
        match &*slot {
            Some((owner, value)) if *owner == pid => Ok(Arc::clone(value)),
            _ => {
                let value = Arc::new(make()?);
                std::mem::forget(slot.replace((pid, Arc::clone(&value))));
                Ok(value)
            }
        }
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let slot = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        std::mem::forget(slot.take_if(|(owner, _)| *owner != std::process::id()));
    }
}
