//! A `restate://` URL.

use std::fmt;
use std::sync::Arc;

use ureq::http::uri::Authority;

use super::Ingress;
use crate::location::{Address, Scheme};
use crate::{Location, Store, StoreError, objects};

pub(crate) const SCHEME: Scheme = Scheme {
    names: &["restate"],
    example: "restate://host:port",
    parse: |rest| {
        let url = rest.strip_prefix("//").map(Url::parse).transpose()?;
        Ok(url.map(|url| Location(Arc::new(url))))
    },
};

/// That of Restate's ingress.
const DEFAULT_PORT: u16 = 8080;
const MAX_NAME_BYTES: usize = 64;

#[derive(Clone)]
pub(super) struct Url {
    /// The host and the port.
    pub(super) server: String,
    /// Keeps several stores on one server apart.
    pub(super) name: String,
    pub(super) has_tls: bool,
    pub(super) token: Option<String>,
}

impl Url {
    /// `url` is what follows the scheme's `//`. No error quotes it.
    fn parse(url: &str) -> Result<Self, String> {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let (token, path) = path.rsplit_once('@').unwrap_or(("", path));
        let (server, name) = path.split_once('/').unwrap_or((path, ""));
        let has_tls = match &*query.to_ascii_lowercase() {
            "" | "tls=false" => false,
            "tls=true" => true,
            _ => return Err("a Restate URL takes only `tls=true`".into()),
        };
        let unfit = "write restate://host:port, with the address of Restate's ingress";
        let server =
            server.parse::<Authority>().ok().filter(|it| !it.host().is_empty()).ok_or(unfit)?;
        let port = match server.port_u16() {
            Some(port) => port,
            None if server.as_str() != server.host() => return Err(unfit.into()),
            None if has_tls => 443,
            None => DEFAULT_PORT,
        };
        let name = name.trim_end_matches('/');
        let is_fit = |it: char| it.is_ascii_alphanumeric() || "_-".contains(it);
        if name.len() > MAX_NAME_BYTES || !name.chars().all(is_fit) {
            return Err(format!(
                "a store's name has up to {MAX_NAME_BYTES} letters, digits, `-` and `_`"
            ));
        }
        let token = (!token.is_empty()).then(|| token.to_owned());
        Ok(Self { server: format!("{}:{port}", server.host()), name: name.into(), has_tls, token })
    }
}

impl Address for Url {
    fn open(&self) -> Result<Arc<dyn Store>, StoreError> {
        let url = self.clone();
        objects::open(self.to_string(), move || Ok(Arc::new(Ingress::new(&url)?)))
    }

    fn url(&self) -> String {
        self.to_string()
    }

    fn is_remote(&self) -> bool {
        true
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.name.is_empty() { "" } else { "/" };
        write!(f, "restate://{}{slash}{}", self.server, self.name)
    }
}
