//! The act layer: what follows from each verdict. The host runs the steps and the callbacks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Checked, Escalation, Reason};
use crate::reviews::Decision;

/// One agent loop, from its first step to its last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Act {
    /// How many steps may be taken: 30 unless set.
    pub max_steps: u64,
    /// How many drifting steps in a row call for a person. With 0, none do.
    pub escalate_after: u64,
    /// How many steps were taken.
    pub steps: u64,
    /// How many of them were drifting.
    pub returns: u64,
    /// How many of the latest were.
    pub streak: u64,
    /// Whether a person was called for in this streak.
    pub escalated: bool,
    /// What the next step is to be told, to bring it back to its goal.
    #[serde(rename = "return")]
    pub note: Option<String>,
    /// What a person last decided.
    pub decision: Option<String>,
    /// Whether the agent has said that it is done.
    pub done: bool,
    /// Whether a person has stopped it.
    pub stopped: bool,
}

/// What the host does after a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    /// Nothing: the agent is on track.
    Continue,
    /// Tell whoever listens that a return was injected.
    Return,
    /// The same, and then ask a person.
    Escalate,
}

/// What a person makes of drift that will not return.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", tag = "decision", content = "note")]
#[non_exhaustive]
pub enum Resolution {
    /// The agent is told this, in place of the advice.
    Return(String),
    /// The agent may carry on. If it had changed its goal, that is now the ground.
    Allow,
    /// The agent must stop.
    Stop(Option<String>),
}

impl Act {
    /// A loop that has taken no step.
    pub fn new(max_steps: u64, escalate_after: u64) -> Self {
        Self { max_steps, escalate_after, ..Self::default() }
    }

    /// Whether to take another step.
    pub fn goes_on(&self) -> bool {
        self.steps < self.max_steps && !self.done && !self.stopped
    }

    /// Takes the check of a step, and whether the step said that it is done.
    pub fn step(&mut self, checked: &Checked, done: bool) -> Next {
        self.steps += 1;
        self.done = done || checked.distance == Some(0);
        if !checked.verdict.drifting {
            self.end_streak();
            return Next::Continue;
        }
        self.returns += 1;
        self.streak += 1;
        self.note = Some(checked.verdict.advice.clone());
        let is_due = (1..=self.streak).contains(&self.escalate_after) && !self.escalated;
        self.escalated |= is_due;
        if is_due { Next::Escalate } else { Next::Return }
    }

    /// Takes a person's answer.
    pub fn resolve(&mut self, resolution: Resolution) {
        match resolution {
            Resolution::Return(note) if note.is_empty() => {}
            Resolution::Return(note) => {
                self.note = Some(note.clone());
                self.decision = Some(note);
            }
            Resolution::Allow => self.end_streak(),
            Resolution::Stop(note) => {
                self.stopped = true;
                self.note = None;
                self.decision = note;
            }
        }
    }

    fn end_streak(&mut self) {
        self.streak = 0;
        self.escalated = false;
        self.note = None;
    }
}

impl Default for Act {
    fn default() -> Self {
        Self {
            max_steps: 30,
            escalate_after: 0,
            steps: 0,
            returns: 0,
            streak: 0,
            escalated: false,
            note: None,
            decision: None,
            done: false,
            stopped: false,
        }
    }
}

impl Resolution {
    /// What a decision on a review of drift means, if it answers one.
    pub fn of(decision: &Decision) -> Option<Self> {
        match decision {
            Decision::Approve => Some(Self::Allow),
            Decision::Respond { message } => Some(Self::Return(message.clone())),
            Decision::Reject { message } => Some(Self::Stop(message.clone())),
            _ => None,
        }
    }
}

impl Escalation {
    /// The ground from which the agent starts afresh, if a person lets it carry on.
    pub fn allowed_goal(&self) -> &str {
        if self.reason == Reason::GoalDrift { &self.goal } else { &self.ground }
    }
}
