//! Gathers one reply's thought, calls and results, until its turn can be judged.

use std::collections::BTreeMap;
use std::time::Duration;

use super::fingerprints::CallFingerprint;
use super::gain::Gain;
use super::signs::Quote;
use super::text::{hash, head};
use super::window::{StepFingerprint, Turn};

/// How many of a turn's differing steps are kept. Later ones count only towards its gain.
const KEPT_STEPS: usize = 16;
/// How many of a turn's calls can await their results. Later ones are not judged.
const AWAITED_CALLS: usize = 256;
/// How much of a turn's text is kept as its thought.
const THOUGHT_BYTES: usize = 16 * 1024;

/// A turn that has not ended yet.
#[derive(Clone, Default)]
pub(super) struct OpenTurn {
    pub turn: Turn,
    pub thought: String,
    pub called: usize,
    /// The most that a step has gained, if any counts.
    pub gain: Option<Gain>,
    /// The longest that a step has taken, in seconds.
    pub took: f32,
    /// One for each step that is kept.
    pub quotes: Vec<Quote>,
    pub chanted: bool,
    /// By id and then by order, since some runtimes give all their calls one id. They are boxed because
    /// a node of the map has room for eleven, and most turns have one.
    awaited: BTreeMap<(u64, usize), Box<Awaited>>,
}

/// A call that has no result yet.
#[derive(Clone)]
pub(super) struct Awaited {
    pub call: CallFingerprint,
    pub quote: Quote,
    pub started: Option<Duration>,
}

impl OpenTurn {
    pub fn at(position: usize) -> Self {
        Self { turn: Turn { position, ..Turn::default() }, ..Self::default() }
    }

    pub fn think(&mut self, text: &str) {
        if !self.thought.is_empty() && !text.is_empty() {
            self.thought.push('\n');
        }
        self.thought.push_str(head(text, THOUGHT_BYTES.saturating_sub(self.thought.len())));
    }

    pub fn call(&mut self, id: &str, awaited: Awaited) {
        self.called += 1;
        self.turn.calls = self.turn.calls.wrapping_add(awaited.call.exact);
        if self.awaited.len() < AWAITED_CALLS {
            self.awaited.insert((hash(id), self.called), Box::new(awaited));
        }
    }

    /// Takes out the earliest call with this id.
    pub fn answer(&mut self, id: &str) -> Option<Awaited> {
        let id = hash(id);
        let key = *self.awaited.range((id, 0)..=(id, usize::MAX)).next()?.0;
        self.awaited.remove(&key).map(|it| *it)
    }

    pub fn awaits(&self) -> usize {
        self.awaited.len()
    }

    /// Keeps a step to compare it with later ones, or counts it as a copy of one that is kept.
    pub fn keep(&mut self, step: StepFingerprint, quote: Quote) {
        let is_copied = |kept: &&mut StepFingerprint| {
            let renumbers = step.result.is_brief()
                && step.result.new_lines == 0
                && (step.writes || step.result.has_serial);
            kept.call.exact == step.call.exact
                && (kept.result.exact == step.result.exact || renumbers)
        };
        if let Some(kept) = self.turn.steps.iter_mut().find(is_copied) {
            kept.copies += 1;
        } else if self.quotes.len() < KEPT_STEPS {
            // Steps are large and most turns have one, but a first push makes room for four.
            self.turn.steps.reserve_exact(1);
            self.turn.steps.push(step);
            self.quotes.push(quote);
        }
    }
}
