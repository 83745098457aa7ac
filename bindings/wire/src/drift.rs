//! What drift needs besides a harness: calibrations, teams, observers and runtime sessions.

use std::sync::Mutex;

use leeway::drift::{Calibration, Check, Observer, PRESETS, Role, Session, Team, ground_score};
use leeway::loops::Step;
use leeway::{Error, Json};
use serde::Deserialize;
use serde_json::json;

use crate::call::WireCall;
use crate::values::{Ending, Text};
use crate::{Answer, Fault, Object, Request, answer, answer_with, lock};

/// The free functions, which the root takes as `{"drift": {"operation": …}}`.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Function {
    /// Gives `[every field, is_published]`.
    Calibration(Calibration),
    GroundScore {
        phi: f64,
    },
    Presets {},
    /// Gives a snapshot.
    Team {
        preset: Option<String>,
        roles: Vec<Role>,
        goal: Text,
        calibration: Calibration,
    },
    /// Gives `[role, note]`.
    Speaker {
        team: Box<Team>,
    },
    Observer {
        goal: Text,
    },
}

impl Function {
    pub(crate) fn call(self) -> Result<Answer, Fault> {
        match self {
            Self::Calibration(calibration) => {
                calibration.validate().map_err(Error::from)?;
                answer((calibration, calibration.is_published()))
            }
            Self::GroundScore { phi } => answer(ground_score(phi)),
            Self::Presets {} => answer(PRESETS.map(|name| (name, Role::preset(name)))),
            Self::Team { preset, roles, goal, calibration } => {
                let team = match preset {
                    Some(name) => Team::preset(&name, &goal.0, calibration),
                    None => Team::new(roles, &goal.0, calibration),
                };
                answer(team.map_err(Error::from)?)
            }
            Self::Speaker { team } => answer(team.speaker()),
            Self::Observer { goal } => {
                let blank = || Fault::invalid("an observer needs the task, as it was first stated");
                observer(Observer::new(&goal.0).ok_or_else(blank)?)
            }
        }
    }
}

struct ObserverObject(Mutex<Observer>);

/// Answers with its goal.
fn observer(observer: Observer) -> Result<Answer, Fault> {
    answer_with(observer.goal().to_owned(), ObserverObject(Mutex::new(observer)))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ObserverOperation {
    Record { tool: Text, arguments: Text, result: Text, failed: bool },
    Progress {},
    Why {},
}

impl Object for ObserverObject {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        let mut observer = lock(&self.0);
        match request.operation()? {
            ObserverOperation::Record { tool, arguments, result, failed } => {
                let mut step = Step::new(&tool.0, &arguments.0, &result.0);
                step.failed = failed;
                observer.record(&step);
                answer(())
            }
            ObserverOperation::Progress {} => answer(observer.progress()),
            ObserverOperation::Why {} => answer(observer.why()),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum SessionOperation {
    Start { goal: Text },
    Prompt { text: Text },
    SetGoal { goal: Text },
    Tool { call: WireCall, outcome: Ending },
    Check(Check),
    Feed { event: Json },
    Nudge {},
    Coverage {},
    Observer {},
}

impl Object for Session {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        match request.operation()? {
            SessionOperation::Start { goal } => answer(self.start(&goal.0)?),
            SessionOperation::Prompt { text } => answer(self.prompt(&text.0)?),
            SessionOperation::SetGoal { goal } => answer(self.set_goal(&goal.0)?),
            SessionOperation::Tool { call, outcome } => {
                answer(self.tool(&call.read()?, outcome.into())?)
            }
            SessionOperation::Check(check) => answer(self.check(&check)?),
            SessionOperation::Feed { event } => answer(self.feed(&event)?),
            SessionOperation::Nudge {} => answer(self.nudge()?),
            SessionOperation::Coverage {} => {
                let coverage = self.coverage()?;
                answer(json!({"share": coverage.share(), "steps": coverage.steps()}))
            }
            SessionOperation::Observer {} => self.observer()?.map_or_else(|| answer(()), observer),
        }
    }
}
