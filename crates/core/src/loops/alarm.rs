//! What the detector reports.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How firmly Leeway steps in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// Add a note for the model.
    Nudge,
    /// Refuse the repeating call.
    Block,
    /// End the turn and hand back to a person.
    Stop,
}

/// The sign that raised an alarm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// One call keeps returning the same result.
    IdenticalCall,
    /// A sequence of calls comes round again with the same results.
    Cycle,
    /// A change is made, undone and made again.
    EditRevert,
    /// A write that already succeeded is sent again.
    RepeatedWrite,
    /// A wait has outlasted the detector's patience.
    EndlessWait,
    /// Reworded calls bring back an old result.
    RewordedCall,
    /// Calls differ only in a number or an id, and bring back an old result.
    Counter,
    /// One failure comes back whatever is tried.
    SameFailure,
    /// The same thought recurs while nothing new comes back.
    RepeatedThought,
    /// Finished work is checked again and again.
    Reverification,
    /// A long stretch of calls shows only what was already seen.
    NoProgress,
    /// One reply repeats the same sentences.
    Chanting,
    /// Agents answer each other without saying anything new.
    Echo,
    /// The same call several times in a row, whatever it returns.
    DoomLoop,
    /// The run has used up its turns or tokens.
    Budget,
    /// What the agent does is no longer about what it was asked.
    Drift,
    /// One request is sent again and again, and every reply is empty.
    EmptyReplies,
    /// One task is handed down a chain of subagents, each of which only hands it on.
    Delegation,
}

/// A finding about a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alarm {
    /// The position of the message, or the number of the step, at which it was raised.
    pub message: usize,
    /// The sign that raised it.
    pub kind: Kind,
    /// How firmly to step in.
    pub level: Level,
    /// The evidence, in words. It may quote the run, with anything like a credential masked.
    pub why: String,
    /// What the model is told. It never quotes a tool's output, which is not to be trusted.
    pub advice: String,
    /// The position at which the loop began. The alarms of one loop share it.
    pub began: usize,
    /// The repeating tool, if there is one.
    pub tool: Option<String>,
}

impl Alarm {
    /// An alarm that is about one message and no tool.
    pub fn new(message: usize, kind: Kind, level: Level, why: String, advice: String) -> Self {
        Self { message, kind, level, why, advice, began: message, tool: None }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
