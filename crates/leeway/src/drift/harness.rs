//! One goal of a run, and the checks against it.

use std::time::Duration;

use leeway_core::attempt::escalation;
use leeway_core::drift::{
    Calibration, Check, Checked, Coverage, Instrument, Likeness, NewGoal, NodeId, Position,
    Resolution, Team, TeamTurn, TreeStatus, Verdict,
};
use leeway_core::ledger::Event;
use leeway_core::privacy::is_a_withheld_goal;
use leeway_core::reviews::Review;

use crate::{Error, Run, Supervisor, Wait, host};

/// Holds an agent to one goal of a run. Every check goes into the run's ledger, so a run that is
/// resumed keeps its ground. Clones share it.
#[derive(Clone, Debug)]
pub struct Harness {
    run: Run,
    node: NodeId,
    instrument: Instrument,
}

impl Harness {
    /// One with a run of its own, in memory. [`Run::harness`] gives one whose history is retained.
    pub fn new() -> Result<Self, Error> {
        Ok(Supervisor::builder().store("memory:").build()?.run("run").open()?.harness())
    }

    pub(crate) fn of(run: Run) -> Self {
        let instrument = run.supervisor().drift().instrument().clone();
        Self { run, node: NodeId::ROOT, instrument }
    }

    /// Judges by these numbers, in place of `[drift]`. Subgoals inherit them.
    pub fn with_calibration(self, calibration: Calibration) -> Result<Self, Error> {
        Ok(Self { instrument: self.instrument.with_calibration(calibration)?, ..self })
    }

    /// Compares goals by one's own [`Similarity`](super::Similarity). Subgoals inherit it.
    #[must_use]
    pub fn with_similarity(
        self,
        similarity: impl Fn(&str, &str) -> Result<f64, String> + Send + Sync + 'static,
    ) -> Self {
        Self { instrument: self.instrument.with_similarity(similarity), ..self }
    }

    /// The run that keeps its history.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Which of the run's goals it holds to.
    pub fn node(&self) -> NodeId {
        self.node
    }

    /// The harness of another of the run's goals, such as one that an earlier attempt opened.
    pub fn at(&self, node: NodeId) -> Result<Self, Error> {
        let harness = Self { node, ..self.clone() };
        harness.ground().map(|_| harness)
    }

    /// Its numbers.
    pub fn calibration(&self) -> &Calibration {
        self.instrument.calibration()
    }

    /// The goal that it holds to, if it has one yet.
    pub fn ground(&self) -> Result<Option<String>, Error> {
        self.run.goals(|goals| {
            Ok(goals.ground(self.node)?.filter(|it| !is_a_withheld_goal(it)).map(String::from))
        })?
    }

    /// Judges what the agent says of itself. With no ground yet, this check sets it.
    pub fn check(&self, check: &Check) -> Result<Verdict, Error> {
        Ok(self.record(check)?.verdict)
    }

    /// Moves the ground, on a person's word: never let the agent call this. With a blank goal, the
    /// next check sets it. The history so far is kept.
    pub fn set_goal(&self, goal: &str) -> Result<(), Error> {
        self.run.record(Event::GoalSet(NewGoal::new(self.node, &self.masked(goal))))
    }

    /// Opens a subgoal, whose ground is this first check.
    pub fn sub(&self, check: &Check) -> Result<Self, Error> {
        let check = &self.masked_check(check);
        self.run.write(|attempt| {
            let checked = attempt.goals().open(self.node, check, self.calibration())?;
            let node = checked.node;
            attempt.record(Event::GoalChecked(checked), host::now());
            Ok(Self { node, ..self.clone() })
        })?
    }

    /// Takes a team's next turn, and keeps it in the ledger.
    pub fn team_turn(&self, team: &mut Team, said: &Position) -> Result<TeamTurn, Error> {
        let mut moved = team.clone();
        let turn = moved.take_turn(said, &self.instrument);
        let mut stored = turn.clone();
        for text in [&mut stored.position, &mut stored.why].into_iter().chain(&mut stored.note) {
            *text = self.masked(text);
        }
        self.run.record(Event::TeamSpoke(stored))?;
        *team = moved;
        Ok(turn)
    }

