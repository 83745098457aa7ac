//! Deleting old runs.

use std::time::Duration;

use leeway::ledger::Timestamp;
use leeway::{Error, Supervisor, now};

const INTERVAL: Duration = Duration::from_secs(3_600);

/// Deletes the runs that have had no event for `age`, and says how many.
///
/// A run stays that has an open review, an effect whose outcome is not known, an approved call that
/// was never made, or a live worker.
pub fn forget(supervisor: &Supervisor, age: Duration) -> Result<u64, Error> {
    supervisor.forget_runs(Timestamp(now().0.saturating_sub(Timestamp(0).after(age).0)))
}

pub(crate) fn start(age: Duration, supervisor: Supervisor) -> std::io::Result<()> {
    crate::spawn("retention", move || {
        loop {
            match forget(&supervisor, age) {
                Ok(0) => {}
                Ok(runs) => tracing::info!(runs, "deleted old runs"),
                Err(error) => tracing::warn!("cannot delete old runs: {error}"),
            }
            std::thread::sleep(INTERVAL);
        }
    })
}
