//! Responses, and what went wrong with a request.

use bytes::Bytes;
use http_body_util::Full;
use hyper::StatusCode;
use hyper::header::{self, HeaderName, HeaderValue};
use serde::Serialize;

pub(crate) type Reply = hyper::Response<Full<Bytes>>;

/// Nothing loads from elsewhere, and no script runs but our own file.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Debug)]
pub(crate) struct Problem {
    pub status: StatusCode,
    pub code: &'static str,
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into() }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message.to_string())
    }

    pub fn to_json(&self) -> Reply {
        let error = serde_json::json!({"error": {"code": self.code, "message": self.message}});
        self.mark(json(&error))
    }

    /// Gives `reply` the status of this problem.
    pub fn mark(&self, mut reply: Reply) -> Reply {
        *reply.status_mut() = self.status;
        match self.status {
            StatusCode::UNAUTHORIZED => with(reply, header::WWW_AUTHENTICATE, "Bearer"),
            _ => reply,
        }
    }
}

impl From<leeway::Error> for Problem {
    fn from(error: leeway::Error) -> Self {
        let status = match (&error, error.code()) {
            (_, "run_not_found" | "review_not_found") => StatusCode::NOT_FOUND,
            (_, "already_decided" | "review_closed") => StatusCode::CONFLICT,
            (_, "invalid_decision" | "invalid_arguments") => StatusCode::UNPROCESSABLE_ENTITY,
            (leeway::Error::Store(_), _) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.code(), error.to_string())
    }
}

pub(crate) fn of(media_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Reply::new(Full::new(body.into()));
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    reply.headers_mut().extend(headers.map(|(name, it)| (name, HeaderValue::from_static(it))));
    reply
}

pub(crate) fn json(value: &impl Serialize) -> Reply {
    of("application/json", serde_json::to_vec(value).expect("the API's values always serialise"))
}

pub(crate) fn html(markup: maud::Markup) -> Reply {
    of("text/html; charset=utf-8", markup.into_string())
}

pub(crate) fn with(mut reply: Reply, name: HeaderName, value: &str) -> Reply {
    reply.headers_mut().extend(HeaderValue::try_from(value).map(|value| (name, value)));
    reply
}
