//! What went wrong with a request.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct Problem {
    #[serde(skip)]
    pub status: StatusCode,
    /// The same in every version.
    code: &'static str,
    pub message: String,
}

/// Nothing was changed, unless the store failed in mid-write.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ErrorBody {
    error: Problem,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        Self { status, code, message: message.to_string() }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub fn unauthorized(message: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
    }

    pub fn with_body(&self, body: impl IntoResponse) -> Response {
        let is_unauthorized = self.status == StatusCode::UNAUTHORIZED;
        let challenge = is_unauthorized.then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, body).into_response()
    }
}

/// The response carries the problem, so that a person can be shown a page in place of the JSON.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        self.with_body((Extension(self.clone()), Json(ErrorBody { error: self.clone() })))
    }
}

impl From<leeway::Error> for Problem {
    fn from(error: leeway::Error) -> Self {
        let status = match (&error, error.code()) {
            (_, "run_not_found" | "review_not_found") => StatusCode::NOT_FOUND,
            (_, "already_decided" | "review_closed" | "review_changed") => StatusCode::CONFLICT,
            (_, "invalid_decision" | "invalid_arguments") => StatusCode::UNPROCESSABLE_ENTITY,
            (leeway::Error::Store(_), _) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.code(), error)
    }
}
