//! A run's goal and its subgoals, as its events leave them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check::{MIDWAY, trimmed};
use super::report::Tally;
use super::track::Track;
use super::{
    Calibration, Check, Checked, Coverage, Escalation, Instrument, Likeness, NewGoal, NodeId,
    Reason, Rules, Tools, Verdict,
};
use crate::ledger::Event;

/// How deeply subgoals may nest.
pub const MAX_DEPTH: usize = 50;

/// Each goal has a ground of its own. The tree as a whole is held to the root's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    pub(super) root: GoalNode,
    subgoals: Vec<GoalNode>,
    coverage: Coverage,
    /// The goal that the run was last opened with. Opening it with the same again moves nothing.
    opened_with: Option<String>,
    /// As Leeway's rules count: only known distances, and only the checks of subgoals.
    approach: Approach,
    /// As the published rules count: every check, with an unknown distance as 5.
    published_approach: Approach,
}

/// The root's least distance, and the checks since it was reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Approach {
    closest: Option<u8>,
    checks: u64,
}

impl Approach {
    fn reach(&mut self, distance: u8) {
        if self.closest.is_none_or(|closest| distance < closest) {
            *self = Self { closest: Some(distance), checks: 0 };
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct GoalNode {
    pub depth: usize,
    pub children: Vec<NodeId>,
    pub track: Track,
    pub tally: Tally,
    /// The latest check, and how many in a row were drifting.
    latest: Option<Checked>,
    streak: u64,
    /// How many tool calls the run had made by the latest check that was spelled.
    calls: u64,
}

/// A tree at a glance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct TreeStatus {
    /// The root's goal.
    pub root_goal: Option<String>,
    /// How deeply it nests. A root alone has 0.
    pub depth: usize,
    /// How many goals it has.
    pub nodes: usize,
    /// How many checks were made in it. Opening a subgoal is one.
    pub steps: u64,
    /// How many of them were the root's.
    pub root_checks: u64,
    /// How many were made since the root came closer.
    pub since_progress: u64,
    /// Whether the work goes on while the root comes no closer.
    pub stalled: bool,
    /// How many goals have had a drifting verdict.
    pub drifting_nodes: usize,
}

/// Why a goal could not be checked or opened.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TreeError {
    /// There is no such goal.
    #[error("this run has no subgoal {}", .0.0)]
    NotFound(NodeId),
    /// The subgoal would be too deep.
    #[error("subgoals may nest {MAX_DEPTH} deep; an agent that goes deeper has lost its goal")]
    TooDeep,
}

impl Tree {
    /// Judges a check of the root, and takes it in. This is for callers with no ledger.
    pub fn check(&mut self, instrument: &Instrument, check: &Check) -> Verdict {
        let Track { ground, .. } = &self.root.track;
        let likeness =
            ground.as_ref().map_or(Likeness::SAME, |it| instrument.compare(&check.goal, it));
        let calibration = instrument.calibration();
        let checked =
            self.root.track.judge(NodeId::ROOT, check, likeness, Tools::Unseen, calibration);
        self.take_check(&checked);
        checked.verdict
    }

    /// The goal that `node` is held to, if it has one yet.
    pub fn ground(&self, node: NodeId) -> Result<Option<&str>, TreeError> {
        Ok(self.node(node)?.track.ground.as_deref())
    }

    /// Judges a check, given the likeness of its goal to the [`ground`](Self::ground), and for how
    /// many turns the run's tools have brought back nothing new. [`apply`](Self::apply) the result.
    #[doc(hidden)]
    pub fn judge(
        &self,
        id: NodeId,
        check: &Check,
        likeness: Likeness,
        idle_turns: usize,
        calibration: &Calibration,
    ) -> Result<Checked, TreeError> {
        let node = self.node(id)?;
        let tools = match self.coverage.calls.saturating_sub(node.calls) {
            0 => Tools::Unseen,
            calls if calls > idle_turns as u64 => Tools::Progress,
            _ => Tools::Idle,
        };
        Ok(node.track.judge(id, check, likeness, tools, calibration))
    }

    /// Judges the first check of a new subgoal of `parent`. [`apply`](Self::apply) the result.
    #[doc(hidden)]
    pub fn open(
        &self,
        parent: NodeId,
        check: &Check,
        calibration: &Calibration,
    ) -> Result<Checked, TreeError> {
        if self.node(parent)?.depth >= MAX_DEPTH {
            return Err(TreeError::TooDeep);
        }
        let id = NodeId(self.subgoals.len() + 1);
        let checked = Track::default().judge(id, check, Likeness::SAME, Tools::Unseen, calibration);
        Ok(Checked { under: Some(parent), ..checked })
    }

