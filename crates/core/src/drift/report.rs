//! A run's checks, summed up for a person.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::tree::GoalNode;
use super::{Calibration, NodeId, Reason, Tree, TreeError, Verdict};
use crate::loops::excerpt;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// A longer run shares each bar among several checks, and shows their highest.
const WIDTH: usize = 60;
/// The least Φ, in hundredths, that fills a bar, so that a calm run looks calm.
const LOWEST_TOP: u8 = 15;

/// One goal's verdicts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tally {
    /// In hundredths.
    phis: Vec<u8>,
    inferred: u64,
    drifts: BTreeMap<Reason, u64>,
}

impl Tally {
    pub fn add(&mut self, verdict: &Verdict) {
        self.phis.push((verdict.phi * 100.0).round() as u8);
        self.inferred += u64::from(verdict.inferred);
        if verdict.drifting {
            *self.drifts.entry(verdict.reason).or_default() += 1;
        }
    }

    pub fn checks(&self) -> u64 {
        self.phis.len() as u64
    }

    pub fn drifts(&self) -> u64 {
        self.drifts.values().sum()
    }

    fn headline(&self) -> String {
        let inferred = (self.inferred > 0).then(|| format!(" ({} inferred)", self.inferred));
        let steps = count(self.checks(), "step");
        let drifts = count(self.drifts(), "drift");
        format!("{steps}{} · {drifts}", inferred.unwrap_or_default())
    }
}

impl Tree {
    /// One goal's checks: how many drifted and why, and Φ as a sparkline.
    pub fn report(&self, node: NodeId) -> Result<String, TreeError> {
        let node = self.node(node)?;
        let Tally { phis, drifts, .. } = &node.tally;
        let Some(&peak) = phis.iter().max() else { return Ok("leeway · no checks yet".into()) };
        let top = usize::from(peak.max(LOWEST_TOP));
        let highest = phis.chunks(phis.len().div_ceil(WIDTH)).filter_map(|it| it.iter().max());
        let line: String =
            highest.map(|&phi| BARS[usize::from(phi) * (BARS.len() - 1) / top]).collect();
        let drifts: Vec<_> =
            drifts.iter().map(|(reason, times)| format!("{reason}×{times}")).collect();
        Ok(format!(
            "leeway · {}\n  goal: {}\n  Φ  {line}  peak {:.2}\n  drifts: {}",
            node.tally.headline(),
            goal(node),
            f64::from(peak) / 100.0,
            if drifts.is_empty() { "none".into() } else { drifts.join(", ") },
        ))
    }

    /// Every goal, indented, and whether the tree has stalled.
    pub fn tree_report(&self, calibration: &Calibration) -> String {
        let status = self.status(calibration);
        let goals = count(status.nodes as u64, "goal");
        let steps = count(status.steps, "step");
        let mut text = format!("leeway · tree · depth {} · {goals} · {steps}\n", status.depth);
        let mut stack = vec![&self.root];
        while let Some(node) = stack.pop() {
            let branch = if node.depth == 0 { "" } else { "└ " };
            let indent = "  ".repeat(node.depth);
            text += &format!("{indent}{branch}{} · {}\n", goal(node), node.tally.headline());
            stack.extend(node.children.iter().rev().filter_map(|&id| self.node(id).ok()));
        }
        let state =
            if status.stalled { "⚑ the tree is spinning" } else { "the tree is on track" };
        text + &format!(
            "  {state}: {} since the root came closer",
            count(status.since_progress, "step")
        )
    }
}

fn goal(node: &GoalNode) -> String {
    node.track.ground.as_ref().map_or("(none yet)".into(), |goal| format!("“{}”", excerpt(goal)))
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
