//! What a ledger keeps about drift.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Progress, Reason, Tools, Verdict};
use crate::loops::excerpt;

/// A goal's place in its [`Tree`](super::Tree), in the order of opening.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct NodeId(pub usize);

impl NodeId {
    /// The run's own goal.
    pub const ROOT: Self = Self(0);
}

/// A check, as it was read and judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Checked {
    /// The goal that it was checked against.
    pub node: NodeId,
    /// The parent of that goal, if this check opens it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub under: Option<NodeId>,
    /// What the agent was working on.
    pub goal: String,
    /// How it was getting on, if that could be read.
    pub progress: Option<Progress>,
    /// How far from done it was, if that was known.
    pub distance: Option<u8>,
    /// What its tools had shown since its last check.
    pub tools: Tools,
    /// The tokens that the step took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// The answer.
    pub verdict: Verdict,
}

/// A person moved the ground.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NewGoal {
    /// Whose ground.
    pub node: NodeId,
    /// The goal from now on. With none, the next check sets it.
    pub goal: Option<String>,
}

/// Drift that will not return, as a person is asked about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Escalation {
    /// Whose drift.
    pub node: NodeId,
    /// The goal that was set.
    pub ground: String,
    /// What the agent says that it is working on.
    pub goal: String,
    /// What the latest check showed.
    pub reason: Reason,
    /// The evidence, in words.
    pub why: String,
    /// How many checks in a row were drifting.
    pub streak: u64,
}

impl NewGoal {
    /// A blank goal counts as none.
    pub fn new(node: NodeId, goal: &str) -> Self {
        let goal = super::check::trimmed(goal);
        Self { node, goal: (!goal.is_empty()).then(|| goal.into()) }
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "“{}”", excerpt(&self.goal))?;
        if let Some(distance) = self.distance {
            write!(f, " at distance {distance}")?;
        }
        write!(f, ", {}", self.verdict)
    }
}

impl fmt::Display for NewGoal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.goal {
            Some(goal) => write!(f, "the goal is now “{}”", excerpt(goal)),
            None => f.write_str("the goal was cleared"),
        }
    }
}

impl fmt::Display for Escalation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ground = excerpt(&self.ground);
        let goal = excerpt(&self.goal);
        write!(f, "the agent will not return to “{ground}” ({}", self.reason)?;
        if self.reason == Reason::GoalDrift {
            write!(f, ": it is working on “{goal}”")?;
        }
        f.write_str(")")
    }
}
