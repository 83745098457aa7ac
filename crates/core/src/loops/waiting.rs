//! Tells a wait from a loop, by the time that passes.

use super::prints::{CallPrint, ResultPrint};
use super::tuning::{PACED_SECS, SLOW_SECS, VERY_SLOW_SECS};
use crate::cues::Cue;

/// Turns that are this many times the pace of a model apart are a schedule, whatever they say.
const SCHEDULED: f32 = 6.0;

/// The evidence that a step waits, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wait {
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

impl Wait {
    pub fn of(call: &CallPrint, result: &ResultPrint, timing: Timing) -> Self {
        let tone = result.tone;
        let says_so = tone.is_pending() || (call.name.has(Cue::Waits) && !tone.failed);
        // A refused edit may have a `sleep` in its text.
        let pauses = call.pause > 0.0 && !(call.payload && tone.failed);
        let is_slow = timing.took >= if result.is_brief() { SLOW_SECS } else { VERY_SLOW_SECS };
        let is_verdict = tone.failed || tone.says(Cue::Passed);
        if (pauses && !(call.name.has(Cue::Waits) && tone.failed))
            || (is_slow && (says_so || call.name.has(Cue::Waits)))
            || (is_slow && result.is_silent() && !tone.failed)
            || (says_so && timing.gap >= PACED_SECS)
        {
            Self::Paused
        } else if (is_slow && !is_verdict) || (timing.is_scheduled() && !tone.failed) {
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
