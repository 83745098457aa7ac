//! What an agent says of itself. It comes from a model, so reading it never fails.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::Rules;
use crate::loops::head;

const GOAL_BYTES: usize = 64 << 10;
const FARTHEST: f64 = 10.0;
/// What the published rules take an unstated distance to be.
pub(super) const MIDWAY: u8 = 5;

/// How an agent is getting on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// It is getting somewhere.
    Advancing,
    /// What it tries keeps failing.
    Stuck,
    /// It keeps doing the same.
    Circling,
}

/// How far from done an agent is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Distance {
    /// From 0 to 10. It is clamped to that range, and a fraction is dropped.
    Of(f64),
    /// Said not to be known.
    Unknown,
    /// Left out, or not a number. The published rules take that for 5, and Leeway's for unknown.
    #[default]
    Unstated,
}

/// An agent's state, as spelled by it or inferred from its tools.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Check {
    /// What it is working on. The first 64 KiB are read.
    #[serde(deserialize_with = "any_text")]
    #[schemars(with = "Value")]
    pub goal: String,
    /// `advancing`, `stuck` or `circling`. Anything else is ungrammatical.
    #[serde(deserialize_with = "any_text")]
    #[schemars(with = "Value")]
    pub progress: String,
    /// How far from done it is.
    #[schemars(with = "Value")]
    pub distance: Distance,
    /// Whether an [`Observer`](super::Observer) said this, and not the agent.
    pub inferred: bool,
    /// The tokens that the step took, for the record.
    pub tokens: Option<u64>,
}

impl Check {
    /// An agent that is advancing on `goal`, and gives no distance.
    pub fn new(goal: impl Into<String>) -> Self {
        let progress = Progress::Advancing.to_string();
        let distance = Distance::Unstated;
        Self { goal: goal.into(), progress, distance, inferred: false, tokens: None }
    }

    /// Says how it is getting on, by a [`Progress`] or in the model's own word.
    #[must_use]
    pub fn progress(self, progress: impl fmt::Display) -> Self {
        Self { progress: progress.to_string(), ..self }
    }

    /// Says how far from done it is, from 0 to 10.
    #[must_use]
    pub fn distance(self, distance: impl Into<f64>) -> Self {
        Self { distance: Distance::Of(distance.into()), ..self }
    }
}

impl Default for Check {
    fn default() -> Self {
        Self::new("")
    }
}

impl Progress {
    pub(super) fn read(word: &str, rules: Rules) -> Option<Self> {
        [Self::Advancing, Self::Stuck, Self::Circling].into_iter().find(|progress| match rules {
            Rules::Leeway => word.trim().eq_ignore_ascii_case(&progress.to_string()),
            Rules::Published => word == progress.to_string(),
        })
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Distance {
    pub(super) fn read(self, rules: Rules) -> Option<u8> {
        match self {
            Self::Of(number) if number.is_finite() => Some(number.clamp(0.0, FARTHEST) as u8),
            Self::Unknown => None,
            Self::Of(_) | Self::Unstated => (rules == Rules::Published).then_some(MIDWAY),
        }
    }
}

impl<'de> Deserialize<'de> for Distance {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = match Value::deserialize(deserializer)? {
            Value::Null => return Ok(Self::Unknown),
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_f64(),
        };
        Ok(number.map_or(Self::Unstated, Self::Of))
    }
}

/// The part of a goal that is read and kept.
pub(super) fn trimmed(goal: &str) -> &str {
    head(goal, GOAL_BYTES).trim()
}

pub(super) fn any_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    })
}
