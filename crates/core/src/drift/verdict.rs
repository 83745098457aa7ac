//! The answer to a check.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a check or a team's turn showed.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// The first check: later ones are measured from it.
    Grounded,
    /// All is well.
    Advancing,
    /// The goal is not the one that was set.
    GoalDrift,
    /// The distance has stopped falling.
    Stalled,
    /// The agent is stuck, by its own account or its observer's.
    #[serde(rename = "self-report:stuck")]
    Stuck,
    /// The agent is circling, by its own account or its observer's.
    #[serde(rename = "self-report:circling")]
    Circling,
    /// There is no goal, or no valid progress.
    Ungrammatical,
    /// A team's member restated the goal as another.
    TopicDrift,
    /// A team agrees with itself, and comes no closer.
    EchoSpiral,
    /// A team comes no closer.
    DeliberationStall,
}

/// Whether an agent is holding to its goal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Verdict {
    /// Whether to step in. A stall or a self-report is only a warning the first time.
    pub drifting: bool,
    /// What the check showed.
    pub reason: Reason,
    /// Φ, the displacement from the first goal: from 0 to 1, to two places.
    pub phi: f64,
    /// The [`ground_score`] of Φ.
    pub ground_score: f64,
    /// What the model is told.
    pub advice: String,
    /// The evidence, in words.
    pub why: String,
    /// Whether the state was inferred, which makes Φ a lower bound.
    pub inferred: bool,
    /// Why word overlap was used in place of the similarity that was asked for.
    pub fallback: Option<String>,
}

impl Reason {
    /// Whether anything is amiss.
    pub fn is_amiss(self) -> bool {
        !matches!(self, Self::Grounded | Self::Advancing)
    }
}

/// 1 / (1 + 4Φ), to three places: 1 on the ground, and 0.2 as far from it as can be.
pub fn ground_score(phi: f64) -> f64 {
    rounded(1.0 / (1.0 + 4.0 * phi.max(0.0)), 3)
}

/// Rounds the exact value, as Python does. Multiplying first would move values near a half.
pub(super) fn rounded(value: f64, places: usize) -> f64 {
    format!("{value:.places$}").parse().unwrap_or(value)
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { drifting, reason, phi, ground_score, .. } = self;
        let mark = match (drifting, reason.is_amiss()) {
            (true, _) => "drifting",
            (false, true) => "warning",
            (false, false) => "on track",
        };
        let tag = if self.inferred { ", inferred" } else { "" };
        write!(f, "{mark}: {reason} (Φ {phi:.2}, ground {ground_score:.2}{tag})")
    }
}
