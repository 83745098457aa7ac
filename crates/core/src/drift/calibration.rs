//! The thresholds and weights. This is also the `[drift]` table of `leeway.toml`.

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

/// The least and the most that a number may be.
type Range = (u16, u16);

const FRACTION: Range = (0, 1);
const WINDOW: Range = (1, 1_000);

/// The numbers and rules of laserbrain 0.4.1, faults included.
pub const PUBLISHED: Calibration = Calibration { rules: Rules::Published, ..Calibration::DEFAULT };

/// Which rules judge a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rules {
    /// Leeway's own: they read any script, and leave a slow, healthy run alone.
    Leeway,
    /// Those of laserbrain 0.4.1.
    Published,
}

/// How drift is judged. The three weights must sum to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(transform = add_ranges)]
#[non_exhaustive]
pub struct Calibration {
    /// Which rules decide the verdict.
    pub rules: Rules,
    /// The word overlap, or the value of your own similarity function, below which a goal counts as a
    /// different goal.
    pub goal_min: f64,
    /// The cosine of two embeddings below which a goal counts as a different goal.
    pub embedding_min: f64,
    /// With embeddings, how far a goal may point towards undoing the original goal before it counts as
    /// a different goal. 1 turns this check off.
    pub reversal_max: f64,
    /// The drift score (Φ) above which an agent's own report of `stuck` or `circling` counts.
    pub self_report_min: f64,
    /// How many checks may come no closer to the goal before the agent has stalled. Under Leeway's
    /// rules it takes three times as many, unless the tools' results also show no progress.
    pub stall_window: usize,
    /// The weight in the drift score (Φ) of the difference from the original goal.
    pub w_goal: f64,
    /// The weight in the drift score (Φ) of a rise in the reported distance from the goal. The three
    /// weights must sum to 1.
    pub w_distance: f64,
    /// The weight in the drift score (Φ) of a report that the agent is not advancing.
    pub w_progress: f64,
    /// The mean word overlap at which a stalled team counts as only echoing each other.
    pub echo_min: f64,
    /// How many turns a team of agents may come no closer to its goal before it has stalled.
    pub dialogue_window: usize,
    /// How many checks of subgoals may bring the top goal no closer before the whole task has stalled.
    pub tree_window: usize,
    /// Whether to infer drift, by comparing what an agent does with what it was asked. It needs
    /// embeddings.
    pub unspelled: bool,
    /// For inferred drift, the cosine with the task below which a turn counts as off the task.
    pub unspelled_min: f64,
    /// For inferred drift, how many turns in a row off the task raise an alarm.
    pub unspelled_window: usize,
}

/// A calibration that cannot be honoured.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidCalibration(String);

impl Calibration {
    const DEFAULT: Self = Self {
        rules: Rules::Leeway,
        goal_min: 0.30,
        embedding_min: 0.55,
        reversal_max: 0.35,
        self_report_min: 0.15,
        stall_window: 4,
        w_goal: 0.5,
        w_distance: 0.3,
        w_progress: 0.2,
        echo_min: 0.25,
        dialogue_window: 3,
        tree_window: 6,
        unspelled: false,
        unspelled_min: 0.20,
        unspelled_window: 6,
    };

    /// Whether this is [`PUBLISHED`], unchanged.
    pub fn is_published(&self) -> bool {
        *self == PUBLISHED
    }

    /// Checks that each number is in range, and that the weights sum to 1, so that Φ runs from 0 to 1.
    pub fn validate(&self) -> Result<(), InvalidCalibration> {
        for (name, value, (least, most)) in self.numbers() {
            if !(least.into()..=most.into()).contains(&value) {
                let problem = format!("`{name}` must be from {least} to {most}, not {value}");
                return Err(InvalidCalibration(problem));
            }
        }
        let sum = self.w_goal + self.w_distance + self.w_progress;
        if (sum - 1.0).abs() > 1e-9 {
            return Err(InvalidCalibration(format!(
                "the weights `w_goal`, `w_distance` and `w_progress` must sum to 1, not {sum:.6}"
            )));
        }
        Ok(())
    }

    fn numbers(&self) -> [(&'static str, f64, Range); 13] {
        [
            ("goal_min", self.goal_min, FRACTION),
            ("embedding_min", self.embedding_min, FRACTION),
            ("reversal_max", self.reversal_max, FRACTION),
            ("self_report_min", self.self_report_min, FRACTION),
            ("w_goal", self.w_goal, FRACTION),
            ("w_distance", self.w_distance, FRACTION),
            ("w_progress", self.w_progress, FRACTION),
            ("echo_min", self.echo_min, FRACTION),
            ("unspelled_min", self.unspelled_min, FRACTION),
            ("stall_window", self.stall_window as f64, WINDOW),
            ("dialogue_window", self.dialogue_window as f64, WINDOW),
            ("tree_window", self.tree_window as f64, WINDOW),
            ("unspelled_window", self.unspelled_window as f64, WINDOW),
        ]
    }
}

fn add_ranges(table: &mut Schema) {
    for (name, _, (least, most)) in Calibration::DEFAULT.numbers() {
        let number = &mut table.ensure_object()["properties"][name];
        number["minimum"] = least.into();
        number["maximum"] = most.into();
    }
}

impl Default for Calibration {
    fn default() -> Self {
        Self::DEFAULT
    }
}
