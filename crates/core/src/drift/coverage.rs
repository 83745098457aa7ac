//! How much of a run was checked. Silence from a check that never ran says nothing.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::Event;

/// Counts of a run's steps, or of several runs'.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Coverage {
    /// Tool calls that ended or were refused.
    pub calls: u64,
    /// Checks that the agent spelled.
    pub spelled: u64,
    /// Checks that were inferred. They do not count towards the share.
    pub inferred: u64,
    /// Tool calls that failed.
    pub catches: u64,
    /// Tool calls since the latest spelled check.
    pub unchecked: u64,
}

impl Coverage {
    /// The share below which too little was checked to judge detection by.
    pub const FLOOR: f64 = 0.5;

    /// Tool calls and spelled checks.
    pub fn steps(&self) -> u64 {
        self.calls + self.spelled
    }

    /// The share of the steps that were spelled checks, from 0 to 1.
    pub fn share(&self) -> f64 {
        self.spelled as f64 / self.steps().max(1) as f64
    }

    /// What to tell an agent after each `every` calls with no spelled check. 0 is never.
    pub fn reminder(&self, every: u64) -> Option<String> {
        (self.unchecked > 0 && self.unchecked.is_multiple_of(every)).then(|| {
            format!(
                "You have taken {} steps since you last checked your state. State your current \
                 goal, whether you are advancing, stuck or circling, and your distance from done, \
                 from 0 to 10.",
                self.unchecked
            )
        })
    }

    pub(super) fn note(&mut self, event: &Event) {
        let has_failed = match event {
            Event::StepTaken(step) => step.outcome.error().is_some(),
            Event::EffectEnded { outcome, .. } => outcome.error().is_some(),
            Event::CallRefused { .. } => false,
            _ => return,
        };
        self.calls += 1;
        self.unchecked += 1;
        self.catches += u64::from(has_failed);
    }

    pub(super) fn note_check(&mut self, is_inferred: bool) {
        if is_inferred {
            self.inferred += 1;
        } else {
            self.spelled += 1;
            self.unchecked = 0;
        }
    }
}

impl AddAssign for Coverage {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.spelled += other.spelled;
        self.inferred += other.inferred;
        self.catches += other.catches;
        self.unchecked += other.unchecked;
    }
}
