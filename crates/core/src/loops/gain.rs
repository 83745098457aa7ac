//! Judges what a step gained, against the turns before it.
//!
//! Where the evidence is lacking, a step is taken to have gained something.

use super::Access;
use super::fingerprints::{CallFingerprint, Purpose, ResultFingerprint, Rise};
use super::tuning::SLOW_SECS;
use super::window::{StepFingerprint, Turn, TurnAnswer, Window};
use crate::cues::Cue;

/// How many turns back a word still counts as said.
const RECENT_TALK: usize = 8;

/// What a step or a turn gained, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gain {
    /// An old call brought back an old result.
    Repeat,
    /// A new call brought back nothing new, and changed nothing as far as can be told.
    #[default]
    Idle,
    /// A new call got a short, old answer, which may be a receipt in words that are not known.
    Presumed,
    /// Something new came back.
    News,
    /// A new call was carried out. Its result says nothing, but the world may have changed.
    Work,
}

/// A step that has just ended, and the turns before it.
pub(super) struct StepJudge<'a> {
    window: &'a Window,
    call: &'a CallFingerprint,
    result: &'a ResultFingerprint,
    declared: Option<Access>,
    /// The latest step with the very same call.
    previous: Option<&'a StepFingerprint>,
}

impl Gain {
    pub fn is_progress(self) -> bool {
        self >= Self::Presumed
    }

    pub fn may_be_work(self) -> bool {
        matches!(self, Self::Presumed | Self::Work)
    }

    /// Judges a turn with no call. `is_long` is whether it has more text than a remark has.
    pub fn of_talk(window: &Window, turn: &Turn, is_long: bool) -> Self {
        let earlier = window.turns().take(RECENT_TALK).flat_map(Turn::talk);
        let may_be_work = match turn.answer {
            Some(TurnAnswer::Agent(_) | TurnAnswer::Stock) => true,
            Some(TurnAnswer::Again | TurnAnswer::Labelled) => is_long,
            None => false,
        };
        let is_news = may_be_work && turn.talk().any(|talk| talk.says_more_than(earlier.clone()));
        if is_news { Self::News } else { Self::Idle }
    }
}

impl<'a> StepJudge<'a> {
    /// Also brings the step's fingerprints into line with what the run has shown to be noise.
    pub fn of(
        window: &'a Window,
        call: &'a mut CallFingerprint,
        result: &'a mut ResultFingerprint,
        declared: Option<Access>,
    ) -> Self {
        let same_tool = window.steps().filter(|step| step.call.tool == call.tool);
        result.learn_wrapper(same_tool.map(|step| &step.result));
        let is_recaptioned = |step: &&StepFingerprint| {
            step.call.uncaptioned == call.uncaptioned && step.result.exact == result.exact
        };
        // Beside no command, a description may be the very thing that is being filed.
        let may_be_filed = !call.has_command() && result.is_brief() && !result.tone.failed;
        if call.has_caption()
            && !may_be_filed
            && !may_write(call, result, declared)
            && let Some(step) = window.steps().find(is_recaptioned)
        {
            call.exact = step.call.exact;
            call.is_recaptioned = true;
        }
        let previous = window.steps().find(|step| step.call.exact == call.exact);
        if let Some(previous) = previous {
            result.movement.follow(&previous.result.movement);
        }
        Self { window, call, result, declared, previous }
    }

    /// Whether the step made or sent something. Short of a declaration, that takes two signs.
    pub fn writes(&self) -> bool {
        let Self { call, result, .. } = self;
        if let Some(access) = self.declared {
            return access == Access::Writes && !result.tone.failed;
        }
        let Purpose { verbs, has_message, pause, .. } = call.purpose;
        let may_be_receipt = !result.tone.failed
            && !result.tone.empty
            && (result.is_brief() || result.is_a_record());
        let may_poll = pause > 0.0 || (result.tone.is_pending() && !has_message);
        if !may_be_receipt || may_poll || verbs.has_any(&[Cue::Looks, Cue::Searches]) {
            return false;
        }
        let makes = verbs.has(Cue::Makes);
        let confirms = result.tone.is_a_receipt();
        let is_serial = result.movement.rise() == Some(Rise::Serial);
        (makes && (confirms || result.tone.acknowledges))
            || ((makes || confirms) && (self.names_anew() || has_message))
            || (is_serial && has_message)
    }

    /// Whether its result names something anew, as each of a write's receipts does.
    pub fn names_anew(&self) -> bool {
        let is_new = |previous: &StepFingerprint| previous.result.ids != self.result.ids;
        (self.result.has_id() && self.previous.is_some_and(is_new))
            || matches!(self.result.movement.rise(), Some(Rise::Serial | Rise::ByOne))
    }

