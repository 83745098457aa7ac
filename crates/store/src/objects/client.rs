//! Requests to a back end: tried again where that is safe, and made several at a time.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::backend::{Backend, Listed, Moment, Object, Swap, Trouble, Tuning};
use super::key::{Folder, Key};
use crate::error::Cause;
use crate::threads::side_by_side;
use crate::{Fault, StoreError};

/// The waits between the tries of one request.
const BACKOFF: [Duration; 3] =
    [Duration::from_millis(10), Duration::from_millis(100), Duration::from_millis(500)];
/// A request that has taken this long is not tried again.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Client {
    backend: Arc<dyn Backend>,
    place: String,
    pub(super) tuning: Tuning,
}

impl Client {
    pub(super) fn new(backend: Arc<dyn Backend>, place: String) -> Self {
        Self { tuning: backend.tuning(), backend, place }
    }

    pub(super) fn now(&self) -> Moment {
        self.backend.now()
    }

    pub(super) fn check(&self) -> Result<(), StoreError> {
        self.retry(|| self.backend.check())?;
        if self.now().millis == 0 {
            return Err(
                self.error(Fault::Unavailable, "its replies have no `Date`, which leases need")
            );
        }
        Ok(())
    }

    pub(super) fn get(&self, key: &Key) -> Result<Object, StoreError> {
        self.retry(|| self.backend.get(key))
    }

    pub(super) fn put(&self, key: &Key, bytes: &Bytes) -> Result<(), StoreError> {
        self.retry(|| self.backend.put(key, bytes.clone()))
    }

    pub(super) fn delete(&self, folder: &Folder, names: &[String]) -> Result<(), StoreError> {
        let mut pages = names.chunks(self.tuning.page);
        pages.try_for_each(|names| self.retry(|| self.backend.delete(folder, names)))
    }

    /// Removes an object that does no harm if it stays.
    pub(super) fn discard(&self, key: Key) {
        let _ = self.backend.delete(&key.folder, &[key.name]);
    }

    pub(super) fn purge(&self) -> Result<(), StoreError> {
        self.retry(|| self.backend.purge())
    }

    /// As [`Backend::swap`]. It gives nothing only if the write was certainly not made.
    pub(super) fn swap(&self, swap: &Swap) -> Result<Option<Object>, StoreError> {
        let mut is_in_doubt = false;
        self.retry(|| {
            let is_a_repeat = std::mem::replace(&mut is_in_doubt, true);
            let written = self.backend.swap(swap)?;
            if written.is_some() || !is_a_repeat {
                return Ok(written);
            }
            match self.backend.get(swap.key)? {
                found if found.bytes == swap.bytes => Ok(Some(found)),
                found if found.tag.as_ref() == swap.expected => {
                    Err(Trouble::passing("it kept reporting a conflict with another write"))
                }
                _ => Err(Trouble::lasting(
                    Fault::Unavailable,
                    "the reply to a write was lost, and another has been made since",
                )),
            }
        })
    }

    /// A folder's objects whose names come after `after`, in order, asked for `page` at a time.
    pub(super) fn list(
        &self,
        folder: Folder,
        mut after: String,
        page: usize,
    ) -> impl Iterator<Item = Result<Listed, StoreError>> {
        let page = page.clamp(1, self.tuning.page);
        let (mut listed, mut has_more) = (Vec::new().into_iter(), true);
        std::iter::from_fn(move || {
            if listed.len() == 0 && std::mem::take(&mut has_more) {
                let next = match self.retry(|| self.backend.list(&folder, &after, page)) {
                    Ok(next) => next,
                    Err(error) => return Some(Err(error)),
                };
                has_more = next.len() >= page;
                after.clone_from(&next.last()?.name);
                listed = next.into_iter();
            }
            listed.next().map(Ok)
        })
    }

    /// The names in a folder that begin with `prefix`.
    pub(super) fn names(&self, folder: Folder, prefix: &str) -> Result<Vec<String>, StoreError> {
        let names = self.list(folder, prefix.into(), usize::MAX).map(|it| Ok(it?.name));
        names.take_while(|it| it.as_ref().map_or(true, |name| name.starts_with(prefix))).collect()
    }

    /// What `work` makes of each item, in their order.
    pub(super) fn each<T: Sync, U: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<U, StoreError> + Sync,
    ) -> Result<Vec<U>, StoreError> {
        side_by_side(items, self.tuning.at_once, work)
    }

    pub(super) fn error(&self, fault: Fault, cause: impl Into<Cause>) -> StoreError {
        StoreError::new(fault, &self.place, cause)
    }

    pub(super) fn damaged(&self, key: &Key, cause: impl fmt::Display) -> StoreError {
        self.error(Fault::Corrupt, format!("the object `{key}` is damaged: {cause}"))
    }

    fn retry<T>(&self, mut request: impl FnMut() -> Result<T, Trouble>) -> Result<T, StoreError> {
        let (started, mut waits) = (Instant::now(), BACKOFF.iter());
        loop {
            let trouble = match request() {
                Ok(answer) => return Ok(answer),
                Err(trouble) => trouble,
            };
            match waits.next().filter(|_| trouble.may_pass && started.elapsed() < PATIENCE) {
                Some(wait) => std::thread::sleep(*wait),
                None => return Err(self.error(trouble.fault, trouble.cause)),
            }
        }
    }
}
