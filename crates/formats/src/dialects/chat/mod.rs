//! OpenAI Chat Completions.

pub(crate) mod reply;
pub(super) mod request;
mod splice;

use serde_json::{Value, json};

use super::{messages, mixed, sse};
use crate::dialect::path_before;
use crate::provider::hash_keys;
use crate::{Dialect, Provider};

pub(super) const ROUTE: &str = "/chat/completions";
const TEXT_BLOCK: &str = "text";

pub(super) static OPENAI: Provider = Provider {
    name: "OpenAI",
    url: "https://api.openai.com",
    setting: "openai_upstream",
    key_prefix: "sk-",
    key_header: None,
    serves_all: false,
};

pub(super) static DIALECT: Dialect = Dialect {
    name: "chat",
    is_route: |request| path_before(request, ROUTE).is_some(),
    side_routes: &[],
    is_client: |_| false,
    provider: &OPENAI,
    hash_credentials: hash_keys,
    prepare: |_| {},
    transcript_field: "messages",
    read_lone_text: None,
    read_message: mixed::read_message,
    read_field: mixed::read_field,
    complete: messages::route::claim_by_shape,
    held_history: None,
    note: |body, message, text| mixed::note(TEXT_BLOCK, body, message, text),
    replace_result: |body, message, old, new| mixed::replace(TEXT_BLOCK, body, message, old, new),
    repair: mixed::repair,
    is_signed: mixed::is_signed,
    second_try: None,
    error_body,
    has_refusals: true,
    reply_id_prefix: "chatcmpl",
    stop: reply::stop,
    streamed_stop: reply::streamed_stop,
    read_reply: mixed::read_reply,
    stream_type: sse::MEDIA_TYPE,
    framing: sse::framing,
    stream_reader: |_| Box::<reply::ChatStream>::default(),
    read_progress: reply::read_progress,
    error_event: |error, _| sse::unnamed(error).into(),
    splicer: &splice::ChatSplicer,
};

pub(super) fn error_body(status: u16, code: &str, message: &str) -> Value {
    let kind = if status >= 500 { "server_error" } else { "invalid_request_error" };
    json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
}
