//! An attempt's checks against its goal, and the reviews that they lead to.

use super::Attempt;
use crate::drift::{
    Calibration, Check, Checked, Likeness, NewGoal, NodeId, Resolution, TeamTurn, Tree, TreeError,
};
use crate::ledger::{Event, Timestamp};
use crate::reviews::{Question, Review};

impl Attempt {
    /// The run's goals, and the checks against them in every attempt.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Judges and records a check, given the likeness of its goal to the ground of `node`.
    pub fn check_goal(
        &mut self,
        node: NodeId,
        check: &Check,
        likeness: Likeness,
        calibration: &Calibration,
        now: Timestamp,
    ) -> Result<Checked, TreeError> {
        let idle_turns = self.watch.detector.idle_turns();
        let checked = self.tree.judge(node, check, likeness, idle_turns, calibration)?;
        self.record(Event::GoalChecked(checked.clone()), now);
        Ok(checked)
    }

    /// Opens a subgoal of `parent` with its first check.
    pub fn open_subgoal(
        &mut self,
        parent: NodeId,
        check: &Check,
        calibration: &Calibration,
        now: Timestamp,
    ) -> Result<NodeId, TreeError> {
        let checked = self.tree.open(parent, check, calibration)?;
        let node = checked.node;
        self.record(Event::GoalChecked(checked), now);
        Ok(node)
    }

    /// Moves a ground, on a person's word.
    pub fn set_goal(&mut self, goal: NewGoal, now: Timestamp) {
        self.record(Event::GoalSet(goal), now);
    }

    /// Records a team's turn.
    pub fn team_spoke(&mut self, turn: TeamTurn, now: Timestamp) {
        self.record(Event::TeamSpoke(turn), now);
    }

    /// The review of the drift of `node` that is open, or whose answer has yet to be acted on.
    pub fn drift_review(&self, node: NodeId) -> Option<&Review> {
        let is_about = |it: &&Review| matches!(&it.question, Question::Drift(q) if q.node == node);
        self.journal.reviews().iter().rfind(is_about).filter(|review| !review.used)
    }

    /// Asks a person about `node` if it is drifting, unless they have been asked already.
    pub fn escalate(&mut self, node: NodeId, now: Timestamp) -> Result<(), TreeError> {
        let escalation = self.tree.escalation(node)?;
        if let Some(escalation) = escalation.filter(|_| self.drift_review(node).is_none()) {
            self.ask(Question::Drift(escalation), now);
        }
        Ok(())
    }

    /// Acts on a person's answer about `node`, if there is one. Each is given once.
    pub fn take_resolution(&mut self, node: NodeId, now: Timestamp) -> Option<Resolution> {
        let review = self.drift_review(node)?;
        let (number, resolution) = (review.id.number, Resolution::of(&review.ruling()?.decision)?);
        if let (Resolution::Allow, Question::Drift(escalation)) = (&resolution, &review.question) {
            self.set_goal(NewGoal::new(node, escalation.allowed_goal()), now);
        }
        self.record(Event::DecisionUsed { review: number, call_id: None }, now);
        Some(resolution)
    }

    pub(super) fn follow_goal(&mut self, event: &Event) {
        self.tree.apply(event);
        let Some(course) = self.watch.detector.course() else { return };
        match event {
            Event::AttemptStarted { .. } | Event::GoalSet(NewGoal { node: NodeId::ROOT, .. }) => {
                course.set_task(self.tree.ground(NodeId::ROOT).ok().flatten().unwrap_or_default());
            }
            // What was asked for is not known, so there is no telling what strays from it.
            Event::PersonSpoke {} | Event::TaskBegan {} => course.set_task(""),
            _ => {}
        }
    }
}
