//! Finds the coding agents that have waited at a prompt, hung or died.
//!
//! No hook runs while an agent is silent, so somebody else must look.

use std::collections::HashMap;
use std::time::Duration;

use leeway_core::activity::{Activity, Phase};
use leeway_core::ledger::{RunId, Timestamp};
use leeway_core::loops::{Alarm, Kind, Level};
use leeway_store::{Listing, RunInfo};

use super::Supervisor;
use crate::config::SilenceConfig;
use crate::{Error, host};

/// How many of the newest runs are looked at, beside all that have a call in flight or a review.
const NEWEST: u32 = 500;
/// A session that has been silent for longer is nobody's news.
const FORGOTTEN_AFTER: Duration = Duration::from_hours(24);

impl Supervisor {
    /// Raises an alarm in each session that has fallen silent, once for each silence, and gives those.
    #[doc(hidden)]
    pub fn report_silences(&self) -> Result<Vec<(RunId, Alarm)>, Error> {
        let mut runs = self.runs(&Listing { limit: NEWEST, ..Listing::default() })?;
        runs.extend(self.pending_runs()?);
        runs.sort_by(|a, b| a.id.cmp(&b.id));
        runs.dedup_by(|a, b| a.id == b.id);
        // A session is not silent while one of its subagents is at work.
        let mut heard_at = HashMap::<_, Timestamp>::new();
        for run in &runs {
            let latest = heard_at.entry(run.summary.labels.get("session")).or_default();
            *latest = run.summary.updated_at.max(*latest);
        }
        let mut raised = Vec::new();
        for run in &runs {
            let heard_at = heard_at[&run.summary.labels.get("session")];
            let Some(why) = silence_of(run, heard_at, &self.0.config.silence) else { continue };
            match self.raise_silence(run, why) {
                Ok(alarm) => raised.extend(alarm.map(|alarm| (run.id.clone(), alarm))),
                // A hook has just come.
                Err(Error::RunBusy { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(raised)
    }

    fn raise_silence(&self, seen: &RunInfo, why: String) -> Result<Option<Alarm>, Error> {
        let run = self.run(seen.id.as_str()).visit(true).open()?;
        let advice = "Look at the session.".into();
        let alarm =
            Alarm::new(seen.summary.calls as usize, Kind::Silence, Level::Nudge, why, advice);
        // Another watcher may have been first.
        let is_news = self.run_info(&seen.id)?.length == seen.length;
        if is_news {
            run.raise(alarm.clone())?;
            run.note_activity(Phase::Silent, None)?;
        }
        run.detach()?;
        Ok(is_news.then_some(alarm))
    }
}

fn silence_of(
    run: &RunInfo,
    session_heard_at: Timestamp,
    config: &SilenceConfig,
) -> Option<String> {
    let summary = &run.summary;
    let Activity { phase, process } = summary.activity.as_ref().filter(|_| !summary.closed)?;
    let since = |at: Timestamp| Duration::from_millis(host::now().0.saturating_sub(at.0));
    let own = since(summary.updated_at);
    if !matches!(phase, Phase::Working | Phase::Asking) || own > FORGOTTEN_AFTER {
        return None;
    }
    let long = match own.as_secs() {
        seconds @ ..120 => format!("{seconds} seconds"),
        seconds => format!("{} minutes", seconds / 60),
    };
    if process.as_ref().is_some_and(host::has_died_here) {
        Some("The agent's process has died in the middle of its turn.".into())
    } else if *phase == Phase::Asking {
        (own >= config.prompt_secs.0).then(|| {
            format!("The agent asked for permission {long} ago, and no call has ended since.")
        })
    } else if since(session_heard_at) < config.call_secs.0 {
        None
    } else if summary.in_flight > 0 {
        Some(format!("The agent has been in one call for {long}, and may have hung."))
    } else {
        Some(format!("The agent has shown no sign of life for {long}, in the middle of its turn."))
    }
}
