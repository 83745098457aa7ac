//! One goal of a run. The host keeps the state of an act layer or a team, and sends it each time.

use std::time::Duration;

use leeway::Run;
use leeway::drift::{Act, Calibration, Check, Harness, Position, Resolution, Team};
use serde::Deserialize;
use serde_json::json;

use crate::values::{ReviewView, Text};
use crate::{Answer, Fault, Object, Request, answer, answer_with};

#[derive(Deserialize)]
pub(crate) struct HarnessOptions {
    calibration: Option<Calibration>,
    /// Whether the host has a callable `similarity`, which takes `[goal, ground]`.
    #[serde(default)]
    has_similarity: bool,
}

impl HarnessOptions {
    /// Answers with the calibration that it has.
    pub(crate) fn open(self, run: &Run, request: &Request<'_>) -> Result<Answer, Fault> {
        let mut harness =
            self.calibration.into_iter().try_fold(run.harness(), Harness::with_calibration)?;
        if self.has_similarity {
            let host = request.host()?;
            harness = harness.with_similarity(move |goal, ground| {
                host.call("similarity", (goal, ground)).map_err(|error| error.to_string())
            });
        }
        answer_with(*harness.calibration(), harness)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Check(Check),
    Sub(Check),
    SetGoal {
        goal: Text,
    },
    Ground {},
    Report {},
    TreeReport {},
    TreeStatus {},
    Escalate {},
    IsAnswered {},
    /// Like `GoesOn`, it fails with `needs_review` while a review is open.
    Resolution {},
    /// Gives `[act, goes_on]`.
    GoesOn {
        act: Act,
    },
    /// Gives `[act, verdict, next]`.
    Step {
        act: Act,
        check: Check,
        done: bool,
    },
    /// Gives `[act]`.
    Resolve {
        act: Act,
        resolution: Resolution,
    },
    /// Gives `[team, turn, resolves, line]`.
    TeamTurn {
        team: Box<Team>,
        said: Position,
    },
}

impl Object for Harness {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        match request.operation()? {
            Operation::Check(check) => answer(self.check(&check)?),
            Operation::Sub(check) => answer_with((), self.sub(&check)?),
            Operation::SetGoal { goal } => answer(self.set_goal(&goal.0)?),
            Operation::Ground {} => answer(self.ground()?),
            Operation::Report {} => answer(self.report()?),
            Operation::TreeReport {} => answer(self.tree_report()?),
            Operation::TreeStatus {} => answer(self.tree_status()?),
            Operation::Escalate {} => answer(self.escalate()?.map(ReviewView::from)),
            Operation::IsAnswered {} => answer(self.is_answered(Duration::ZERO)?),
            Operation::Resolution {} => answer(self.resolution(Duration::ZERO)?),
            Operation::GoesOn { act } => {
                let mut acting = self.acting(act);
                let goes_on = acting.goes_on()?;
                answer((acting.act, goes_on))
            }
            Operation::Step { act, check, done } => {
                let mut acting = self.acting(act);
                let (verdict, next) = acting.step(&check, done)?;
                answer((acting.act, verdict, next))
            }
            Operation::Resolve { act, resolution } => {
                let mut acting = self.acting(act);
                acting.resolve(resolution)?;
                answer([acting.act])
            }
            Operation::TeamTurn { mut team, said } => {
                let turn = self.team_turn(&mut team, &said)?;
                answer(json!([team, turn, turn.resolves(), turn.to_string()]))
            }
        }
    }
}
