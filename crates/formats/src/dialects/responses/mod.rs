//! OpenAI Responses.

mod held;
mod reply;
pub(super) mod request;

use super::{chat, mixed, sse};
use crate::Dialect;
use crate::dialect::path_before;
use crate::provider::hash_keys;

pub(super) const TEXT_BLOCK: &str = "input_text";

pub(super) static DIALECT: Dialect = Dialect {
    name: "responses",
    is_route: |request| path_before(request, "/responses").is_some(),
    is_client: |_| false,
    provider: &chat::OPENAI,
    hash_credentials: hash_keys,
    prepare: |_| {},
    transcript_field: "input",
    read_lone_text: Some(request::read_lone_text),
    read_message: mixed::read_message,
    read_field: mixed::read_field,
    complete: |_, _| {},
    held_history: Some(&held::StoredResponses),
    note: |body, message, text| mixed::note(TEXT_BLOCK, body, message, text),
    replace_result: |body, message, old, new| mixed::replace(TEXT_BLOCK, body, message, old, new),
    repair: mixed::repair,
    is_signed: mixed::is_signed,
    second_try: None,
    error_body: chat::error_body,
    reply_id_prefix: "resp",
    stop: reply::stop,
    streamed_stop: reply::streamed_stop,
    read_reply: mixed::read_reply,
    stream_type: sse::MEDIA_TYPE,
    framing: sse::framing,
    stream_reader: || Box::<reply::ResponsesStream>::default(),
    read_progress: reply::read_progress,
    error_event: reply::error_event,
};
