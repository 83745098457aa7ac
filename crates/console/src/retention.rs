//! Deleting old runs.

use std::sync::Arc;
use std::time::Duration;

use leeway::Error;
use leeway::ledger::Timestamp;
use leeway::store::Store;

use crate::ledgers::{Ledgers, Opened, now};

/// Few enough that no agent's write waits long behind one deletion.
const RUNS_AT_ONCE: u32 = 100;
const INTERVAL: Duration = Duration::from_secs(3_600);

/// Deletes the runs that have had no event for `age`, and says how many.
///
/// A run with an open review, an effect whose outcome is not known, or a live worker stays.
pub fn forget(store: Arc<dyn Store>, age: Duration) -> Result<u64, Error> {
    Opened::of(Arc::clone(&store))?.supervisor.settle_expired_reviews()?;
    let before = Timestamp(now().0.saturating_sub(Timestamp(0).after(age).0));
    let mut total = 0;
    loop {
        match store.forget(before, RUNS_AT_ONCE)? {
            0 => return Ok(total),
            count => total += count,
        }
    }
}

pub(crate) fn start(age: Duration, ledgers: Arc<Ledgers>) -> std::io::Result<()> {
    crate::spawn("retention", move || {
        loop {
            match ledgers.open().and_then(|opened| forget(opened.store, age)) {
                Ok(0) => {}
                Ok(runs) => tracing::info!(runs, "deleted old runs"),
                Err(error) => tracing::warn!("cannot delete old runs: {error}"),
            }
            std::thread::sleep(INTERVAL);
        }
    })
}
