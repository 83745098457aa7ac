//! Trying a failed call again.

use std::sync::Arc;
use std::time::Duration;

use leeway_core::json::Json;

use super::{Middleware, ModelHandler, ModelRequest, ToolHandler, ToolRequest};
use crate::{Error, Reply, host};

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

impl Retry {
    /// Up to `retries` more tries, after about 1 second, 2, 4 and so on up to 60.
    pub fn new(retries: u32) -> Self {
        let (first_delay, longest_delay) = (Duration::from_secs(1), Duration::from_secs(60));
        Self { retries, first_delay, longest_delay, filter: None }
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

    fn repeat<T>(&self, call: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
        let mut retried = 0;
        loop {
            match (call(), self.delay(retried)) {
                (Err(error), Some(delay)) if self.may_pass(&error) => std::thread::sleep(delay),
                (result, _) => return result,
            }
            retried += 1;
        }
    }

    fn may_pass(&self, error: &Error) -> bool {
        let is_a_failure = match error {
            // The model must get to hear of an alarm.
            Error::Tool(failure) => failure.safe_to_retry && failure.notes.alarm.is_none(),
            error => matches!(error, Error::Model(_)),
        };
        is_a_failure && self.filter.as_ref().is_none_or(|is_transient| is_transient(error))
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
