//! Tells a wait from a loop, by the time that passes.

use super::fingerprints::{CallFingerprint, ResultFingerprint};
use super::tuning::{PACED_SECS, SLOW_SECS, VERY_SLOW_SECS};
use crate::cues::Cue;

/// Turns that are this many times the pace of a model apart are a schedule, whatever they say.
const SCHEDULED: f32 = 6.0;

/// The evidence that a step waits, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum WaitEvidence {
    #[default]
    No,
    /// Words say so, but no time is known to pass. `patience` counts its polls.
    Said,
    /// It takes its time, as other work may. `patience_secs` measures it.
    Slow,
    /// It lets time pass and does nothing else, so a failing check beside it is a poll too.
    Paused,
}

/// What is known of a step's time, in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Timing {
    /// How long the call took, by the host's clock or by its result.
    pub took: f32,
    /// How long it is since the turn before it ended, by the host's clock.
    pub gap: f32,
}

impl WaitEvidence {
    /// `names_anew` is whether the result has a new id, as a poll's seldom has.
    pub fn of(
        call: &CallFingerprint,
        result: &ResultFingerprint,
        names_anew: bool,
        timing: Timing,
    ) -> Self {
        let tone = result.tone;
        let is_named = call.purpose.is_named_wait;
        let has_failed = tone.failed && !tone.has_timed_out();
        let says_so =
            (tone.is_pending() && !tone.flagged) || (is_named && !has_failed && !names_anew);
        // A script may have a short `sleep` in it, and a refused edit may have any.
        let pauses = match call.payload {
            true => call.purpose.pause >= SLOW_SECS && !has_failed,
            false => call.purpose.pause > 0.0 && !(is_named && has_failed),
        };
        let is_quiet = !has_failed && (result.is_silent() || tone.empty || tone.says(Cue::Silence));
        let has_run_out = result.took == 0.0 && (is_quiet || says_so || tone.has_timed_out());
        let took = timing.took.max(if has_run_out { call.purpose.allowance } else { 0.0 });
        let is_slow = took >= if result.is_brief() { SLOW_SECS } else { VERY_SLOW_SECS };
        let is_verdict = has_failed || tone.says(Cue::Passed);
        if pauses
            || (is_slow && (tone.is_pending() || is_named || is_quiet))
            || (says_so && timing.gap >= PACED_SECS)
        {
            Self::Paused
        } else if (is_slow && !is_verdict) || (timing.is_scheduled() && !has_failed) {
            Self::Slow
        } else if says_so {
            Self::Said
        } else {
            Self::No
        }
    }
}

impl Timing {
    /// Whether something other than the model has let time pass since the last turn.
    pub fn is_scheduled(self) -> bool {
        self.gap - self.took >= SCHEDULED * PACED_SECS
    }
}
