//! Who may look, and who may decide.
//!
//! A token's hash is its *pass*, and the hash of that is its *digest*. The configuration holds only
//! the digest. The cookie holds only the pass, which never decides anything: a browser sends its
//! cookies to every port of a host, and so to any server that an agent starts there.

mod proxy;
mod visitor;

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use cookie::{Cookie, SameSite};
use leeway::config::ConsoleConfig;
use leeway::ledger::Digest;

use self::proxy::Proxy;
use self::visitor::Proof;
pub(crate) use self::visitor::{Bearer, Decider, Holder, Visitor};
use crate::SetupError;
use crate::problem::Problem;

/// A secret that lets its holder use the console.
pub struct Token(String);

pub(crate) struct Access {
    /// By digest.
    holders: HashMap<[u8; 32], Holder>,
    origin: Option<String>,
    /// Whether this machine's users may look without a token.
    is_open: bool,
    proxy: Option<Proxy>,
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
    /// Also gives a token for the user who started it, if nobody else could get in.
    pub fn new(
        config: &ConsoleConfig,
        address: SocketAddr,
    ) -> Result<(Self, Option<Token>), SetupError> {
        let proxy = config.proxy.as_ref().map(Proxy::new).transpose()?;
        let own = (config.tokens.is_empty() && proxy.is_none()).then(Token::generate);
        let user = ["USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        let user = user.filter(|name| !name.trim().is_empty()).unwrap_or_else(|| "operator".into());
        let mut holders = HashMap::new();
        for (name, token) in &config.tokens {
            let holder = Holder { name: name.clone(), read_only: token.read_only };
            holders.entry(token.digest.0).or_insert(holder);
        }
        if let Some(token) = &own {
            holders.insert(token.digest().0, Holder { name: user, read_only: false });
        }
        let is_open = own.is_some() && config.url.is_none() && address.ip().is_loopback();
        Ok((Self { holders, origin: config.url.clone(), is_open, proxy }, own))
    }

    /// Refuses what another site has made a browser send, and finds out who asks.
    pub fn admit(&self, method: &Method, headers: &HeaderMap) -> Result<Visitor, Problem> {
        let (holder, proof) = self.identify(headers)?;
        // Whoever shows a token was not tricked into it, and a scraper may know us by any name.
        let host = text(headers, "host").unwrap_or_default();
        if !matches!(proof, Proof::Token(_)) && !self.answers_to(host) {
            let why = "the console does not answer to this host name; set `url` in [console]";
            return Err(Problem::new(StatusCode::FORBIDDEN, "foreign_host", why));
        }
        if self.is_cross_site(method, headers, host) {
            let why = "the console takes no requests from other sites";
            return Err(Problem::new(StatusCode::FORBIDDEN, "cross_site", why));
        }
        let is_proxied =
            ["forwarded", "x-forwarded-for"].iter().any(|it| headers.contains_key(*it));
        Ok(Visitor { may_look: holder.is_some() || (self.is_open && !is_proxied), holder, proof })
    }

    /// The proxy's word comes first, since it may pass on a bearer token of its own.
    fn identify(&self, headers: &HeaderMap) -> Result<(Option<Holder>, Proof), Problem> {
        if let Some(proxy) = &self.proxy
            && let Some(holder) = proxy.identify(headers)?
        {
            return Ok((Some(holder), Proof::Proxy));
        }
        let bearer = text(headers, "authorization").and_then(|it| it.split_once(' '));
        let Some((_, token)) = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Ok((self.pass_in_cookie(headers).and_then(|it| self.holder(it)), Proof::None));
        };
        let pass = sha256(token.trim().as_bytes());
        let unknown =
            || Problem::unauthorized("this console does not know that token; sign in again");
        Ok((Some(self.holder(pass).ok_or_else(unknown)?), Proof::Token(pass)))
    }

    /// A browser keeps no cookies apart by port, so the name has the address at which it finds us.
    fn cookie_name(&self, headers: &HeaderMap) -> String {
        let address = self.origin.as_deref().or(text(headers, "host")).unwrap_or_default();
        format!("leeway-{}", hex::encode(&sha256(address.as_bytes()).0[..6]))
    }

    /// The `Set-Cookie` that signs a visitor in, or with none, out.
    pub fn cookie(&self, headers: &HeaderMap, bearer: Option<&Bearer>) -> String {
        let pass = bearer.map(|it| it.pass.to_string()).unwrap_or_default();
        let age = cookie::time::Duration::days(if bearer.is_some() { 30 } else { 0 });
        let is_secure = self.origin.as_ref().is_some_and(|it| it.starts_with("https:"));
        let cookie = Cookie::build((self.cookie_name(headers), pass)).path("/").max_age(age);
        cookie.http_only(true).same_site(SameSite::Lax).secure(is_secure).to_string()
    }

    /// Only hashes of secrets are compared, so the time that it takes gives nothing away.
    fn holder(&self, pass: Digest) -> Option<Holder> {
        self.holders.get(&sha256(&pass.0).0).cloned()
    }

    /// Axum's `CookieJar` would drop the whole line if another server's cookie in it is not ASCII.
    fn pass_in_cookie(&self, headers: &HeaderMap) -> Option<Digest> {
        let lines = headers.get_all(header::COOKIE).iter();
        let cookies =
            lines.flat_map(|it| Cookie::split_parse(String::from_utf8_lossy(it.as_bytes())));
        let name = self.cookie_name(headers);
        let ours = cookies.flatten().find(|cookie| cookie.name() == name)?;
        hex::FromHex::from_hex(ours.value()).ok().map(Digest)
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

    fn is_cross_site(&self, method: &Method, headers: &HeaderMap, host: &str) -> bool {
        let header = |name| text(headers, name);
        // A link in a chat message must still open.
        let is_a_visit = method == Method::GET && header("sec-fetch-dest") == Some("document");
        let is_ours = |origin: &str| {
            Some(origin) == self.origin.as_deref()
                || origin.split_once("://").is_some_and(|(_, it)| it.eq_ignore_ascii_case(host))
        };
        header("origin").is_some_and(|origin| !is_ours(origin))
            || (matches!(header("sec-fetch-site"), Some("cross-site" | "same-site")) && !is_a_visit)
    }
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
