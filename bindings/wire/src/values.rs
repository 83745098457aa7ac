//! The SDK's values, in the shapes that hosts want.

use std::time::UNIX_EPOCH;

use leeway::ledger::Timestamp;
use leeway::loops::Alarm;
use leeway::reviews::{Action, Question, ReviewStatus};
use leeway::{Arguments, Json, Notes, Outcome, Review, RunId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Any JSON value, read as a model reads it. Unlike a `String`, it takes half a surrogate pair.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(from = "Json")]
pub(crate) struct Text(pub(crate) String);

impl From<Json> for Text {
    fn from(json: Json) -> Self {
        Self(json.as_prose().into_owned())
    }
}

/// An [`Outcome`], whose message may be any text.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Done(Json),
    NotApplied(Text),
    Failed(Text),
    CutOff(Text),
    Abandoned(Text),
}

impl From<Ending> for Outcome {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Done(result) => Self::Done(result),
            Ending::NotApplied(why) => Self::NotApplied(why.0),
            Ending::Failed(why) => Self::Failed(why.0),
            Ending::CutOff(why) => Self::CutOff(why.0),
            Ending::Abandoned(why) => Self::Abandoned(why.0),
        }
    }
}

/// [`Notes`], with the words that go before and after the result.
#[derive(Serialize)]
pub(crate) struct NotesView {
    alarm: Option<Alarm>,
    edited: Option<Action>,
    before: String,
    after: String,
}

impl From<Notes> for NotesView {
    fn from(notes: Notes) -> Self {
        // What goes before is JSON and fixed words, so it has no NUL of its own.
        let worded = notes.around("\0");
        let (before, after) = worded.split_once('\0').unwrap_or_default();
        Self {
            alarm: notes.alarm,
            edited: notes.edited,
            before: before.into(),
            after: after.into(),
        }
    }
}

/// A [`Review`], with what every kind of question has.
#[derive(Debug, Serialize)]
pub(crate) struct ReviewView {
    run: RunId,
    message: String,
    tool: Option<String>,
    arguments: Option<Arguments>,
    review: Review,
}

impl From<Review> for ReviewView {
    fn from(mut review: Review) -> Self {
        // The ledger says so only once the run's worker has noticed.
        let now = UNIX_EPOCH.elapsed().map(|since| Timestamp::default().after(since));
        if review.is_open() && review.has_expired(now.unwrap_or_default()) {
            review.status = ReviewStatus::Expired;
        }
        let question = &review.question;
        let call = || (question.tool().into(), question.arguments().clone());
        let (tool, arguments) = (!matches!(question, Question::Drift(_))).then(call).unzip();
        Self { run: review.id.run.clone(), message: question.to_string(), tool, arguments, review }
    }
}

pub(crate) fn views(reviews: Vec<Review>) -> Vec<ReviewView> {
    reviews.into_iter().map(Into::into).collect()
}
