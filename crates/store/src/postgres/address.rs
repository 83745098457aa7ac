//! A `postgres://` URL, read as libpq reads it.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::Postgres;
use super::tls::Trust;
use crate::location::{Address, Scheme};
use crate::{Location, Store, StoreError};

pub(crate) const SCHEME: Scheme = Scheme {
    names: &["postgres", "postgresql"],
    example: "postgres://user@host/database",
    parse: |rest| {
        let server = rest.strip_prefix("//").map(Server::parse).transpose()?;
        Ok(server.map(|server| Location(Arc::new(server))))
    },
};

#[derive(Clone)]
pub(super) struct Server {
    pub(super) config: Config,
    pub(super) trust: Trust,
}

impl Server {
    /// `url` is what follows the scheme's `//`. No error quotes it.
    fn parse(url: &str) -> Result<Self, String> {
        if url.matches('@').count() > 1 {
            return Err("write an `@` in a user's name or password as %40".into());
        }
        let (login, rest) = url.split_at(url.find('@').map_or(0, |at| at + 1));
        let (server, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut mode = "prefer";
        let mut roots = None;
        let mut others = Vec::new();
        // The driver knows neither the verifying modes nor `sslrootcert`.
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslmode", value)) => mode = value,
                Some(("sslrootcert", path)) => {
                    roots = Some(percent_decode_str(path).decode_utf8_lossy())
                }
                _ => others.push(option),
            }
        }
        let url = format!("postgres://{login}{server}?{}", others.join("&"));
        let mut config: Config = url.parse().map_err(|error: tokio_postgres::Error| {
            error.source().map_or_else(|| error.to_string(), ToString::to_string)
        })?;
        let (ssl_mode, verifies) = match mode {
            "disable" => (SslMode::Disable, false),
            "allow" | "prefer" if roots.is_none() => (SslMode::Prefer, false),
            "allow" | "prefer" | "require" => (SslMode::Require, roots.is_some()),
            "verify-ca" | "verify-full" => (SslMode::Require, true),
            _ => {
                return Err(
                    "`sslmode` is disable, prefer, require, verify-ca or verify-full".into()
                );
            }
        };
        config.ssl_mode(ssl_mode);
        if config.get_password().is_none()
            && let Ok(password) = std::env::var("PGPASSWORD")
        {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("leeway");
        }
        let trust = match roots {
            _ if !verifies => Trust::Anyone,
            Some(path) if path != "system" => Trust::File(path.into_owned().into()),
            _ => Trust::System,
        };
        Ok(Self { config, trust })
    }
}

impl Address for Server {
    fn open(&self) -> Result<Arc<dyn Store>, StoreError> {
        Ok(Arc::new(Postgres::open(self.clone())?))
    }

    fn url(&self) -> String {
        self.to_string()
    }

    fn is_remote(&self) -> bool {
        true
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("postgres://")?;
        match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => f.write_str(name)?,
            #[cfg(unix)]
            Some(Host::Unix(folder)) => write!(f, "{}", folder.display())?,
            None => {}
        }
        let port = self.config.get_ports().first().unwrap_or(&5432);
        write!(f, ":{port}/{}", self.config.get_dbname().unwrap_or_default())
    }
}
