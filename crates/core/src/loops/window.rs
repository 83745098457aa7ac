//! The recent turns of a run, each marked with what it gained.

use std::collections::VecDeque;
use std::sync::Arc;

use super::fingerprints::{CallFingerprint, Reaction, ResultFingerprint, ThoughtFingerprint};
use super::gain::Gain;
use super::settings::Thresholds;
use super::waiting::WaitEvidence;

/// How many turns are kept: four laps of the longest cycle, 16 turns.
pub(super) const WINDOW: usize = 64;

/// A call and its result.
#[derive(Clone, Debug)]
pub(super) struct StepFingerprint {
    pub call: CallFingerprint,
    pub result: ResultFingerprint,
    pub gain: Gain,
    /// Whether there is strong evidence that it made or sent something.
    pub writes: bool,
    pub wait: WaitEvidence,
    /// How many times its turn made it.
    pub copies: usize,
    pub thresholds: Thresholds,
}

/// One reply of the model, with the results of its calls.
#[derive(Clone, Default)]
pub(super) struct Turn {
    pub position: usize,
    pub thought: ThoughtFingerprint,
    pub checks_again: bool,
    /// What its thought makes of the turn before it.
    pub reaction: Reaction,
    /// What was said in answer, if it was no person who did.
    pub answer: Option<TurnAnswer>,
    pub steps: Vec<StepFingerprint>,
    /// The most that any of its steps gained, so that parallel calls count once.
    pub gain: Gain,
    /// Its calls, in any order, or 0 if it has none.
    pub calls: u64,
    /// Whether it has neither text nor a call.
    pub is_empty: bool,
}

#[derive(Clone)]
pub(super) enum TurnAnswer {
    /// Another agent said this.
    Agent(ThoughtFingerprint),
    /// A runtime sent the agent back to its task, and said so.
    Again,
    /// A runtime said what it had said before.
    Labelled,
    /// Somebody said what they had said before, and may be sampling one prompt.
    Stock,
}

#[derive(Clone, Default)]
pub(super) struct Window {
    turns: VecDeque<Arc<Turn>>,
}

impl StepFingerprint {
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
    /// The best evidence that any of its steps waits.
    pub fn wait(&self) -> WaitEvidence {
        self.steps.iter().map(|step| step.wait).max().unwrap_or_default()
    }

    pub fn waits(&self) -> bool {
        self.wait() != WaitEvidence::No
    }

    pub fn talk(&self) -> impl Iterator<Item = &ThoughtFingerprint> + Clone {
        let answer = match &self.answer {
            Some(TurnAnswer::Agent(answer)) => Some(answer),
            _ => None,
        };
        [&self.thought].into_iter().chain(answer)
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

    /// Notes that the newest turn gained something after all, which came after its results.
    pub fn add_late_news(&mut self) {
        if let Some(turn) = self.turns.back_mut().map(Arc::make_mut) {
            turn.gain = turn.gain.max(Gain::News);
            for step in &mut turn.steps {
                step.gain = step.gain.max(Gain::News);
            }
        }
    }

    /// The turns, newest first.
    pub fn turns(&self) -> impl Iterator<Item = &Turn> + Clone {
        self.turns.iter().rev().map(Arc::as_ref)
    }

    /// The steps, newest turn first.
    pub fn steps(&self) -> impl Iterator<Item = &StepFingerprint> + Clone {
        self.turns().flat_map(|turn| &turn.steps)
    }
}
