//! Who serves an API, and whose key a request carries.

use std::hash::{DefaultHasher, Hash};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use http::header::{AUTHORIZATION, HeaderName};
use http::request::Parts;

use crate::Dialect;
use crate::json::Object;

/// The headers in which any provider takes a key.
static KEY_HEADERS: [HeaderName; 4] = [
    AUTHORIZATION,
    HeaderName::from_static("x-api-key"),
    HeaderName::from_static("api-key"),
    HeaderName::from_static("x-goog-api-key"),
];
/// How the keys of other providers with compatible APIs begin.
const OTHER_KEYS: [&str; 10] =
    ["sk-or-", "ya29.", "gsk_", "xai-", "hf_", "pplx-", "fw_", "csk-", "nvapi-", "ABSK"];

/// How people's tokens begin: Anthropic's, Google's, and any that is a JSON Web Token.
const TOKENS: [&str; 3] = ["sk-ant-oat", "ya29.", "eyJ"];
/// The header that Codex sends when its user has signed in with ChatGPT.
const CHATGPT_ACCOUNT: &str = "chatgpt-account-id";

/// Where such a user's requests go, since OpenAI's API does not take their token.
static CHATGPT: Provider = Provider {
    name: "ChatGPT",
    url: "https://chatgpt.com/backend-api/codex",
    setting: "chatgpt_upstream",
    key_prefix: "",
    key_header: None,
    serves_all: false,
};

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
    pub serves_all: bool,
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
        Dialect::ALL.iter().map(|dialect| dialect.provider).chain([&CHATGPT])
    }

    /// Whether the request's key has the shape of this provider's own.
    pub fn has_issued(&self, request: &Parts) -> bool {
        !self.key_prefix.is_empty() && payer(request).starts_with(self.key_prefix)
    }

    /// Where a request goes, and whether its key seems to be another provider's.
    pub fn of(dialect: &Dialect, request: &Parts) -> (&'static Self, bool) {
        match Issuer::of(request) {
            None if request.headers.contains_key(CHATGPT_ACCOUNT) => (&CHATGPT, false),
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
        let in_query = key_in(query).map(|key| Self::of_key(key).unwrap_or(Self::Other));
        let mut by_key = in_query;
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
        let fitting =
            others.chain(known).filter(|(prefix, _)| !prefix.is_empty() && key.starts_with(prefix));
        fitting.max_by_key(|(prefix, _)| prefix.len()).map(|(_, issuer)| issuer)
    }
}

/// For a dialect whose credential is a key in a header.
pub(crate) fn hash_keys(request: &Parts, hasher: &mut DefaultHasher) {
    KEY_HEADERS.each_ref().map(|name| request.headers.get(name)).hash(hasher);
    request.uri.query().and_then(key_in).hash(hasher);
}

/// Google takes a key in the query too.
fn key_in(query: &str) -> Option<&str> {
    query.split('&').find_map(|parameter| parameter.strip_prefix("key="))
}

/// Who pays for a request, in words that are the same on every replica and are never to be stored.
///
/// That is its key, unless that is a person's token, which is refreshed as they work. Such a token
/// counts by the account that it or its request names, and those that name none count as one.
pub fn payer(request: &Parts) -> String {
    let header = |name| request.headers.get(name).and_then(|it| it.to_str().ok());
    let keys = KEY_HEADERS.iter().filter_map(|name| header(name.as_str())?.split(' ').next_back());
    let payer = |key: &str| match header(CHATGPT_ACCOUNT) {
        Some(account) => account.into(),
        None if TOKENS.iter().any(|it| key.starts_with(it)) => subject_of(key).unwrap_or_default(),
        None => key.to_owned(),
    };
    Vec::from_iter(keys.chain(request.uri.query().and_then(key_in)).map(payer)).join(" ")
}

/// Whom a JSON Web Token is about.
fn subject_of(token: &str) -> Option<String> {
    let claims = BASE64.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let claims = Object::parse(&claims)?;
    Some([claims.json("iss").unwrap_or_default(), claims.json("sub")?].concat())
}
