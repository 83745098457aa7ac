//! The recent turns of a run, each marked with what it gained.

use std::collections::VecDeque;
use std::sync::Arc;

use super::prints::{CallPrint, Reaction, ResultPrint, ThoughtPrint};
use super::settings::Thresholds;

/// How many turns are kept: four laps of the longest cycle, 16 turns.
pub(super) const WINDOW: usize = 64;
/// How many turns back a word still counts as said.
const RECENT_TALK: usize = 8;
/// The most lines that a tool wraps around a command's output.
const WRAPPER_LINES: usize = 8;

/// What a step or a turn gained, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gain {
    /// An old call brought back an old result.
    Repeat,
    /// A new call brought back nothing new, and changed nothing as far as can be told.
    #[default]
    Idle,
    /// Something new came back.
    News,
    /// A new call was carried out. Its result says nothing, but the world may have changed.
    Work,
}

/// A call and its result.
#[derive(Clone, Debug)]
pub(super) struct StepPrint {
    pub call: CallPrint,
    pub result: ResultPrint,
    pub gain: Gain,
    pub thresholds: Thresholds,
}

/// One reply of the model, with the results of its calls.
#[derive(Clone, Debug, Default)]
pub(super) struct Turn {
    pub position: usize,
    pub thought: ThoughtPrint,
    pub checks_again: bool,
    /// What its thought makes of the turn before it.
    pub reaction: Reaction,
    /// What another agent said in answer.
    pub answer: Option<ThoughtPrint>,
    pub steps: Vec<StepPrint>,
    /// The most that any of its steps gained, so that parallel calls count once.
    pub gain: Gain,
    /// Its calls, in any order, or 0 if it has none.
    pub calls: u64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Window {
    turns: VecDeque<Arc<Turn>>,
}

impl Gain {
    pub fn is_progress(self) -> bool {
        self >= Self::News
    }
}

impl StepPrint {
    /// Whether two calls met one failure, which may quote each call back.
    pub fn fails_like(&self, other: &Self) -> bool {
        self.result.failure() == other.result.failure()
            || (self.call.exact != other.call.exact
                && self.result.complains_like(&other.result, &self.call)
                && other.result.complains_like(&self.result, &other.call))
    }

    /// Whether a number in its result has fallen since the same call was last made.
    pub fn counts_down(&self) -> bool {
        self.gain == Gain::News && self.result.movement.has_fallen()
    }
}

impl Turn {
    pub fn waits(&self) -> bool {
        self.steps.iter().any(|step| step.call.waits || step.result.tone.pending)
    }

    fn talk(&self) -> impl Iterator<Item = &ThoughtPrint> + Clone {
        [&self.thought].into_iter().chain(&self.answer)
    }

    pub fn failed(&self) -> bool {
        self.steps.iter().any(|step| step.result.tone.failed)
    }
}

impl Window {
    pub fn push(&mut self, turn: Turn) {
        if self.turns.len() == WINDOW {
            self.turns.pop_front();
        }
        self.turns.push_back(Arc::new(turn));
    }

    /// The turns, newest first.
    pub fn turns(&self) -> impl Iterator<Item = &Turn> + Clone {
        self.turns.iter().rev().map(Arc::as_ref)
    }

    /// The steps, newest turn first.
    pub fn steps(&self) -> impl Iterator<Item = &StepPrint> {
        self.turns().flat_map(|turn| &turn.steps)
    }

    /// Judges what a step gained, against the turns before it.
    pub fn gain(&self, call: &CallPrint, result: &mut ResultPrint) -> Gain {
        result.tone.acknowledges |= self.is_only_an_exit_code(call, result);
        let mut same_call = self.steps().filter(|step| step.call.exact == call.exact).peekable();
        let Some(previous) = same_call.peek().map(|step| &step.result) else {
            return self.gain_of_new_call(call, result);
        };
        result.movement.follow(&previous.movement);
        if same_call.any(|step| step.result.exact == result.exact) {
            return Gain::Repeat;
        }
        // A file that grows by the same edit, like a failure that counts its tries, has numbers
        // that rise steadily. There, only a falling number is progress.
        let rewrites = call.payload && (result.echoes_payload() || result.tone.acknowledges);
        let moved =
            if rewrites { result.movement.is_falling() } else { result.movement.is_steady() };
        let shrank = !rewrites && result.lines < previous.lines;
        let after_work = result.changed_lines > 0
            && self
                .turns()
                .take_while(|turn| turn.steps.iter().all(|step| step.call.exact != call.exact))
                .any(|turn| turn.gain == Gain::Work);
        if result.new_lines > 0 || moved || shrank || after_work {
            Gain::News
        } else {
            Gain::Repeat
        }
    }

    /// Judges a turn with no call: only another agent can bring it news.
    pub fn gain_of_talk(&self, turn: &Turn) -> Gain {
        let earlier = self.turns().take(RECENT_TALK).flat_map(Turn::talk);
        let is_news =
            turn.answer.is_some() && turn.talk().any(|t| t.says_more_than(earlier.clone()));
        if is_news { Gain::News } else { Gain::Idle }
    }

    /// Tools wrap a command's output in lines of their own, so a command is taken to have printed
    /// nothing if no recent one had a shorter result.
    fn is_only_an_exit_code(&self, call: &CallPrint, result: &ResultPrint) -> bool {
        let is_shorter = |step: &StepPrint| {
            step.call.tool == call.tool
                && step.result.tone.exited_cleanly
                && step.result.lines < result.lines
        };
        result.tone.exited_cleanly && result.lines <= WRAPPER_LINES && !self.steps().any(is_shorter)
    }

    fn gain_of_new_call(&self, call: &CallPrint, result: &ResultPrint) -> Gain {
        let is_old = result.new_lines + result.changed_lines == 0
            || self.steps().any(|step| step.result.exact == result.exact);
        let confirms = result.echoes_payload() || (result.lines == 1 && result.may_acknowledge());
        let carried_out = result.tone.acknowledges || (call.payload && confirms);
        let restates =
            carried_out && self.steps().next().is_some_and(|last| call.restates(&last.call));
        if result.parrots || restates || (result.doubles_payload() && call.is_all_old()) {
            Gain::Idle
        } else if carried_out && !result.tone.failed && !call.is_numbered_copy() && !call.waits {
            Gain::Work
        } else if is_old {
            Gain::Idle
        } else {
            Gain::News
        }
    }
}
