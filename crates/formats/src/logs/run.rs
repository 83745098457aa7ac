//! What every log is read into.

use std::time::Duration;

use leeway_core::loops::Speaker;
use leeway_core::money::Usage;

use super::Bill;

#[derive(Default)]
pub(super) struct LogRun {
    pub id: String,
    pub entries: Vec<LogEntry>,
    /// The tokens of all its turns, from a log that does not count them one by one.
    pub total_tokens: Option<u64>,
    /// The same by model, from a log that says enough to price them.
    pub totals: Vec<Bill>,
    /// Whether its tokens are among the totals of the run that started it.
    pub is_counted_above: bool,
    /// Whether it was read from another run's log, and may have one of its own as well.
    pub is_quoted: bool,
    /// Where its agent was started.
    pub folder: Option<String>,
    /// For a subagent, what it shares with the others of its session.
    pub family: Option<String>,
    /// When its first record was written, by the log's clock.
    pub began: Option<Duration>,
    /// Where the latest turn is among the entries.
    latest_turn: Option<usize>,
}

pub(super) enum LogEntry {
    Input { line: usize, speaker: Speaker, text: String },
    Turn(LogTurn),
}

/// A reply with its results, which stay together however a log interleaves them with other records.
#[derive(Default)]
pub(super) struct LogTurn {
    pub line: usize,
    /// The provider's id for the reply, if the log has it.
    pub id: String,
    pub thoughts: Vec<String>,
    pub calls: Vec<LogCall>,
    pub outcomes: Vec<LogResult>,
    /// The tokens read and written, by the log's own count.
    pub usage: Option<Usage>,
    /// It is empty if the log does not say.
    pub model: String,
    /// When it was made, by the log's clock.
    pub at: Option<Duration>,
}

#[derive(Default)]
pub(super) struct LogCall {
    pub id: String,
    pub tool: String,
    pub arguments: String,
    /// When it began, by the log's clock.
    pub at: Option<Duration>,
}

/// A call's result.
pub(super) struct LogResult {
    pub line: usize,
    pub id: String,
    pub text: String,
    pub failed: bool,
    /// When it came, by the log's clock.
    pub at: Option<Duration>,
    /// How long the call took, if the log says so itself.
    pub took: Option<Duration>,
}

impl LogCall {
    pub fn new(id: String, tool: String, arguments: String) -> Self {
        Self { id, tool, arguments, at: None }
    }
}

impl LogResult {
    pub fn new(line: usize, id: String, text: String, failed: bool) -> Self {
        Self { line, id, text, failed, at: None, took: None }
    }

    pub fn at(self, at: Option<Duration>) -> Self {
        Self { at, ..self }
    }
}

impl LogEntry {
    /// Whether it is what a person, as far as the log tells, typed.
    pub fn is_prompt(&self) -> bool {
        matches!(self, Self::Input { speaker: Speaker::Person | Speaker::Unknown, .. })
    }
}

impl LogTurn {
    pub fn think(&mut self, thought: String) {
        if !thought.is_empty() {
            self.thoughts.push(thought);
        }
    }

    /// Gives the time of its record to the calls and results that have none of their own.
    pub fn at(mut self, at: Option<Duration>) -> Self {
        self.at = self.at.or(at);
        self.calls.iter_mut().for_each(|call| call.at = call.at.or(at));
        self.outcomes.iter_mut().for_each(|outcome| outcome.at = outcome.at.or(at));
        self
    }

    /// Adds a shell command that the runtime read from the reply's text.
    pub fn run_command(&mut self, command: &str) {
        let arguments = serde_json::json!({ "command": command.trim() }).to_string();
        self.calls.push(LogCall::new(String::new(), "bash".into(), arguments));
    }

    /// The next call with no result, in a log that answers calls in order.
    pub fn awaited(&self) -> Option<&LogCall> {
        self.calls.get(self.outcomes.len())
    }
}

impl LogRun {
    pub fn new(id: String) -> Self {
        Self { id, ..Self::default() }
    }

    pub fn push(&mut self, entry: LogEntry) {
        if matches!(entry, LogEntry::Turn(_)) {
            self.latest_turn = Some(self.entries.len());
        }
        self.entries.push(entry);
    }

    pub fn hear(&mut self, line: usize, speaker: Speaker, text: String) {
        self.push(LogEntry::Input { line, speaker, text });
    }

    pub fn latest_turn(&mut self) -> Option<&mut LogTurn> {
        match self.entries.get_mut(self.latest_turn?)? {
            LogEntry::Turn(turn) => Some(turn),
            LogEntry::Input { .. } => None,
        }
    }

    /// Adds a reply. One with the id of the latest turn is a further piece of that turn.
    pub fn reply(&mut self, piece: LogTurn) {
        match self.latest_turn().filter(|turn| !turn.id.is_empty() && turn.id == piece.id) {
            Some(turn) => {
                turn.thoughts.extend(piece.thoughts);
                turn.calls.extend(piece.calls);
                // Each piece repeats the count so far.
                turn.usage = turn.usage.into_iter().chain(piece.usage).max_by_key(Usage::total);
            }
            None => self.push(LogEntry::Turn(piece)),
        }
    }

    pub fn answer(&mut self, outcome: LogResult) {
        if let Some(turn) = self.latest_turn() {
            turn.outcomes.push(outcome);
        }
    }

    /// Takes out the entries from `first` on, as a run of their own: they were still paid for.
    pub fn rewind(&mut self, first: usize) -> Self {
        self.latest_turn.take_if(|turn| *turn >= first);
        Self {
            entries: self.entries.split_off(first),
            folder: self.folder.clone(),
            ..Self::new(format!("{}/rewound", self.id))
        }
    }
}
