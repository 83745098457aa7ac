//! Who may look, and who may decide.
//!
//! A token's hash is its *pass*, and the hash of that is its *digest*. The configuration holds only
//! the digest. The cookie holds only the pass, which never decides anything: a browser sends its
//! cookies to every port of a host, and so to any server that an agent starts there.

use std::net::{IpAddr, SocketAddr};

use hyper::header::{self, HeaderMap};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{Method, StatusCode, Uri};
use leeway::config::ConsoleConfig;
use leeway::ledger::Digest;

use crate::SetupError;
use crate::reply::Problem;

/// A secret that lets its holder use the console.
pub struct Token(String);

pub(crate) struct Access {
    holders: Vec<(Digest, Holder)>,
    origin: Option<String>,
    /// Whether this machine's users may look without a token.
    is_open: bool,
    /// Consoles on one host keep their cookies apart by it.
    cookie: String,
}

#[derive(Clone)]
pub(crate) struct Holder {
    pub name: String,
    pub read_only: bool,
}

/// Whoever makes a request.
pub(crate) struct Visitor {
    pub holder: Option<Holder>,
    /// The pass, if they showed the token itself.
    pass: Option<Digest>,
    pub may_look: bool,
}

impl Token {
    /// A new token, of 256 random bits.
    pub fn generate() -> Self {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).expect("the system has a source of randomness");
        Self(format!("lwy_{}", hex::encode(bytes)))
    }

    /// The token itself.
    pub fn secret(&self) -> &str {
        &self.0
    }

    /// What stands for it in `leeway.toml`.
    pub fn digest(&self) -> Digest {
        sha256(&sha256(self.0.as_bytes()).0)
    }
}

impl Access {
    /// Also gives a token for the user who started it, if none is configured.
    pub fn new(config: &ConsoleConfig, address: SocketAddr) -> (Self, Option<Token>) {
        let own = config.tokens.is_empty().then(Token::generate);
        let user = ["USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        let user = user.filter(|name| !name.trim().is_empty()).unwrap_or_else(|| "operator".into());
        let named = config.tokens.iter().map(|(name, it)| (it.digest, name.clone(), it.read_only));
        let holders = named.chain(own.as_ref().map(|token| (token.digest(), user, false)));
        let access = Self {
            holders: holders
                .map(|(it, name, read_only)| (it, Holder { name, read_only }))
                .collect(),
            origin: config.url.clone(),
            is_open: own.is_some() && config.url.is_none() && address.ip().is_loopback(),
            cookie: if own.is_some() {
                format!("leeway{}", address.port())
            } else {
                "leeway".into()
            },
        };
        (access, own)
    }

    /// Refuses what another site has made a browser send, and finds out who asks.
    pub fn admit(&self, request: &Parts) -> Result<Visitor, Problem> {
        let headers = &request.headers;
        let bearer = text(headers, "authorization").and_then(|it| it.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let pass = bearer.map(|(_, token)| sha256(token.trim().as_bytes()));
        let holder = pass.or_else(|| self.pass_in_cookie(headers)).and_then(|it| self.holder(it));
        if pass.is_some() && holder.is_none() {
            return Err(unauthorized("this console does not know that token; sign in again"));
        }
        // Whoever shows a token was not tricked into it, and a scraper may know us by any name.
        let host = text(headers, "host").unwrap_or_default();
        if pass.is_none() && !self.answers_to(host) {
            let why = "the console does not answer to this host name; set `url` in [console]";
            return Err(Problem::new(StatusCode::FORBIDDEN, "foreign_host", why));
        }
        if self.is_cross_site(request, host) {
            let why = "the console takes no requests from other sites";
            return Err(Problem::new(StatusCode::FORBIDDEN, "cross_site", why));
        }
        let is_proxied =
            ["forwarded", "x-forwarded-for"].iter().any(|it| headers.contains_key(*it));
        Ok(Visitor { may_look: holder.is_some() || (self.is_open && !is_proxied), holder, pass })
    }

    /// The `Set-Cookie` that signs a visitor in, or with none, out.
    pub fn cookie(&self, visitor: Option<&Visitor>) -> String {
        let (pass, days) =
            visitor.and_then(|it| it.pass).map_or((String::new(), 0), |it| (it.to_string(), 30));
        let is_secure = self.origin.as_ref().is_some_and(|it| it.starts_with("https:"));
        let (secure, seconds) = (if is_secure { "; Secure" } else { "" }, days * 86_400);
        format!("{}={pass}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", self.cookie)
    }

    /// Only hashes of secrets are compared, so the time that it takes gives nothing away.
    fn holder(&self, pass: Digest) -> Option<Holder> {
        let digest = sha256(&pass.0);
        self.holders.iter().find(|(known, _)| *known == digest).map(|(_, holder)| holder.clone())
    }

    fn pass_in_cookie(&self, headers: &HeaderMap) -> Option<Digest> {
        let lines = headers.get_all(header::COOKIE).iter();
        let mut cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        let prefix = format!("{}=", self.cookie);
        let value = cookies.find_map(|it| it.trim_ascii().strip_prefix(prefix.as_bytes()))?;
        hex::FromHex::from_hex(value).ok().map(Digest)
    }

    /// Another site can point a name of its own at this address, but not an IP address or ours.
    fn answers_to(&self, host: &str) -> bool {
        let own = self.origin.as_ref().and_then(|origin| origin.parse::<Uri>().ok());
        host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            let mut known = own.iter().filter_map(Uri::host).chain(["localhost"]);
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || known.any(|it| it.eq_ignore_ascii_case(name))
        })
    }

    fn is_cross_site(&self, request: &Parts, host: &str) -> bool {
        let header = |name| text(&request.headers, name);
        // A link in a chat message must still open.
        let is_a_visit =
            request.method == Method::GET && header("sec-fetch-dest") == Some("document");
        let is_ours = |origin: &str| {
            Some(origin) == self.origin.as_deref()
                || origin.split_once("://").is_some_and(|(_, it)| it.eq_ignore_ascii_case(host))
        };
        header("origin").is_some_and(|origin| !is_ours(origin))
            || (matches!(header("sec-fetch-site"), Some("cross-site" | "same-site")) && !is_a_visit)
    }
}

impl Visitor {
    /// The holder of the token that came with this very request.
    pub fn bearer(&self) -> Result<&Holder, Problem> {
        let holder = self.holder.as_ref().filter(|_| self.pass.is_some());
        holder.ok_or_else(|| unauthorized("this takes a token: sign in, or send it as a bearer"))
    }

    /// The name in which they decide, if they may.
    pub fn decider(&self) -> Result<&str, Problem> {
        match self.bearer()? {
            Holder { name, read_only: false } => Ok(name),
            Holder { name, .. } => {
                let why = format!("the token of {name} is read-only");
                Err(Problem::new(StatusCode::FORBIDDEN, "read_only", why))
            }
        }
    }
}

pub(crate) fn unauthorized(why: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", why)
}

/// The configured `url`, as a browser writes it in `Origin`.
pub(crate) fn origin(url: &str) -> Result<String, SetupError> {
    let url = url.trim().trim_end_matches('/').to_ascii_lowercase();
    let is_usable = url
        .parse::<Uri>()
        .is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.path() == "/");
    let why = "`url` must be http:// or https:// and a host, with no path or credentials";
    (is_usable && !url.contains(['@', '?', '#']))
        .then_some(url)
        .ok_or(SetupError::Setting(why.into()))
}

pub(crate) fn sha256(bytes: &[u8]) -> Digest {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    Digest(digest.as_ref().try_into().expect("SHA-256 has 32 bytes"))
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}
