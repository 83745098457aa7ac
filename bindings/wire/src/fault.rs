//! Errors, as a host turns them into its own.

use std::io;
use std::path::Path;

use leeway::config::with_suggestion;
use leeway::loops::Alarm;
use leeway::{Error, Json, ReadError, Refusal};
use serde::Serialize;

use crate::values::ReviewView;

/// Why a request failed.
#[derive(Debug, Serialize)]
pub struct Fault(Box<Details>);

#[derive(Debug, Default, Serialize)]
struct Details {
    code: &'static str,
    /// What picks the host's class: the code, or one word for several codes.
    family: &'static str,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    alarm: Option<Alarm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    review: Option<ReviewView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    recorded: Option<Json>,
}

impl Fault {
    /// As `{"code", "message", …}`.
    pub fn json(&self) -> String {
        serde_json::to_string(self).expect("it holds only text and JSON")
    }

    pub(crate) fn new(code: &'static str, message: impl ToString) -> Self {
        Self(Box::new(Details {
            code,
            family: code,
            message: message.to_string(),
            ..Details::default()
        }))
    }

    pub(crate) fn file(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        let action = format!("{verb} {}", path.display());
        move |cause| Self::new("io_failed", format!("cannot {action}: {cause}"))
    }

    pub(crate) fn with_alarm(mut self, alarm: Option<Alarm>) -> Self {
        self.0.alarm = self.0.alarm.take().or(alarm);
        self
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Error::Invalid(message.to_string()).into()
    }
}

impl<E: SdkError> From<E> for Fault {
    fn from(error: E) -> Self {
        let error = error.into();
        let Self(mut details) = Self::new(error.code(), &error);
        match error {
            Error::Refused(Refusal::LoopBlocked(alarm)) => details.alarm = Some(*alarm),
            Error::Refused(Refusal::Duplicate { result, .. }) => details.result = Some(result),
            Error::Refused(Refusal::Conflict { recorded, .. }) => {
                details.recorded = Some(recorded.into());
            }
            Error::NeedsReview(review) => details.review = Some((*review).into()),
            Error::Decision(_) => details.family = "decision",
            Error::Store(_) => details.family = "store",
            Error::Audit(_) => details.family = "audit",
            _ => {}
        }
        Self(details)
    }
}

/// The errors that have a code of the SDK's.
pub trait SdkError: Into<Error> {}

impl SdkError for Error {}
impl SdkError for Refusal {}
impl SdkError for leeway::config::ConfigError {}
impl SdkError for leeway::json::ArgumentsError {}
impl SdkError for leeway::ledger::InvalidRunId {}
impl SdkError for leeway::reviews::InvalidReviewId {}

impl From<ReadError> for Fault {
    fn from(error: ReadError) -> Self {
        Self::new("invalid_transcript", error)
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        // The position is in a text that the user never sees.
        let position = format!(" at line {} column {}", error.line(), error.column());
        Self::invalid(with_suggestion(error.to_string().trim_end_matches(&position)))
    }
}
