//! Trying a failed call again.

use std::sync::Arc;
use std::time::Duration;

use leeway_core::json::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Middleware, ModelHandler, ModelRequest, ToolHandler, ToolRequest};
use crate::{Error, Notes, Reply, host};

type Filter = Arc<dyn Fn(&Error) -> bool + Send + Sync>;

/// Tries a failed tool call or model call again, with exponential backoff and jitter.
///
/// A retry passes through the journal like any call, so one whose first try may have worked is
/// reconciled, compensated or put to a person. A refusal is never retried.
#[derive(Clone)]
pub struct Retry {
    retries: u32,
    first_delay: Duration,
    longest_delay: Duration,
    filter: Option<Filter>,
}

/// What ended a try. A binding tells this from its own exceptions.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The tool failed, and the journal can take the call again.
    Tool,
    /// The model failed.
    Model,
    /// Anything else, such as a refusal.
    Final,
}

impl FailureKind {
    /// Of a tool that failed.
    pub fn of_tool(is_safe_to_retry: bool, notes: &Notes) -> Self {
        // The model must get to hear of an alarm.
        if is_safe_to_retry && notes.alarm.is_none() { Self::Tool } else { Self::Final }
    }

    fn of(error: &Error) -> Self {
        match error {
            Error::Tool(failure) => Self::of_tool(failure.safe_to_retry, &failure.notes),
            Error::Model(_) => Self::Model,
            _ => Self::Final,
        }
    }
}

impl Retry {
    #[doc(hidden)]
    pub const RETRIES: u32 = 2;
    #[doc(hidden)]
    pub const FIRST_DELAY: Duration = Duration::from_secs(1);
    #[doc(hidden)]
    pub const LONGEST_DELAY: Duration = Duration::from_secs(60);

    /// Up to `retries` more tries, after about 1 second, 2, 4 and so on up to 60.
    pub fn new(retries: u32) -> Self {
        Self {
            retries,
            first_delay: Self::FIRST_DELAY,
            longest_delay: Self::LONGEST_DELAY,
            filter: None,
        }
    }

    /// Sets the first delay and the longest.
    #[must_use]
    pub fn backoff(self, first_delay: Duration, longest_delay: Duration) -> Self {
        Self { first_delay, longest_delay, ..self }
    }

    /// Retries only the failures that `is_transient` picks.
    #[must_use]
    pub fn only_if(self, is_transient: impl Fn(&Error) -> bool + Send + Sync + 'static) -> Self {
        Self { filter: Some(Arc::new(is_transient)), ..self }
    }

    /// How long to wait once `retried` retries have been made, or nothing if that was the last.
    /// It is up to a quarter shorter at random, so that workers do not return in step.
    pub fn delay(&self, retried: u32) -> Option<Duration> {
        let full =
            self.first_delay.saturating_mul(2u32.saturating_pow(retried)).min(self.longest_delay);
        let [jitter] = host::random();
        (retried < self.retries).then(|| full - full / 1024 * jitter.into())
    }

    /// The same, or nothing if such a failure is never retried.
    #[doc(hidden)]
    pub fn delay_after(&self, failure: FailureKind, retried: u32) -> Option<Duration> {
        self.delay(retried).filter(|_| failure != FailureKind::Final)
    }

    fn repeat<T>(&self, call: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
        let mut retried = 0;
        loop {
            let result = call();
            let Err(error) = &result else { return result };
            match self.delay_after(FailureKind::of(error), retried) {
                Some(delay) if self.filter.as_ref().is_none_or(|picks| picks(error)) => {
                    std::thread::sleep(delay)
                }
                _ => return result,
            }
            retried += 1;
        }
    }
}

impl Middleware for Retry {
    fn wrap_tool_call(
        &self,
        request: ToolRequest,
        handler: ToolHandler<'_>,
    ) -> Result<Reply, Error> {
        self.repeat(|| handler(request.clone()))
    }

    fn wrap_model_call(
        &self,
        request: ModelRequest,
        handler: ModelHandler<'_>,
    ) -> Result<Json, Error> {
        self.repeat(|| handler(request.clone()))
    }
}
