//! What the detector reports.

use std::fmt;

use arrayvec::ArrayString;
use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::judge::{Departure, Quote};

/// How firmly Leeway steps in.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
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
///
/// Read by itself, a name that this release does not know is an error. Read as part
/// of an [`Alarm`], it is [kept](Self::Unknown).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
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
    /// An agent has waited at a prompt, hung or died, and nobody may have noticed.
    Silence,
    /// A call ran on a Yes at the agent's prompt, though its review had been turned down or its run halted.
    Overruled,
    /// A sign of a newer Leeway. It is displayed and serialised as the name that it was stored with.
    #[serde(skip)]
    #[non_exhaustive]
    Unknown(Name),
}

/// The kinds that `[loops.signs]` can switch off.
pub(super) const SIGNS: &[&str] = &[
    "identical_call",
    "repeated_write",
    "cycle",
    "edit_revert",
    "same_failure",
    "reworded_call",
    "counter",
    "repeated_thought",
    "reverification",
    "no_progress",
    "endless_wait",
    "echo",
    "empty_replies",
    "delegation",
    "chanting",
];

/// The name of an unknown kind, held in place so that a [`Kind`] can be copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(ArrayString<64>);

impl Kind {
    pub(super) fn name(&self) -> &str {
        match self {
            Self::IdenticalCall => "identical_call",
            Self::Cycle => "cycle",
            Self::EditRevert => "edit_revert",
            Self::RepeatedWrite => "repeated_write",
            Self::EndlessWait => "endless_wait",
            Self::RewordedCall => "reworded_call",
            Self::Counter => "counter",
            Self::SameFailure => "same_failure",
            Self::RepeatedThought => "repeated_thought",
            Self::Reverification => "reverification",
            Self::NoProgress => "no_progress",
            Self::Chanting => "chanting",
            Self::Echo => "echo",
            Self::DoomLoop => "doom_loop",
            Self::Budget => "budget",
            Self::Drift => "drift",
            Self::EmptyReplies => "empty_replies",
            Self::Delegation => "delegation",
            Self::Silence => "silence",
            Self::Overruled => "overruled",
            Self::Unknown(Name(name)) => name,
        }
    }

    /// Names are printed as they are, so one with a control character is not kept.
    fn known_or_not<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::deserialize(name.as_str().into_deserializer()).or_else(|unknown: D::Error| {
            let kept = ArrayString::from(&name).ok().filter(|it| !it.contains(char::is_control));
            kept.map(|name| Self::Unknown(Name(name))).ok_or(unknown)
        })
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// A finding about a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Alarm {
    /// The position of the message, or the number of the step, at which it was raised.
    pub message: usize,
    /// The sign that raised it.
    #[serde(deserialize_with = "Kind::known_or_not")]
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
    /// Whether the run has had this loop's alarm at this level before. It is then acted on again,
    /// and is not recorded or reported again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ongoing: bool,
    /// Whether it was only recorded, so that the model was not told and nothing was refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub observed: bool,
    /// How many calls have ended since the loop began, where positions are turns of several calls or none.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<usize>,
    /// What the judge has found, if this is the judge's alarm.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub departure: Option<Departure>,
    /// What the judge has quoted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Quote>,
}

impl Alarm {
    /// An alarm that is about one message and no tool.
    pub fn new(message: usize, kind: Kind, level: Level, why: String, advice: String) -> Self {
        Self {
            message,
            kind,
            level,
            why,
            advice,
            began: message,
            tool: None,
            ongoing: false,
            observed: false,
            calls: None,
            departure: None,
            evidence: Vec::new(),
        }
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
