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
    /// Which rules apply.
    pub rules: Rules,
    /// The word overlap, or one's own similarity, below which a goal is another goal.
    pub goal_min: f64,
    /// The same for the cosine of two embeddings.
    pub embedding_min: f64,
    /// How much of the difference between two embeddings may run from doing to undoing.
    pub reversal_max: f64,
    /// The Φ above which a report of `stuck` or `circling` counts.
    pub self_report_min: f64,
    /// Checks that come no closer before a stall. Under Leeway's rules it takes three times as
    /// many, unless the tools too show that nothing is gained.
    pub stall_window: usize,
    /// The weight of the goal in Φ.
    pub w_goal: f64,
    /// The weight of the distance in Φ.
    pub w_distance: f64,
    /// The weight of the progress in Φ.
    pub w_progress: f64,
    /// The mean word overlap at which a stalled team is an echo spiral.
    pub echo_min: f64,
    /// Turns that come no closer before a team has stalled.
    pub dialogue_window: usize,
    /// Checks in a tree, with its root no closer, before the tree has stalled.
    pub tree_window: usize,
    /// Whether to compare what an agent does with what it was asked. It needs embeddings.
    pub unspelled: bool,
    /// The cosine with the task below which a turn may be about something else.
    pub unspelled_min: f64,
    /// How many such turns in a row raise an alarm.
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
