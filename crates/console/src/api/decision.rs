//! Deciding a review, as a request writes that.

use axum::Json as Body;
use leeway::effects::EffectId;
use leeway::reviews::Action;
use leeway::{Arguments, Decision, Json, Review, ReviewId};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Answer;
use crate::extract::{Id, Submission};
use crate::problem::Problem;
use crate::routes::Site;

/// It is taken in the token's name. A review that is closed or has changed gives 409, and one that
/// it does not fit 422. A review that needs more people stays open.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DecisionBody {
    r#type: DecisionName,
    /// For `edit`: another tool to run.
    name: Option<String>,
    /// For `edit`: the arguments to run with.
    #[schemars(extend("type" = "object"))]
    args: Option<Arguments>,
    /// For `reject` and `respond`: what the model gets.
    message: Option<String>,
    /// For `happened`: what the agent gets, which must fit the review's `result_schema`. With none,
    /// that is the result that the tool gave, if it gave one.
    result: Option<Json>,
    /// For `same`: the recorded effect.
    effect: Option<EffectId>,
    /// A reason, for the ledger.
    why: Option<String>,
    /// The `revision` of the review that was looked at. `did_not_happen` needs it after a late success.
    revision: Option<u64>,
}

/// An approval takes the first four, and drift all of those but `edit`. An unknown outcome takes
/// the next two, and a diverged call the two after those. `dismiss` gives up on an unmade call.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum DecisionName {
    Approve,
    Edit,
    Reject,
    Respond,
    Happened,
    DidNotHappen,
    Same,
    New,
    Dismiss,
}

pub(super) fn decide(
    site: &Site,
    input: (Id<ReviewId>, Submission<DecisionBody>),
) -> Answer<Review> {
    let (Id(id), Submission { by, mut body }) = input;
    let supervisor = &site.supervisor;
    let why = body.why.take().filter(|why| !why.trim().is_empty());
    let review = supervisor.review(&id)?;
    match body.take_decision(&review)? {
        Some(decision) => {
            if let Decision::Happened { result } = &decision {
                supervisor.check_result(&review, result)?;
            }
            let mut ruling = decision.by(&by);
            ruling.why = why;
            ruling.revision = body.revision;
            supervisor.decide(&id, ruling)?;
        }
        None => supervisor.dismiss(&id, &by, why.as_deref())?,
    }
    tracing::info!(review = %id, by, "a review was answered");
    site.metrics.decisions.inc();
    Ok(Body(supervisor.review(&id)?))
}

impl DecisionBody {
    /// A dismissal is none.
    fn take_decision(&mut self, review: &Review) -> Result<Option<Decision>, Problem> {
        let needs = |field: &str| Problem::invalid(format!("this decision needs `{field}`"));
        let decision = match self.r#type {
            DecisionName::Approve => Decision::Approve,
            DecisionName::Edit => {
                let name = self.name.take().unwrap_or_else(|| review.question.tool().into());
                let args = self.args.take().ok_or_else(|| needs("args"))?;
                Decision::Edit { action: Action { name, args } }
            }
            DecisionName::Reject => {
                Decision::Reject { message: self.message.take().filter(|it| !it.trim().is_empty()) }
            }
            DecisionName::Respond => {
                Decision::Respond { message: self.message.take().ok_or_else(|| needs("message"))? }
            }
            DecisionName::Happened => {
                let result = self.result.take().unwrap_or_else(|| serde_json::Value::Null.into());
                Decision::Happened { result }
            }
            DecisionName::DidNotHappen => Decision::DidNotHappen,
            DecisionName::Same => {
                Decision::Same { effect: self.effect.take().ok_or_else(|| needs("effect"))? }
            }
            DecisionName::New => Decision::New,
            DecisionName::Dismiss => return self.check_nothing_is_left().map(|()| None),
        };
        self.check_nothing_is_left().map(|()| Some(decision))
    }

    fn check_nothing_is_left(&self) -> Result<(), Problem> {
        // To approve with `args` is to mean an edit, and must not run the call as it was.
        let left = [
            ("name", self.name.is_some()),
            ("args", self.args.is_some()),
            ("message", self.message.is_some()),
            ("result", self.result.is_some()),
            ("effect", self.effect.is_some()),
        ];
        match left.into_iter().find(|(_, is_given)| *is_given) {
            Some((field, _)) => Err(Problem::invalid(format!("this decision takes no `{field}`"))),
            None => Ok(()),
        }
    }
}