    /// Lets a team speak in turn until it is done, or `max_turns` are taken. `agent` is given the
    /// team, whose [`speaker`](Team::speaker) is next, and the turns so far.
    pub fn run_team(
        &self,
        team: &mut Team,
        max_turns: usize,
        mut agent: impl FnMut(&Team, &[TeamTurn]) -> Result<Position, Error>,
    ) -> Result<Vec<TeamTurn>, Error> {
        let mut turns = Vec::new();
        while turns.len() < max_turns && !turns.last().is_some_and(TeamTurn::resolves) {
            let said = agent(team, &turns)?;
            turns.push(self.team_turn(team, &said)?);
        }
        Ok(turns)
    }

    /// Asks a person about the agent's drift, unless they have been asked already. Gives the review,
    /// or nothing if the latest check was not drifting.
    pub fn escalate(&self) -> Result<Option<Review>, Error> {
        self.run.write(|attempt| escalation::ask(attempt, self.node, host::now()))??;
        self.run.sync()?;
        self.run.drift_review(self.node)
    }

    /// The answer to [`escalate`](Self::escalate), which is given once. Nothing if nobody was asked,
    /// and [`Error::NeedsReview`] if nobody has answered within `timeout`.
    pub fn resolution(&self, timeout: Duration) -> Result<Option<Resolution>, Error> {
        match (self.is_answered(timeout)?, self.run.drift_review(self.node)?) {
            (false, Some(review)) => Err(Error::NeedsReview(review.into())),
            _ => self.run.write(|attempt| escalation::take_answer(attempt, self.node, host::now())),
        }
    }

    /// Waits until no review of the agent's drift is open, and says whether that was within `timeout`.
    pub fn is_answered(&self, timeout: Duration) -> Result<bool, Error> {
        self.run
            .drift_review(self.node)?
            .map_or(Ok(true), |it| self.run.wait(&Wait::Review(it.into()), timeout))
    }

    /// Its checks: how many drifted and why, and Φ as a sparkline.
    pub fn report(&self) -> Result<String, Error> {
        Ok(self.run.goals(|goals| goals.report(self.node))??)
    }

    /// The run's whole tree at a glance.
    pub fn tree_status(&self) -> Result<TreeStatus, Error> {
        self.run.goals(|goals| goals.status(self.calibration()))
    }

    /// Every goal of the run, indented, and whether the tree has stalled.
    pub fn tree_report(&self) -> Result<String, Error> {
        self.run.goals(|goals| goals.tree_report(self.calibration()))
    }

    /// How much of the run was checked.
    pub fn coverage(&self) -> Result<Coverage, Error> {
        self.run.goals(|goals| *goals.coverage())
    }

    fn masked(&self, goal: &str) -> String {
        self.run.supervisor().masked_goal(goal)
    }

    fn masked_check(&self, check: &Check) -> Check {
        let mut masked = check.clone();
        masked.goal = self.masked(&check.goal);
        masked
    }

    pub(super) fn record(&self, check: &Check) -> Result<Checked, Error> {
        let check = &self.masked_check(check);
        loop {
            // Comparing may be slow, so the run is not locked, and a person may move the ground.
            let ground = self.ground()?;
            let compare = |ground| self.instrument.compare(&check.goal, ground);
            let likeness = ground.as_deref().map_or(Likeness::SAME, compare);
            let checked = self.run.write(|attempt| -> Result<_, Error> {
                let idle_turns = attempt.loops.idle_turns();
                if attempt.goals().ground(self.node)?.is_some_and(is_a_withheld_goal) {
                    attempt.record(Event::GoalSet(NewGoal::new(self.node, "")), host::now());
                }
                let goals = attempt.goals();
                if goals.ground(self.node)? != ground.as_deref() {
                    return Ok(None);
                }
                let checked =
                    goals.judge(self.node, check, likeness, idle_turns, self.calibration())?;
                attempt.record(Event::GoalChecked(checked.clone()), host::now());
                Ok(Some(checked))
            })?;
            if let Some(checked) = checked? {
                return Ok(checked);
            }
        }
    }
}
