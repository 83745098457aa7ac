//! What people's orders do to a call.

use std::time::{Duration, Instant};

use leeway::{Error, Notes, Run};

use super::client::{ClientCall, POLL, PROGRESS_INTERVAL};
use crate::router::Mail;

/// Holds a call while its run is paused, for as long as it may wait for a person. Says whether the
/// client still wants an answer.
pub(super) fn wait_out_pause(client: &mut ClientCall, run: &Run) -> Result<bool, Error> {
    let started = Instant::now();
    let mut next_progress = Duration::ZERO;
    while started.elapsed() < client.proxy.options.wait
        && !client.proxy.calls.is_closed()
        && let Some(pause) = run.halted()?.filter(|halt| halt.is_pause())
    {
        if started.elapsed() >= next_progress {
            client.report_progress(&pause.cause());
            next_progress += PROGRESS_INTERVAL;
        }
        if let Ok(Mail::Cancelled(_)) = client.mail.recv_timeout(POLL) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The notes of a result that is about to be sent, with what people and the judge have told the run.
pub(super) fn with_messages(run: &Run, mut notes: Notes) -> Notes {
    run.add_news(&mut notes);
    notes
}
