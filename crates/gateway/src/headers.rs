//! What headers say about a request, and which of them are passed on.

use std::fmt;
use std::hash::{BuildHasher, Hasher, RandomState};

use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use leeway::{Labels, RunId};
use leeway_formats::{Dialect, WatchedConversation};
use percent_encoding::percent_decode;

use crate::error::GatewayError;

const RUN: HeaderName = HeaderName::from_static("x-leeway-run");
const LABELS: HeaderName = HeaderName::from_static("x-leeway-labels");
pub(crate) const STOP: HeaderName = HeaderName::from_static("x-leeway-stop");
/// Ours, then Claude Code's, then Codex's in its two spellings.
static RUN_NAMES: [HeaderName; 6] = [
    RUN,
    HeaderName::from_static("x-claude-code-session-id"),
    HeaderName::from_static("session-id"),
    HeaderName::from_static("session_id"),
    HeaderName::from_static("thread-id"),
    HeaderName::from_static("thread_id"),
];
/// What Claude Code and Codex send only with a subagent's requests.
const SUBAGENT_MARKS: [&str; 3] =
    ["x-claude-code-agent-id", "x-claude-code-parent-agent-id", "x-openai-subagent"];
const LONGEST_RUN_NAME: usize = 256;

/// Stands in for a request's credentials, so that no state is shared between two of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tenant(pub u64);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RunName {
    Header(String),
    Opening(u64),
}

impl Tenant {
    pub fn of(dialect: &Dialect, request: &Parts, secret: &RandomState) -> Self {
        let mut hasher = secret.build_hasher();
        (dialect.hash_credentials)(request, &mut hasher);
        Self(hasher.finish())
    }

    /// Also keeps named runs apart. A turn is reported only when it is read, so a run that shared
    /// another's checkpoint would lose it.
    pub fn within_run(self, headers: &HeaderMap, secret: &RandomState) -> Self {
        named_run(headers).map_or(self, |name| Self(secret.hash_one((self, name))))
    }
}

impl RunName {
    pub fn of(headers: &HeaderMap, conversation: &WatchedConversation) -> Self {
        Self::in_headers(headers).unwrap_or(Self::Opening(conversation.opening()))
    }

    pub fn in_headers(headers: &HeaderMap) -> Option<Self> {
        let name = named_run(headers)?;
        let name = &name.as_bytes()[..name.len().min(LONGEST_RUN_NAME)];
        Some(Self::Header(String::from_utf8_lossy(name).into()))
    }

    /// Stands for the run of a request that names none, and is not read.
    pub fn unknown_id() -> RunId {
        Self::Header(String::new()).id()
    }

    /// Its run in the store. The prefix keeps a client out of the runs of every other way in.
    pub fn id(&self) -> RunId {
        let id = match self {
            Self::Header(name) => format!("gateway/{}", name.replace(char::is_control, " ")),
            Self::Opening(hash) => format!("gateway/{hash:016x}"),
        };
        id[..id.floor_char_boundary(LONGEST_RUN_NAME)].parse().expect("it is short and printable")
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

/// Whether the client chose a name for this run, and did not merely send its session's.
pub(crate) fn has_own_run_name(headers: &HeaderMap) -> bool {
    headers.get(RUN).is_some_and(|name| !name.is_empty())
}

pub(crate) fn is_subagent(headers: &HeaderMap) -> bool {
    SUBAGENT_MARKS.iter().any(|&name| headers.contains_key(name))
}

fn named_run(headers: &HeaderMap) -> Option<&HeaderValue> {
    RUN_NAMES.iter().find_map(|name| headers.get(name).filter(|value| !value.is_empty()))
}

impl fmt::Display for RunName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) => f.write_str(name),
            Self::Opening(hash) => write!(f, "{:08x}", hash >> 32),
        }
    }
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
