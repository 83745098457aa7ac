//! Errors, as a host turns them into its own.

use std::io;
use std::path::Path;

use leeway::config::SettingError;
use leeway::loops::Alarm;
use leeway::{Error, Json, ReadError, Refusal};
use schemars::JsonSchema;
use serde::Serialize;

use crate::control::Order;
use crate::records::Review;

/// Why a request failed.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Fault(Box<Details>);

#[derive(Debug, Default, Serialize, JsonSchema)]
#[schemars(inline)]
struct Details {
    code: &'static str,
    /// The name of the host's exception.
    class: &'static str,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    alarm: Option<Alarm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    review: Option<Review>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    recorded: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    is_done: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    order: Option<Order>,
}

impl Fault {
    /// As `{"code", "message", …}`.
    pub fn json(&self) -> String {
        serde_json::to_string(self).expect("it holds only text and JSON")
    }

    pub(crate) fn new(code: &'static str, message: impl ToString) -> Self {
        Self(Box::new(Details {
            code,
            class: "LeewayError",
            message: message.to_string(),
            ..Details::default()
        }))
    }

    pub(crate) fn file(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        let action = format!("{verb} {}", path.display());
        move |cause| Self::new("io_failed", format!("cannot {action}: {cause}"))
    }

    /// For a refusal that raised an alarm, whose advice the model must read too.
    pub(crate) fn with_alarm(mut self, alarm: Option<Alarm>) -> Self {
        if let Some(alarm) = alarm.filter(|_| self.0.alarm.is_none()) {
            self.0.message = format!("{}\n\n{}", self.0.message, alarm.advice);
            self.0.alarm = Some(alarm);
        }
        self
    }

    /// With more for the model to read.
    pub(crate) fn adding(mut self, words: &str) -> Self {
        self.0.message = format!("{}\n\n{words}", self.0.message);
        self
    }

    pub(crate) fn of_decision(message: String) -> Self {
        Self(Box::new(Details {
            code: "error",
            class: "DecisionError",
            message,
            ..Details::default()
        }))
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Error::Invalid(message.to_string()).into()
    }
}

impl<E: SdkError> From<E> for Fault {
    fn from(error: E) -> Self {
        let error = error.into();
        let Self(mut details) = Self::new(error.code(), &error);
        details.class = class_of(&error);
        match error {
            Error::Refused(Refusal::LoopBlocked(alarm)) => details.alarm = Some(*alarm),
            Error::Refused(
                Refusal::Duplicate { result, .. } | Refusal::AlreadyDone { result, .. },
            ) => details.result = Some(result),
            Error::Refused(Refusal::Conflict { recorded, .. }) => {
                details.recorded = Some(recorded.into());
            }
            Error::Refused(Refusal::Denied { rule, .. }) => details.rule = Some(rule),
            Error::Refused(Refusal::KeyHeld { key, is_done, .. }) => {
                details.key = Some(key);
                details.is_done = Some(is_done);
            }
            Error::Refused(Refusal::Halted(halt)) => details.order = Some(halt.order.into()),
            Error::NeedsReview(review) => details.review = Some((*review).into()),
            _ => {}
        }
        Self(details)
    }
}

fn class_of(error: &Error) -> &'static str {
    match error {
        Error::Refused(Refusal::LoopBlocked(_)) => "LoopBlocked",
        Error::Refused(Refusal::Rejected { .. } | Refusal::Expired { .. }) => "Rejected",
        Error::Refused(Refusal::Duplicate { .. } | Refusal::AlreadyDone { .. }) => "Duplicate",
        Error::Refused(Refusal::Conflict { .. }) => "Conflict",
        Error::Refused(Refusal::Denied { .. }) => "Denied",
        Error::Refused(Refusal::Halted(halt)) if halt.is_pause() => "Paused",
        Error::Refused(Refusal::Halted(_)) => "Stopped",
        Error::Refused(Refusal::KeyHeld { .. }) => "KeyHeld",
        Error::Refused(_) => "Refused",
        Error::NeedsReview(_) => "NeedsReview",
        Error::CallLimit { .. } => "CallLimitReached",
        Error::Call(_) | Error::Arguments(_) => "InvalidCall",
        Error::RunBusy { .. } => "RunBusy",
        Error::RunClosed(_) | Error::LeaseLost(_) => "RunClosed",
        Error::RunErased(_) => "RunErased",
        Error::Decision(_) => "DecisionError",
        Error::Store(_) => "StoreError",
        Error::Audit(_) => "AuditError",
        _ if error.code() == "invalid_setting" => "InvalidSetting",
        _ => "LeewayError",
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
        Self::new("invalid_transcript", format!("`transcript` cannot be read: {error}"))
    }
}

impl From<SettingError> for Fault {
    fn from(mut error: SettingError) -> Self {
        // The user has written neither the operation's name, nor these around their own arguments.
        let is_wrapped =
            error.path.len() > 2 && ["settings", "response", "runs"].contains(&&*error.path[1]);
        error.path.drain(..error.path.len().min(if is_wrapped { 2 } else { 1 }));
        Self::invalid(error)
    }
}
