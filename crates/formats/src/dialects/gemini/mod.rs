//! Google's Gemini API, and the same on Vertex AI.

mod reply;
pub(super) mod request;
mod splice;

use http::request::Parts;
use serde_json::{Value, json};

use super::{chat, sse};
use crate::{Dialect, Provider, Screened};

const KEY_HEADER: &str = "x-goog-api-key";
const STREAMED: &str = "streamGenerateContent";

static GOOGLE: Provider = Provider {
    name: "Google",
    url: "https://generativelanguage.googleapis.com",
    setting: "gemini_upstream",
    key_prefix: "AIza",
    key_header: Some(KEY_HEADER),
    serves_all: false,
};

pub(super) static DIALECT: Dialect = Dialect {
    name: "gemini",
    is_route: |request| matches!(target(request), Some((_, "generateContent" | STREAMED))),
    is_client: |request| {
        request.headers.contains_key(KEY_HEADER) || request.uri.path().starts_with("/v1beta/")
    },
    provider: &GOOGLE,
    transcript_field: "contents",
    read_message: request::read_message,
    read_field: request::read_field,
    complete,
    note: request::note,
    replace_result: request::replace_result,
    repair: |_, _| None,
    is_signed: |_| false,
    error_body,
    has_refusals: false,
    reply_id_prefix: "resp",
    stop: reply::stop,
    streamed_stop: |stop| sse::unnamed(reply::stop(stop)).into(),
    read_reply: reply::read_reply,
    stream_reader: |_| Box::<reply::GeminiStream>::default(),
    read_progress: reply::read_progress,
    splicer: &splice::GeminiSplicer,
    ..chat::DIALECT
};

/// The model and the method that a path names, as in `/v1beta/models/NAME:METHOD`.
fn target(request: &Parts) -> Option<(&str, &str)> {
    let (before, last) = request.uri.path().rsplit_once('/')?;
    let target = last.rsplit_once(':').or_else(|| last.rsplit_once("%3A"));
    // The service behind a Google account's sign-in wraps these bodies, and names no model here.
    target.filter(|_| !before.is_empty())
}

fn complete(request: &Parts, screened: &mut Screened) {
    let (model, method) = target(request).unwrap_or_default();
    let has_events = request.uri.query().is_some_and(|it| it.split('&').any(|it| it == "alt=sse"));
    screened.fields.model = model.into();
    screened.fields.stream = method == STREAMED && has_events;
    screened.fields.wants_a_list = method == STREAMED && !has_events;
}

fn error_body(status: u16, _code: &str, message: &str) -> Value {
    let kind = match status {
        403 => "PERMISSION_DENIED",
        503 => "UNAVAILABLE",
        408 | 504 => "DEADLINE_EXCEEDED",
        500.. => "INTERNAL",
        _ => "INVALID_ARGUMENT",
    };
    json!({"error": {"code": status, "message": message, "status": kind}})
}