    /// Takes in the run's next event.
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::GoalChecked(checked) => self.take_check(checked),
            Event::GoalSet(goal) => self.move_ground(goal),
            Event::AttemptStarted { goal: Some(goal), .. }
                if !trimmed(goal).is_empty() && self.opened_with.as_ref() != Some(goal) =>
            {
                self.opened_with = Some(goal.clone());
                self.move_ground(&NewGoal::new(NodeId::ROOT, goal));
            }
            _ => self.coverage.note(event),
        }
    }

    /// How much of the run was checked.
    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    /// What to ask a person about `node`, if its latest check was drifting.
    pub fn escalation(&self, id: NodeId) -> Result<Option<Escalation>, TreeError> {
        let GoalNode { latest, streak, track, .. } = self.node(id)?;
        Ok(latest.as_ref().filter(|it| it.verdict.drifting).map(|checked| Escalation {
            node: id,
            ground: track.ground.clone().unwrap_or_default(),
            goal: checked.goal.clone(),
            reason: checked.verdict.reason,
            why: checked.verdict.why.clone(),
            streak: *streak,
        }))
    }

    /// The tree at a glance.
    pub fn status(&self, calibration: &Calibration) -> TreeStatus {
        let nodes = || [&self.root].into_iter().chain(&self.subgoals);
        let window = calibration.tree_window as u64;
        let root_checks = self.root.tally.checks();
        let root_has_stalled =
            self.root.latest.as_ref().is_some_and(|it| it.verdict.reason == Reason::Stalled);
        let Approach { closest, checks } = match calibration.rules {
            Rules::Leeway => self.approach,
            Rules::Published => self.published_approach,
        };
        TreeStatus {
            root_goal: self.root.track.ground.clone(),
            depth: nodes().map(|node| node.depth).max().unwrap_or_default(),
            nodes: nodes().count(),
            steps: nodes().map(|node| node.tally.checks()).sum(),
            root_checks,
            since_progress: checks,
            stalled: match calibration.rules {
                Rules::Leeway if closest == Some(0) => false,
                Rules::Leeway => checks >= window || root_has_stalled,
                Rules::Published => checks >= window && root_checks >= 2,
            },
            drifting_nodes: nodes().filter(|node| node.tally.drifts() > 0).count(),
        }
    }

    pub(super) fn node(&self, id: NodeId) -> Result<&GoalNode, TreeError> {
        let node = id.0.checked_sub(1).map_or(Some(&self.root), |at| self.subgoals.get(at));
        node.ok_or(TreeError::NotFound(id))
    }

    fn node_mut(&mut self, id: NodeId) -> Option<&mut GoalNode> {
        id.0.checked_sub(1).map_or(Some(&mut self.root), |at| self.subgoals.get_mut(at))
    }

    fn take_check(&mut self, checked: &Checked) {
        let is_next = checked.node.0 == self.subgoals.len() + 1;
        if let Some(parent) = checked.under.filter(|_| is_next).and_then(|id| self.node_mut(id)) {
            parent.children.push(checked.node);
            let depth = parent.depth + 1;
            self.subgoals.push(GoalNode { depth, ..GoalNode::default() });
        }
        self.coverage.note_check(checked.verdict.inferred);
        let calls = self.coverage.calls;
        let Some(node) = self.node_mut(checked.node) else { return };
        node.track.apply(checked);
        node.tally.add(&checked.verdict);
        node.streak = if checked.verdict.drifting { node.streak + 1 } else { 0 };
        node.latest = Some(checked.clone());
        if !checked.verdict.inferred {
            node.calls = calls;
        }

        self.published_approach.checks += 1;
        if checked.node == NodeId::ROOT {
            self.published_approach.reach(checked.distance.unwrap_or(MIDWAY));
            if let Some(distance) = checked.distance {
                self.approach.reach(distance);
            }
        } else {
            self.approach.checks += 1;
        }
    }

    fn move_ground(&mut self, NewGoal { node, goal }: &NewGoal) {
        if *node == NodeId::ROOT {
            self.approach = Approach::default();
            self.published_approach = Approach::default();
        }
        if let Some(node) = self.node_mut(*node) {
            node.track = Track::on(goal.clone());
            node.latest = None;
            node.streak = 0;
        }
    }
}
