//! Who serves an API, and whose key a request carries.

use std::hash::{DefaultHasher, Hash};

use http::header::{AUTHORIZATION, HeaderName};
use http::request::Parts;

use crate::Dialect;

/// The headers in which any provider takes a key.
static KEY_HEADERS: [HeaderName; 4] = [
    AUTHORIZATION,
    HeaderName::from_static("x-api-key"),
    HeaderName::from_static("api-key"),
    HeaderName::from_static("x-goog-api-key"),
];
/// How the keys of other providers with compatible APIs begin.
const OTHER_KEYS: [&str; 11] =
    ["sk-or-", "AIza", "ya29.", "gsk_", "xai-", "hf_", "pplx-", "fw_", "csk-", "nvapi-", "ABSK"];

/// The maker of one or more APIs.
#[derive(Debug, PartialEq, Eq)]
pub struct Provider {
    /// What people call it.
    pub name: &'static str,
    /// Its own upstream.
    pub url: &'static str,
    /// The key of `[gateway]` that names another upstream for it.
    pub setting: &'static str,
    pub(crate) key_prefix: &'static str,
    /// The header in which only it takes a key.
    pub(crate) key_header: Option<&'static str>,
    /// Whether it also serves the others' APIs, so that its key decides whatever the route.
    pub(crate) serves_all: bool,
}

/// Who issued a request's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Issuer {
    Known(&'static Provider),
    Other,
}

impl Provider {
    /// The provider of each dialect, so some come more than once.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        Dialect::ALL.iter().map(|dialect| dialect.provider)
    }

    /// Where a request goes, and whether its key seems to be another provider's.
    pub fn of(dialect: &Dialect, request: &Parts) -> (&'static Self, bool) {
        match Issuer::of(request) {
            Some(Issuer::Known(issuer)) if issuer.serves_all => (issuer, false),
            Some(issuer) => (dialect.provider, issuer != Issuer::Known(dialect.provider)),
            None => (dialect.provider, false),
        }
    }
}

impl Issuer {
    /// `None` if nothing shows it. Keys that disagree are no known provider's.
    fn of(request: &Parts) -> Option<Self> {
        let query = request.uri.query().unwrap_or_default();
        if query.split('&').any(|parameter| parameter.starts_with("key=")) {
            return Some(Self::Other);
        }
        let mut by_key = None;
        let mut by_header = None;
        for name in &KEY_HEADERS {
            let Some(value) = request.headers.get(name) else { continue };
            if name != AUTHORIZATION {
                let owner = Provider::all().find(|it| it.key_header == Some(name.as_str()));
                let Some(owner) = owner else { return Some(Self::Other) };
                by_header = Some(Self::Known(owner));
            }
            let key = value.to_str().ok().and_then(|value| value.split(' ').next_back());
            if let Some(issuer) = key.and_then(Self::of_key)
                && *by_key.get_or_insert(issuer) != issuer
            {
                return Some(Self::Other);
            }
        }
        by_key.or(by_header)
    }

    /// The longest prefix decides, and of two alike a known provider's.
    fn of_key(key: &str) -> Option<Self> {
        let others = OTHER_KEYS.iter().map(|&prefix| (prefix, Self::Other));
        let known = Provider::all().map(|provider| (provider.key_prefix, Self::Known(provider)));
        let fitting = others.chain(known).filter(|(prefix, _)| key.starts_with(prefix));
        fitting.max_by_key(|(prefix, _)| prefix.len()).map(|(_, issuer)| issuer)
    }
}

/// For a dialect whose credential is a key in a header.
pub(crate) fn hash_keys(request: &Parts, hasher: &mut DefaultHasher) {
    KEY_HEADERS.each_ref().map(|name| request.headers.get(name)).hash(hasher);
}
