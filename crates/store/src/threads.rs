//! Sharing work, and values, between threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic elsewhere does not take the store with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What `work` makes of each item, in their order, on up to `threads` threads.
pub(crate) fn side_by_side<T: Sync, U: Send, E: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    let work_on = |share: &[T]| share.iter().map(&work).collect::<Result<Vec<_>, _>>();
    if items.len().min(threads) < 2 {
        return work_on(items);
    }
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(threads));
        let threads = Vec::from_iter(shares.map(|share| scope.spawn(|| work_on(share))));
        let mut all = Vec::new();
        for thread in threads {
            all.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(all)
    })
}
