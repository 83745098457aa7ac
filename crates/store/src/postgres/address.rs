//! A `postgres://` URL, read as libpq reads it.

use std::error::Error;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::keywords::{Keywords, in_home, named};
use super::tls::Tls;
use super::{Postgres, passfile};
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

/// The keywords that the driver takes as they are.
const PASSED_ON: [&str; 14] = [
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "load_balance_hosts",
    "options",
    "password",
    "sslnegotiation",
    "tcp_user_timeout",
    "user",
];

/// These make a connection safer in a way that the driver cannot, so they must not be passed over.
const REFUSED: [&str; 3] = ["require_auth", "requirepeer", "sslcrldir"];

/// Where libpq's builds look for a local server.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
const DEFAULT_PORT: u16 = 5432;
/// With several hosts, one that is silent must leave time for the next.
const SECONDS_FOR_EACH_HOST: &str = "3";

#[derive(Clone)]
pub(super) struct Server {
    config: Config,
    pub(super) tls: Tls,
    passfile: Option<PathBuf>,
}

impl Server {
    /// `url` is what follows the scheme's `//`. No error quotes it.
    fn parse(url: &str) -> Result<Self, String> {
        let mut keywords = Keywords::of(url)?;
        if let Some(keyword) = REFUSED.into_iter().find(|it| keywords.get(it).is_some()) {
            return Err(format!(
                "Leeway cannot enforce {}, so it does not connect",
                named(keyword)
            ));
        }
        if keywords.choose("gssencmode", &["disable", "prefer", "require"])? == Some("require") {
            return Err(format!("Leeway has no GSSAPI, which {} requires", named("gssencmode")));
        }
        let tls = Tls::of(&mut keywords)?;
        let mut config = driver_config(&mut keywords)?;
        let is_local = config.get_hostaddrs().is_empty()
            && !config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)));
        config.ssl_mode(if is_local { SslMode::Disable } else { tls.mode });
        let passfile = keywords.take("passfile").map(PathBuf::from);
        Ok(Self { config, tls, passfile: passfile.or_else(|| in_home(".pgpass", "pgpass.conf")) })
    }

    /// The driver's settings, with a password from the password file if they have none.
    pub(super) fn config(&self) -> Result<Config, String> {
        let mut config = self.config.clone();
        let (None, Some(file)) = (config.get_password(), &self.passfile) else { return Ok(config) };
        let own = || ["USER", "USERNAME"].into_iter().find_map(leeway_http::variable);
        let user = self.config.get_user().map(String::from).or_else(own).unwrap_or_default();
        let database = self.config.get_dbname().unwrap_or(&user);
        for (host, port) in self.hosts() {
            let host = if SOCKET_FOLDERS.contains(&&*host) { "localhost" } else { &host };
            if let Some(password) =
                passfile::password(file, [host, &port.to_string(), database, &user])?
            {
                config.password(password);
                break;
            }
        }
        Ok(config)
    }

    /// Says why the password file was not used, if `error` is for want of a password.
    pub(super) fn explain(&self, error: StoreError) -> StoreError {
        let is_wanted = error.to_string().contains("password missing");
        match self.passfile.as_deref().filter(|_| is_wanted).and_then(passfile::complaint) {
            Some(why) => {
                StoreError::new(error.fault, self, format!("it needs a password, and {why}"))
            }
            None => error,
        }
    }

    fn hosts(&self) -> impl Iterator<Item = (String, u16)> {
        let ports = self.config.get_ports();
        self.config.get_hosts().iter().enumerate().map(|(place, host)| {
            let name = match host {
                Host::Tcp(name) => name.clone(),
                #[cfg(unix)]
                Host::Unix(folder) => folder.display().to_string(),
            };
            (name, *ports.get(place).or(ports.first()).unwrap_or(&DEFAULT_PORT))
        })
    }
}

/// The client's encoding is always UTF-8, whatever is asked for, and the server converts to it.
fn driver_config(keywords: &mut Keywords) -> Result<Config, String> {
    let sessions = ["any", "read-write", "read-only", "primary", "standby", "prefer-standby"];
    let session = keywords.choose("target_session_attrs", &sessions)?.map(|it| match it {
        "primary" => "read-write",
        "standby" => "read-only",
        "prefer-standby" => "any",
        other => other,
    });
    // The driver needs a name for TLS, where libpq makes do with the address.
    let hosts = keywords.get("host").or(keywords.get("hostaddr")).unwrap_or_else(|| default_host());
    // A later setting replaces an earlier one.
    let settings = [
        ("application_name", keywords.get("fallback_application_name").or(Some("leeway"))),
        ("connect_timeout", hosts.contains(',').then_some(SECONDS_FOR_EACH_HOST)),
        ("host", Some(hosts)),
        ("hostaddr", keywords.get("hostaddr")),
        ("keepalives_retries", keywords.get("keepalives_count")),
        ("port", keywords.get("port")),
        ("target_session_attrs", session),
    ];
    let settings = settings.into_iter().chain(PASSED_ON.map(|it| (it, keywords.get(it))));
    let quoted = |value: &str| value.replace('\\', r"\\").replace('\'', r"\'");
    let text = settings.filter_map(|(name, value)| Some(format!("{name}='{}' ", quoted(value?))));
    String::from_iter(text).parse().map_err(|error: tokio_postgres::Error| {
        error.source().map_or_else(|| error.to_string(), ToString::to_string)
    })
}

fn default_host() -> &'static str {
    let folder = SOCKET_FOLDERS.into_iter().find(|it| cfg!(unix) && Path::new(it).is_dir());
    folder.unwrap_or("localhost")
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
        let hosts = Vec::from_iter(self.hosts().map(|(host, port)| format!("{host}:{port}")));
        write!(f, "postgres://{}/{}", hosts.join(","), self.config.get_dbname().unwrap_or_default())
    }
}
