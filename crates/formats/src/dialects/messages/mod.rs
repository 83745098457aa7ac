//! Anthropic Messages.

mod held;
mod reply;
pub(super) mod request;
pub(super) mod route;
mod splice;

use serde_json::{Value, json};

use super::{chat, sse};
use crate::{Dialect, Provider};

const KEY_HEADER: &str = "x-api-key";
const TEXT_BLOCK: &str = "text";

static ANTHROPIC: Provider = Provider {
    name: "Anthropic",
    url: "https://api.anthropic.com",
    setting: "anthropic_upstream",
    key_prefix: "sk-ant-",
    key_header: Some(KEY_HEADER),
    serves_all: true,
};

pub(super) static DIALECT: Dialect = Dialect {
    name: "messages",
    is_route: route::is_route,
    side_routes: &["/messages/count_tokens"],
    is_client: route::is_client,
    provider: &ANTHROPIC,
    prepare: route::move_to_own_route,
    complete: route::name_model,
    held_history: Some(&held::Threads),
    note: request::note,
    second_try: Some(request::WITHOUT_THINKING),
    error_body,
    has_refusals: false,
    read_reply: reply::read_reply,
    splicer: &splice::MessagesSplicer,
    reply_id_prefix: "msg",
    stop: reply::stop,
    streamed_stop: reply::streamed_stop,
    stream_reader: |request| Box::new(reply::MessagesStream::new(request.has_thread)),
    read_progress: reply::read_progress,
    error_event: |error, _| sse::event(error).into(),
    ..chat::DIALECT
};

fn error_body(status: u16, _code: &str, message: &str) -> Value {
    let kind = match status {
        413 => "request_too_large",
        503 => "overloaded_error",
        504 => "timeout_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": message}})
}
