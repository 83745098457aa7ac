//! What handlers take from a request. Whatever does not fit is a [`Problem`] that names it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use axum::body::{Bytes, HttpBody};
use axum::extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use axum::{Json, RequestExt, RequestPartsExt};
use leeway::ledger::SHARED_PREFIX;
use serde::de::DeserializeOwned;

use crate::access::Decider;
use crate::problem::Problem;
use crate::server::READ_TIMEOUT;

/// Room for the largest arguments that an edit may have.
const MAX_BODY_BYTES: usize = leeway::json::MAX_BYTES + (1 << 20);

/// The id in the path. A page has it in the query, as `id`, since a browser would take a run called
/// `..` out of a path.
pub(crate) struct Id<T>(pub T);

/// The query. A form sends its empty fields too, so those count as left out.
pub(crate) struct Params<T>(pub T);

/// A JSON body, whatever its `Content-Type`. It is read only from somebody who may decide.
pub(crate) struct Submission<T> {
    pub by: String,
    pub body: T,
}

impl<S: Sync, T: FromStr<Err: Display>> FromRequestParts<S> for Id<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let id = match parts.extract::<Option<Path<String>>>().await.map_err(Problem::invalid)? {
            Some(Path(id)) => id,
            None => fields(&parts.uri)?.remove("id").ok_or(Problem::invalid("`id` is missing"))?,
        };
        // The ledgers that runs share are no runs, and one of them holds a secret.
        if id.starts_with(SHARED_PREFIX) {
            let why = format!("there is no run `{id}` in this store");
            return Err(Problem::new(StatusCode::NOT_FOUND, "run_not_found", why));
        }
        id.parse().map(Self).map_err(Problem::invalid)
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = serde_urlencoded::to_string(fields(&parts.uri)?).map_err(Problem::invalid)?;
        let query = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        let invalid = |error: serde_path_to_error::Error<_>| {
            Problem::invalid(format!("in `{}`, {}", error.path(), error.inner()))
        };
        serde_path_to_error::deserialize(query).map(Self).map_err(invalid)
    }
}

fn fields(uri: &Uri) -> Result<BTreeMap<String, String>, Problem> {
    let Query::<Vec<(String, String)>>(all) = Query::try_from_uri(uri).map_err(Problem::invalid)?;
    Ok(all.into_iter().filter(|(_, value)| !value.is_empty()).collect())
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Submission<T> {
    type Rejection = Problem;

    async fn from_request(mut request: Request, _: &S) -> Result<Self, Problem> {
        let Decider(by) = request.extract_parts().await?;
        let bytes = read_body(request, MAX_BODY_BYTES).await?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let Json(body) = Json::from_bytes(text).map_err(Problem::invalid)?;
        Ok(Self { by, body })
    }
}

pub(crate) async fn read_body(mut request: Request, most: usize) -> Result<Bytes, Problem> {
    let why = format!("a request may take {most} bytes");
    let too_large = Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", why);
    if request.body().size_hint().lower() > most as u64 {
        return Err(too_large);
    }
    DefaultBodyLimit::max(most).apply(&mut request);
    match tokio::time::timeout(READ_TIMEOUT, request.extract::<Bytes, _>()).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(error)) if error.status() == too_large.status => Err(too_large),
        _ => Err(Problem::invalid("the request's body did not arrive")),
    }
}

/// `value`, which must be from 1 to `most`.
pub(crate) fn in_range(name: &str, value: u32, most: u32) -> Result<u32, Problem> {
    let why = || Problem::invalid(format!("`{name}` must be from 1 to {most}"));
    (1..=most).contains(&value).then_some(value).ok_or_else(why)
}

/// The name and the value of a label that is written as `NAME=VALUE`.
pub(crate) fn label(text: &str) -> Result<(&str, &str), Problem> {
    text.split_once('=').ok_or_else(|| Problem::invalid("`label` must be NAME=VALUE"))
}
