//! One goal of a run. The host keeps the state of an act layer or a team, and sends it each time.

use std::time::Duration;

use leeway::drift::{
    Act, Calibration, Check, Harness, Next, Position, Resolution, Team, TeamTurn, TreeStatus,
    Verdict,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::records::Review;
use crate::request::{Made, operations};
use crate::values::{State, Text};

/// What a `similarity` compares.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Goals {
    pub(crate) goal: String,
    pub(crate) ground: String,
}

#[derive(Serialize, JsonSchema)]
struct GoesOn {
    goes_on: bool,
    act: State<Act>,
}

#[derive(Serialize, JsonSchema)]
struct Stepped {
    verdict: Verdict,
    next: Next,
    act: State<Act>,
}

#[derive(Serialize, JsonSchema)]
struct TurnTaken {
    resolves: bool,
    /// The turn, in words.
    line: String,
    turn: TeamTurn,
    team: State<Team>,
}

operations! {
    impl Harness as Harness(self, request) {
        fn calibration() -> Calibration { *self.calibration() }
        fn check(check: Check) -> Verdict { self.check(&check)? }
        fn sub(check: Check) -> Made<Harness> { request.make(self.sub(&check)?) }
        fn set_goal(goal: Text) -> () { self.set_goal(&goal.0)? }
        fn ground() -> Option<String> { self.ground()? }
        fn report() -> String { self.report()? }
        fn tree_report() -> String { self.tree_report()? }
        fn tree_status() -> TreeStatus { self.tree_status()? }
        fn escalate() -> Option<Review> { self.escalate()?.map(Review::from) }
        fn is_answered() -> bool { self.is_answered(Duration::ZERO)? }
        /// Like `goes_on`, it fails with `needs_review` while a review is open.
        fn resolution() -> Option<Resolution> { self.resolution(Duration::ZERO)? }
        fn goes_on(act: State<Act>) -> GoesOn {
            let mut acting = self.acting(act.0);
            GoesOn { goes_on: acting.goes_on()?, act: State(acting.act) }
        }
        fn step(act: State<Act>, check: Check, done: bool) -> Stepped {
            let mut acting = self.acting(act.0);
            let (verdict, next) = acting.step(&check, done)?;
            Stepped { verdict, next, act: State(acting.act) }
        }
        fn resolve(act: State<Act>, resolution: Resolution) -> State<Act> {
            let mut acting = self.acting(act.0);
            acting.resolve(resolution)?;
            State(acting.act)
        }
        fn team_turn(team: State<Box<Team>>, said: Position) -> TurnTaken {
            let mut team = *team.0;
            let turn = self.team_turn(&mut team, &said)?;
            TurnTaken { resolves: turn.resolves(), line: turn.to_string(), turn, team: State(team) }
        }
    }
}
