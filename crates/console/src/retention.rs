//! Deleting old runs.

use std::time::Duration;

use leeway::ledger::Timestamp;
use leeway::{Error, Supervisor, now};

/// Few enough that no agent's write waits long behind one deletion.
const RUNS_AT_ONCE: u32 = 100;
const INTERVAL: Duration = Duration::from_secs(3_600);

/// Deletes the runs that have had no event for `age`, and says how many.
///
/// A run stays that has an open review, an effect whose outcome is not known, an approved call that
/// was never made, or a live worker.
pub fn forget(supervisor: &Supervisor, age: Duration) -> Result<u64, Error> {
    supervisor.settle_expired_reviews()?;
    let before = Timestamp(now().0.saturating_sub(Timestamp(0).after(age).0));
    supervisor.give_up_unread_answers(before)?;
    let mut total = 0;
    loop {
        match supervisor.store()?.forget(before, RUNS_AT_ONCE)? {
            0 => return Ok(total),
            count => total += count,
        }
    }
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
