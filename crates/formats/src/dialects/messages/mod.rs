//! Anthropic Messages.

mod reply;
pub(super) mod request;
pub(super) mod route;

use serde_json::{Value, json};

use super::{mixed, sse};
use crate::provider::hash_keys;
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
    is_client: route::is_client,
    provider: &ANTHROPIC,
    hash_credentials: hash_keys,
    prepare: route::move_to_own_route,
    transcript_field: "messages",
    read_lone_text: None,
    read_message: mixed::read_message,
    read_field: mixed::read_field,
    complete: |_, _| {},
    held_history: None,
    note: request::note,
    replace_result: |body, message, old, new| mixed::replace(TEXT_BLOCK, body, message, old, new),
    repair: mixed::repair,
    is_signed: mixed::is_signed,
    second_try: Some(request::WITHOUT_THINKING),
    error_body,
    reply_id_prefix: "msg",
    stop: reply::stop,
    streamed_stop: reply::streamed_stop,
    read_reply: mixed::read_reply,
    stream_type: sse::MEDIA_TYPE,
    framing: sse::framing,
    stream_reader: || Box::<reply::MessagesStream>::default(),
    read_progress: reply::read_progress,
    error_event: |error, _| sse::named(error).into(),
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
