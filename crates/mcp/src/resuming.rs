//! Finds the run that a client's earlier process has left with a review.
//!
//! A client starts its servers anew when a session is resumed, and tells them nothing of that.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use leeway::{Error, Outcome, Run, RunState, Supervisor};
use xxhash_rust::xxh3::Xxh3Default;

use crate::{Options, Target};

/// How long such a run is carried on.
const RESUMED_WITHIN: Duration = Duration::from_hours(24);

/// What the ids begin with of the runs of one server, as one user starts it in one folder.
pub(crate) fn prefix(target: &Target, options: &Options) -> String {
    // The ids are stored, and the standard hasher may change with any release of Rust.
    let mut hasher = Xxh3Default::new();
    match target {
        Target::Command { program, arguments } => (program, arguments).hash(&mut hasher),
        Target::Http { url, headers } => (url, headers).hash(&mut hasher),
    }
    (
        std::env::current_dir().ok(),
        std::env::home_dir(),
        gethostname::gethostname(),
        &options.labels,
    )
        .hash(&mut hasher);
    // So few bits cannot give away a credential that went into them.
    format!("mcp-{:08x}", hasher.finish() as u32)
}

/// Carries on the latest of them whose agent has yet to come for an answer, if nobody is at work on it.
///
/// It is joined and not opened, since a resumed agent has its results, and none must be replayed.
pub(crate) fn find(supervisor: &Supervisor, prefix: &str) -> Result<Option<Run>, Error> {
    let waits = |run: &leeway::store::RunInfo| {
        let summary = &run.summary;
        run.id.as_str().starts_with(prefix)
            && summary.open_reviews + summary.unmade_calls + summary.unread_answers > 0
            && leeway::now() < summary.updated_at.after(RESUMED_WITHIN)
            && supervisor.state_of(run) != RunState::Running
    };
    let Some(earlier) = supervisor.pending_runs()?.into_iter().find(waits) else { return Ok(None) };
    let run = match supervisor.run(earlier.id.as_str()).join().open() {
        Err(Error::RunBusy { .. }) => return Ok(None),
        run => run?,
    };
    for call in run.calls_in_flight()?.iter().rev() {
        run.report(call, Outcome::Abandoned("its proxy died, and it may be running still".into()))?;
    }
    Ok(Some(run))
}
