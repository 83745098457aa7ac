//! Records the expiries, escalations, silences and cut-off calls that no worker is there to, so that alerts go out for them.

use std::time::Instant;

use leeway::Supervisor;
use leeway::oversight::CutOffRuns;

use super::POLL;

/// With many runs pending, it rests this many times as long as a round took.
const REST_FACTOR: u32 = 10;

pub(super) fn start(supervisor: Supervisor) -> std::io::Result<()> {
    crate::spawn("reviews", move || {
        let mut was_failing = false;
        let mut pause = POLL;
        let mut cut_off = CutOffRuns::default();
        loop {
            std::thread::sleep(pause);
            let started = Instant::now();
            let round = (supervisor.ask_about_cut_off_calls(&mut cut_off))
                .and_then(|()| supervisor.settle_expired_reviews())
                .and_then(|()| supervisor.report_silences());
            if let Err(error) = &round
                && !was_failing
            {
                tracing::warn!("cannot look for expired reviews or silent agents: {error}");
            }
            was_failing = round.is_err();
            pause = if was_failing { POLL } else { POLL.max(started.elapsed() * REST_FACTOR) };
        }
    })
}
