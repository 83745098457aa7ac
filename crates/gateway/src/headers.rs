//! What headers say about a request, and which of them are passed on.

use std::hash::{BuildHasher, Hasher, RandomState};

use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use leeway::Labels;
use leeway_formats::Dialect;
use percent_encoding::percent_decode;

use crate::error::GatewayError;
use crate::sender::RunName;

const LABELS: HeaderName = HeaderName::from_static("x-leeway-labels");
pub(crate) const STOP: HeaderName = HeaderName::from_static("x-leeway-stop");

/// Stands in for a request's credentials, so that no state is shared between two of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tenant(pub u64);

impl Tenant {
    pub fn of(dialect: &Dialect, request: &Parts, secret: &RandomState) -> Self {
        let mut hasher = secret.build_hasher();
        (dialect.hash_credentials)(request, &mut hasher);
        Self(hasher.finish())
    }

    /// Also keeps named runs apart. A turn is reported only when it is read, so a run that shared
    /// another's checkpoint would lose it.
    pub fn within_run(self, named: Option<RunName>, secret: &RandomState) -> Self {
        named.map_or(self, |name| Self(secret.hash_one((self, name))))
    }
}

/// The labels that a request gives its run. One that is malformed would miss its orders in silence.
pub(crate) fn labels(headers: &HeaderMap) -> Result<Labels, GatewayError> {
    let invalid = |why: &str| GatewayError::Labels(why.to_owned());
    let decode = |text: &[u8]| {
        let text = percent_decode(text.trim_ascii()).decode_utf8();
        text.map(String::from).map_err(|_| invalid("a label is not UTF-8"))
    };
    let lines = headers.get_all(LABELS).iter().map(HeaderValue::as_bytes);
    let items = lines.flat_map(|line| line.split(|&byte| byte == b','));
    let mut labels = Labels::new();
    for item in items.filter(|item| !item.trim_ascii().is_empty()) {
        let equals = item.iter().position(|&byte| byte == b'=');
        let equals = equals.ok_or_else(|| invalid("a label has no `=`"))?;
        let value = decode(&item[equals + 1..])?;
        if labels.insert(decode(&item[..equals])?, value.clone()).is_some_and(|it| it != value) {
            return Err(invalid("a label has two values"));
        }
    }
    leeway::check_labels(&labels).map_err(|error| invalid(&error.to_string()))?;
    Ok(labels)
}

/// Removes the headers that describe one connection, and those that are meant for Leeway.
pub(crate) fn strip_hop(headers: &mut HeaderMap) {
    const HOP: [&str; 12] = [
        "connection",
        "expect",
        "host",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "transfer-encoding",
        "upgrade",
        "x-leeway-labels",
        "x-leeway-run",
    ];
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<_> = listed.flat_map(|names| names.split(',')).map(str::trim).collect();
    let is_hop = |name: &&HeaderName| {
        HOP.contains(&name.as_str()) || listed.iter().any(|l| l.eq_ignore_ascii_case(name.as_str()))
    };
    for name in headers.keys().filter(is_hop).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}
