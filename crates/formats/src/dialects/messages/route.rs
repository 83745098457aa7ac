//! Which requests are Anthropic's. Some come on the route of Chat Completions.

use http::header::{HeaderName, HeaderValue};
use http::request::Parts;

use super::{DIALECT, KEY_HEADER};
use crate::Screened;
use crate::dialect::path_before;
use crate::dialects::chat;

const ROUTE: &str = "/v1/messages";
const VERSION: HeaderName = HeaderName::from_static("anthropic-version");
/// Anthropic requires a version, which a client of the chat route may not send.
const FIRST_VERSION: HeaderValue = HeaderValue::from_static("2023-06-01");

pub(super) fn is_route(request: &Parts) -> bool {
    path_before(request, ROUTE).is_some()
        || model_on_vertex(request).is_some()
        || (path_before(request, chat::ROUTE).is_some() && request.headers.contains_key(VERSION))
}

/// Vertex AI names the model in the path, and counts tokens as if by a model of that name.
fn model_on_vertex(request: &Parts) -> Option<&str> {
    let path = path_before(request, ":rawPredict").or(path_before(request, ":streamRawPredict"))?;
    let (_, model) = path.split_once("/publishers/anthropic/models/")?;
    (model != "count-tokens").then_some(model)
}

pub(super) fn name_model(request: &Parts, screened: &mut Screened) {
    if let Some(model) = model_on_vertex(request) {
        screened.fields.model = model.into();
    }
}

pub(super) fn is_client(request: &Parts) -> bool {
    request.headers.contains_key(VERSION)
        || request.headers.contains_key(KEY_HEADER)
        || request.uri.path().contains(ROUTE)
}

/// Takes over a request on the chat route whose body has Anthropic's shape.
pub(crate) fn claim_by_shape(_: &Parts, screened: &mut Screened) {
    let fields = &screened.fields;
    if screened.after.has_results_from_user || (fields.has_system && fields.has_max_tokens) {
        screened.dialect = &DIALECT;
    }
}

pub(super) fn move_to_own_route(request: &mut Parts) {
    let Some(prefix) = path_before(request, chat::ROUTE) else { return };
    let query = request.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    if let Ok(uri) = format!("{}{ROUTE}{query}", prefix.trim_end_matches("/v1")).parse() {
        request.uri = uri;
        request.headers.entry(VERSION).or_insert(FIRST_VERSION);
    }
}
