//! The errors that the gateway itself answers with.

use std::time::Duration;

use hyper::header::{self, HeaderValue};
use hyper::{Response, StatusCode};
use leeway::control::Halt;
use leeway_formats::{Dialect, HoldError, MAX_NESTING};
use serde_json::Value;

use crate::relay::{Outgoing, own_response};

#[derive(Debug, thiserror::Error)]
pub(crate) enum GatewayError {
    #[error("the request body is larger than the limit of {0} MiB (`max_body_mb`)")]
    TooLarge(usize),
    #[error("the request body is nested more than {MAX_NESTING} levels deep")]
    TooDeep,
    #[error("too many large requests are in flight (`max_in_flight_mb`); try again")]
    Busy,
    #[error("the request body did not arrive whole")]
    Incomplete,
    #[error("WebSockets are not screened; use HTTP")]
    Upgrade,
    #[error("this is a gateway to one provider and not a general proxy; set it as the base URL")]
    NotAProxy,
    #[error(
        "this key does not look like one of {0}'s, so it was not sent there; \
         start the gateway with --upstream and your provider's URL"
    )]
    ForeignKey(&'static str),
    #[error(
        "the previous response was a stop that this gateway no longer remembers; \
         send the whole conversation again, without naming that response"
    )]
    ForgottenStop,
    #[error("`x-leeway-labels` must be NAME=VALUE, with commas between: {0}")]
    Labels(String),
    #[error("{}", .0.cause())]
    Halted(Box<Halt>),
    #[error("{0}")]
    Stopped(String),
    #[error(
        "a reply that is fetched later cannot be guarded; send the request without `background`"
    )]
    Background,
    #[error("the upstream's reply was held back: {0}")]
    Unguardable(String),
    #[error("the reply was held back, since its calls cannot be journalled: {0}")]
    Store(String),
    #[error("cannot reach the upstream {host}: {cause}")]
    Unreachable { host: String, cause: String },
    #[error("the upstream's reply broke off")]
    BrokenOff,
    #[error("the upstream sent nothing for {0:?} (`idle_timeout_secs`)")]
    Silent(Duration),
}

impl From<HoldError> for GatewayError {
    fn from(error: HoldError) -> Self {
        Self::Unguardable(error.to_string())
    }
}

impl GatewayError {
    fn status_and_code(&self) -> (StatusCode, &'static str) {
        match self {
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "request_too_large"),
            Self::TooDeep => (StatusCode::BAD_REQUEST, "request_too_deep"),
            Self::Busy => (StatusCode::SERVICE_UNAVAILABLE, "gateway_busy"),
            Self::Incomplete => (StatusCode::REQUEST_TIMEOUT, "request_incomplete"),
            Self::Upgrade => (StatusCode::UPGRADE_REQUIRED, "websocket_unsupported"),
            Self::NotAProxy => (StatusCode::BAD_REQUEST, "not_a_proxy"),
            Self::ForeignKey(_) => (StatusCode::BAD_REQUEST, "foreign_key"),
            Self::ForgottenStop => (StatusCode::BAD_REQUEST, "previous_response_not_found"),
            Self::Labels(_) => (StatusCode::BAD_REQUEST, "invalid_labels"),
            Self::Halted(halt) if halt.is_pause() => (StatusCode::SERVICE_UNAVAILABLE, halt.code()),
            Self::Halted(halt) => (StatusCode::FORBIDDEN, halt.code()),
            Self::Stopped(_) => (StatusCode::BAD_REQUEST, "stopped"),
            Self::Background => (StatusCode::BAD_REQUEST, "background_unguarded"),
            Self::Unguardable(_) => (StatusCode::BAD_GATEWAY, "reply_unreadable"),
            Self::Store(_) => (StatusCode::SERVICE_UNAVAILABLE, "store_unavailable"),
            Self::Unreachable { .. } | Self::BrokenOff => {
                (StatusCode::BAD_GATEWAY, "upstream_failed")
            }
            Self::Silent(_) => (StatusCode::GATEWAY_TIMEOUT, "upstream_timeout"),
        }
    }

    pub fn body(&self, dialect: &Dialect) -> Value {
        let (status, code) = self.status_and_code();
        let message =
            if let Self::Stopped(words) = self { words.clone() } else { format!("Leeway: {self}") };
        (dialect.error_body)(status.as_u16(), code, &message)
    }

    pub fn response(&self, dialect: &Dialect) -> Response<Outgoing> {
        let mut response = own_response("application/json", self.body(dialect).to_string());
        *response.status_mut() = self.status_and_code().0;
        if response.status() == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(1));
        }
        response
    }
}