    /// The seconds that its result says it took. A time that keeps rising is its job's age.
    pub fn took(&self) -> f32 {
        let before = self.previous.map_or(0.0, |previous| previous.result.took);
        if self.result.took >= before + SLOW_SECS {
            self.result.took - before
        } else {
            self.result.took
        }
    }

    pub fn gain(&self) -> Gain {
        match self.previous {
            Some(previous) => self.gain_of_old_call(&previous.result),
            None => self.gain_of_new_call(),
        }
    }

    fn gain_of_old_call(&self, previous: &ResultFingerprint) -> Gain {
        let Self { window, call, result, .. } = self;
        let is_same_call = |step: &&StepFingerprint| step.call.exact == call.exact;
        if window.steps().filter(is_same_call).any(|step| step.result.exact == result.exact) {
            return Gain::Repeat;
        }
        // A file that grows by the same edit has numbers that rise steadily, and so have the
        // receipts of one write. There, only a falling number is progress.
        let rewrites = call.payload && (result.echoes_payload() || result.tone.acknowledges);
        let is_next_receipt = match result.movement.rise() {
            Some(Rise::Serial) => true,
            Some(Rise::ByOne) => call.purpose.has_message || self.writes(),
            Some(Rise::ByMore) => self.writes(),
            None => false,
        };
        let moved = match rewrites {
            true => result.movement.is_falling(),
            false => result.movement.is_steady() && !is_next_receipt,
        };
        let shrank = !rewrites && result.lines < previous.lines;
        let mut since =
            window.turns().take_while(|turn| !turn.steps.iter().any(|it| is_same_call(&it)));
        let after_work = result.changed_lines > 0 && since.any(|turn| turn.gain.may_be_work());
        if result.new_lines > 0 || moved || shrank || after_work {
            Gain::News
        } else {
            Gain::Repeat
        }
    }

    fn gain_of_new_call(&self) -> Gain {
        let Self { window, call, result, declared, .. } = *self;
        let is_old = result.new_lines + result.changed_lines == 0
            || window.steps().any(|step| step.result.exact == result.exact);
        let is_confirmed = declared == Some(Access::Writes)
            || result.tone.acknowledges
            || result.is_silent()
            || result.tone.says(Cue::Silence)
            || (call.payload && result.echoes_payload());
        let restates =
            is_confirmed && window.steps().next().is_some_and(|last| call.restates(&last.call));
        let only_waits = !call.payload && (call.purpose.pause > 0.0 || call.purpose.is_named_wait);
        if result.parrots || restates || (result.doubles_payload() && call.writing.is_all_old()) {
            Gain::Idle
        } else if result.tone.failed
            || only_waits
            || call.is_numbered_copy()
            || self.is_recaptioned()
        {
            if is_old { Gain::Idle } else { Gain::News }
        } else if is_confirmed && declared != Some(Access::Reads) {
            Gain::Work
        } else if !is_old {
            Gain::News
        } else if self.may_be_batch() {
            if call.payload { Gain::Work } else { Gain::Presumed }
        } else {
            Gain::Idle
        }
    }

    /// Whether an old result may be the receipt of one more item, in words that are not known.
    fn may_be_batch(&self) -> bool {
        let Self { call, result, .. } = self;
        // Until a command has printed something, the wrapper around a silent one is not known.
        let is_bare_exit = result.tone.exited_cleanly()
            && self
                .window
                .steps()
                .all(|step| step.call.tool != call.tool || step.result.lines >= result.lines);
        let respells = |step: &StepFingerprint| call.respells(&step.call);
        (result.is_brief() || result.is_a_record())
            && !result.finds_nothing
            && result.attachments == 0
            && !call.purpose.verbs.has(Cue::Searches)
            && (result.has_id() || is_bare_exit || !self.same_results().any(respells))
    }

    /// Whether only some plain words have changed since a call with the same result.
    fn is_recaptioned(&self) -> bool {
        !may_write(self.call, self.result, self.declared)
            && self.same_results().any(|step| self.call.differs_in_prose(&step.call))
    }

    fn same_results(&self) -> impl Iterator<Item = &StepFingerprint> {
        self.window.steps().filter(|step| step.result.exact == self.result.exact)
    }
}

/// Whether there is any sign of a write, whose every word may matter.
fn may_write(call: &CallFingerprint, result: &ResultFingerprint, declared: Option<Access>) -> bool {
    let is_receipt = result.tone.is_a_receipt() || result.has_id();
    let by_signs = call.purpose.verbs.has(Cue::Makes)
        || (is_receipt && !call.purpose.verbs.has(Cue::Searches));
    declared.map_or(by_signs, |access| access == Access::Writes) && !result.tone.failed
}
