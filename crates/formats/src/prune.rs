//! Masks old tool output once a transcript is over its budget.
//!
//! A provider's cache holds a prefix, and any edit forfeits all that follows it. So masking happens
//! in rare, large steps, and each step depends only on the messages up to it.

use std::collections::VecDeque;

use leeway_core::loops::failure_line;
use xxhash_rust::xxh3::xxh3_64;

use crate::conversation::TurnState;
use crate::edit::{self, Edit};
use crate::message::{Message, OWN_TEXT, Output, estimate};
use crate::request::{ReadPosition, RequestReader};
use crate::{Dialect, ReadError};

/// The results of this many turns, counting from the latest, are never masked.
const KEPT_TURNS: u64 = 3;
/// A step must free this share of the budget...
const LEAST_STEP: f64 = 0.4;
/// ...and this share of what the provider must then cache again, unless it frees a whole budget.
const LEAST_RETURN: f64 = 0.67;
/// Under signed thinking, the share of the budget to which one result is capped...
const CAP_SHARE: u64 = 8;
/// ...but never below this many tokens.
const LEAST_CAP: u64 = 500;
/// How much of an error's line is kept.
const ERROR_BYTES: usize = 160;
/// How many different errors are recognised when they come again.
const REMEMBERED_ERRORS: usize = 32;

#[derive(Clone, Debug)]
pub(crate) struct Pruner {
    dialect: &'static Dialect,
    budget: u64,
    /// What the edits so far have saved.
    saved: u64,
    /// Results that the next step may mask, oldest first.
    waiting: VecDeque<Mask>,
    ripe: Ripe,
    errors: VecDeque<u64>,
    has_signed_thinking: bool,
}

/// How many of the waiting results are old enough, and what masking them would save.
#[derive(Clone, Copy, Debug, Default)]
struct Ripe {
    count: usize,
    saves: u64,
}

#[derive(Clone, Debug)]
struct Mask {
    edit: Edit,
    turn: u64,
    /// The transcript's tokens up to the end of its message, before any masking.
    position: u64,
    saves: u64,
}

/// Prunes a list of messages, or a request body, of OpenAI Chat or Anthropic Messages.
///
/// Only the content of tool results changes, so the result may still be over `max_tokens`.
///
/// ```
/// let messages = r#"[{"role": "user", "content": "Hello"}]"#;
/// assert_eq!(leeway_formats::prune(messages, 16_000)?, messages);
/// # Ok::<(), leeway_formats::ReadError>(())
/// ```
pub fn prune(transcript: &str, max_tokens: u64) -> Result<String, ReadError> {
    let document = transcript.as_bytes();
    let mut reader = RequestReader::new(Dialect::DEFAULT, document, ReadPosition::default())?;
    let mut pruner = Pruner::new(Dialect::DEFAULT, max_tokens);
    let mut state = TurnState::default();
    let mut edits = Vec::new();
    while let Some(message) = reader.next_message()? {
        state.advance(&message);
        pruner.read(document, &message, &state, &mut edits);
    }
    reader.finish()?;
    String::from_utf8(edit::apply(document, &edits))
        .map_err(|error| ReadError::Encoding(error.utf8_error().valid_up_to()))
}

impl Pruner {
    pub fn new(dialect: &'static Dialect, budget: u64) -> Self {
        Self {
            dialect,
            budget,
            saved: 0,
            waiting: VecDeque::new(),
            ripe: Ripe::default(),
            errors: VecDeque::new(),
            has_signed_thinking: false,
        }
    }

    /// Takes the next message. `state` already includes it.
    pub fn read(
        &mut self,
        document: &[u8],
        message: &Message<'_>,
        state: &TurnState,
        edits: &mut Vec<Edit>,
    ) {
        if !self.has_signed_thinking && (self.dialect.is_signed)(message) {
            self.has_signed_thinking = true;
            self.waiting.clear();
            self.ripe = Ripe::default();
        }
        for output in message.outputs() {
            let Some(content) = output.content else { continue };
            let replace_result = self.dialect.replace_result;
            let replace = |text: &str| replace_result(document, message, content, text);
            let tokens = message.stated_tokens.filter(|_| message.parts.len() == 1);
            let tokens = tokens.unwrap_or_else(|| output.tokens());
            if !self.has_signed_thinking {
                let stub = self.stub(output);
                // A result hardly longer than its stub is worth more than it would save.
                if let Some(saves) =
                    tokens.checked_sub(estimate(&stub)).filter(|&s| 3 * s >= tokens)
                    && let Some(edit) = replace(&stub)
                {
                    self.waiting.push_back(Mask {
                        edit,
                        turn: state.turns,
                        position: state.tokens,
                        saves,
                    });
                }
            } else if self.is_over_budget(state)
                && let Some(capped) = self.cap(output)
            {
                self.saved += tokens.saturating_sub(estimate(&capped));
                edits.extend(replace(&capped));
            }
        }
        if state.awaits_reply() {
            self.step(state, edits);
        }
    }

    /// How many results may yet be masked.
    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    fn is_over_budget(&self, state: &TurnState) -> bool {
        state.tokens.saturating_sub(self.saved) > self.budget
    }

    fn step(&mut self, state: &TurnState, edits: &mut Vec<Edit>) {
        let is_old = |mask: &&Mask| mask.turn + KEPT_TURNS <= state.turns;
        while let Some(mask) = self.waiting.get(self.ripe.count).filter(is_old) {
            self.ripe.count += 1;
            self.ripe.saves = self.ripe.saves.saturating_add(mask.saves);
        }
        let Ripe { count, saves } = self.ripe;
        let Some(first) = self.waiting.front().filter(|_| count > 0) else { return };
        let rewritten = (state.tokens - first.position).saturating_sub(saves - first.saves);
        let budget = self.budget as f64;
        let worthwhile = (LEAST_RETURN * rewritten as f64).clamp(LEAST_STEP * budget, budget);
        if self.is_over_budget(state) && saves as f64 >= worthwhile {
            edits.extend(self.waiting.drain(..count).map(|mask| mask.edit));
            self.saved = self.saved.saturating_add(saves);
            self.ripe = Ripe::default();
        }
    }

    /// What stands in for a masked result. An error keeps its line, the first time that it occurs.
    fn stub(&mut self, output: &Output<'_>) -> String {
        let flagged = || output.text.lines().next().filter(|_| output.failed);
        let Some(line) = failure_line(&output.text).or_else(flagged) else {
            return format!("{OWN_TEXT} Old output removed.");
        };
        let line = line[..line.floor_char_boundary(ERROR_BYTES)].trim();
        let error = xxh3_64(line.as_bytes());
        if self.errors.contains(&error) {
            return format!("{OWN_TEXT} Same error as before.");
        }
        self.errors.truncate(REMEMBERED_ERRORS - 1);
        self.errors.push_front(error);
        format!("{OWN_TEXT} Old output removed. It said: {line}")
    }

    /// The two ends of a long result. Signed thinking forbids changing it once it has been sent.
    fn cap(&self, output: &Output<'_>) -> Option<String> {
        let text = &output.text;
        let half = usize::try_from((self.budget / CAP_SHARE).max(LEAST_CAP) * 2).ok()?;
        if output.attachments > 0 || text.len() / 3 <= half {
            return None;
        }
        let start = text.floor_char_boundary(half);
        let end = text.ceil_char_boundary(text.len() - half);
        Some(format!(
            "{}\n{OWN_TEXT} {} bytes left out here. Ask for a smaller part to see them.\n{}",
            &text[..start],
            end - start,
            &text[end..]
        ))
    }
}
