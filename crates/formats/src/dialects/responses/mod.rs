//! OpenAI Responses.

mod held;
mod reply;
pub(super) mod request;
mod splice;

use super::{chat, mixed};
use crate::Dialect;
use crate::dialect::path_before;

pub(super) const TEXT_BLOCK: &str = "input_text";

pub(super) static DIALECT: Dialect = Dialect {
    name: "responses",
    is_route: |request| path_before(request, "/responses").is_some(),
    side_routes: &["/responses/compact", "/responses/input_tokens"],
    transcript_field: "input",
    read_lone_text: Some(request::read_lone_text),
    complete: |_, _| {},
    held_history: Some(&held::StoredResponses),
    note: |body, message, text| mixed::note(TEXT_BLOCK, body, message, text),
    replace_result: |body, message, old, new| mixed::replace(TEXT_BLOCK, body, message, old, new),
    reply_id_prefix: "resp",
    stop: reply::stop,
    streamed_stop: reply::streamed_stop,
    stream_reader: |_| Box::<reply::ResponsesStream>::default(),
    read_progress: reply::read_progress,
    error_event: reply::error_event,
    splicer: &splice::ResponsesSplicer,
    ..chat::DIALECT
};
