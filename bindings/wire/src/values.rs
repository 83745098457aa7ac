//! Values that a host sends in another shape than the SDK's.

use leeway::{Json, Outcome};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Any JSON value, read as a model reads it. Unlike a `String`, it takes half a surrogate pair.
#[derive(Deserialize, JsonSchema)]
#[serde(from = "Json")]
pub(crate) struct Text(pub(crate) String);

impl From<Json> for Text {
    fn from(json: Json) -> Self {
        Self(json.as_prose().into_owned())
    }
}

/// State that a host keeps between requests, and sends back as it got it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, bound = "", rename = "State", description = "")]
pub(crate) struct State<T>(#[schemars(with = "Json")] pub(crate) T);

/// How a tool ended.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Ending {
    outcome: OutcomeKind,
    /// The result if it is done, and else the reason.
    content: Json,
    /// The names of the errors behind a failure.
    #[serde(default)]
    causes: Vec<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OutcomeKind {
    Done,
    NotApplied,
    Failed,
    CutOff,
    Abandoned,
}

impl From<Ending> for Outcome {
    fn from(Ending { outcome, content, causes }: Ending) -> Self {
        let why = || content.as_prose().into_owned();
        let outcome = match outcome {
            OutcomeKind::Done => Self::Done(content),
            OutcomeKind::NotApplied => Self::NotApplied(why()),
            OutcomeKind::Failed => Self::Failed(why()),
            OutcomeKind::CutOff => Self::CutOff(why()),
            OutcomeKind::Abandoned => Self::Abandoned(why()),
        };
        outcome.caused_by(causes.into_iter().map(|cause| cause.0))
    }
}
