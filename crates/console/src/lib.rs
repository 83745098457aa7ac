//! The console: what every run is doing, and where a person answers its reviews.
//!
//! It knows only what is in the store, so any number may serve one fleet. All its work is done on
//! threads of its own, and none of it can hold up a gateway in the same process.

mod access;
mod alerts;
mod api;
mod extract;
mod json;
mod metrics;
mod mirror;
mod pages;
mod problem;
mod retention;
mod routes;
mod server;
mod slack;
mod wording;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use leeway::Supervisor;
use leeway::config::{ConsoleConfig, Recording};
use leeway::relay::Observer;

use crate::access::Access;
pub use crate::access::Token;
use crate::metrics::Metrics;
pub use crate::retention::forget;
use crate::slack::Slack;

/// A console that is ready to [`serve`](Self::serve).
pub struct Console {
    config: ConsoleConfig,
    supervisor: Supervisor,
    metrics: Arc<Metrics>,
    rules: Vec<(String, String)>,
    slack: Option<Arc<Slack>>,
}

/// Where a console is being served.
#[derive(Debug)]
#[non_exhaustive]
pub struct Served {
    /// The address that it listens on.
    pub address: SocketAddr,
    /// Where people reach it, with no slash at the end.
    pub url: String,
    /// If no token or proxy is configured, a link that signs its holder in for as long as this process lives.
    pub sign_in: Option<String>,
}

/// Why a console could not be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// A setting cannot be used. The message quotes no URL or secret.
    #[error("in [console], {0}")]
    Setting(String),
    /// The address is malformed, taken, or not this machine's.
    #[error("the console cannot listen on {address}; choose another address with --console")]
    Listen {
        /// The address.
        address: String,
        /// The cause.
        source: std::io::Error,
    },
    /// The system has no thread to spare.
    #[error("the console cannot start its threads")]
    Threads(#[from] std::io::Error),
}

impl Console {
    /// Checks the settings of a console on the supervisor's store.
    pub fn new(supervisor: &Supervisor, mut config: ConsoleConfig) -> Result<Self, SetupError> {
        config.url = config.url.as_deref().map(access::origin).transpose()?;
        let slack = config.slack.as_ref().map(|it| Slack::new(it, supervisor)).transpose()?;
        Ok(Self {
            config,
            supervisor: supervisor.clone(),
            metrics: Arc::default(),
            rules: Vec::new(),
            slack: slack.map(Arc::new),
        })
    }

    /// Has it list these rules and limits, each a name and what it does, even if they never match.
    #[must_use]
    pub fn with_rules(self, rules: Vec<(String, String)>) -> Self {
        Self { rules, ..self }
    }

    /// Starts to serve the pages, the API and the metrics, until the process ends.
    pub fn serve(&self, address: &str) -> Result<Served, SetupError> {
        let failed = |source| SetupError::Listen { address: address.into(), source };
        let listener = TcpListener::bind(address).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let url = self.config.url.clone().unwrap_or_else(|| own_url(address));
        let (access, own_token) = Access::new(&self.config, address)?;
        let site = routes::Site {
            access,
            supervisor: self.supervisor.clone(),
            metrics: Arc::clone(&self.metrics),
            views: mirror::Views::start(&self.supervisor)?,
            rules: self.rules.clone(),
            slack: self.slack.clone(),
        };
        server::start(listener, routes::router(Arc::new(site)))?;
        let sign_in = own_token.map(|token| format!("{url}/sign-in#{}", token.secret()));
        Ok(Served { address, url, sign_in })
    }

    /// Starts to send alerts and to delete old runs, as far as they are configured.
    pub fn watch(&self, served: Option<&Served>) -> Result<(), SetupError> {
        let url = served.map(|it| it.url.as_str()).or(self.config.url.as_deref());
        alerts::start(&self.config, url, self.slack.as_ref(), &self.supervisor, &self.metrics)?;
        if let Some(days) = self.config.retention_days {
            let age = Duration::from_secs(86_400 * u64::from(days.get()));
            retention::start(age, self.supervisor.clone())?;
        }
        Ok(())
    }

    /// What counts a gateway's traffic for the metrics, and exports its recorded turns as spans.
    pub fn observer(&self) -> Result<Observer, SetupError> {
        let spans = match self.config.record {
            Recording::Off => None,
            _ => alerts::Spans::start(&self.config, &self.metrics)?,
        };
        let metrics = Arc::clone(&self.metrics);
        Ok(Box::new(move |traffic| metrics.count(traffic, spans.as_ref())))
    }
}

fn own_url(address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        format!("http://localhost:{}", address.port())
    } else {
        format!("http://{address}")
    }
}

/// The value of the variable that a `setting` names. The name is not quoted, in case the secret
/// itself was written in its place.
fn secret(owner: &str, setting: &str, variable: &str) -> Result<String, SetupError> {
    let value = std::env::var(variable).ok().map(|it| it.trim().to_owned());
    let unset = || format!("{owner} needs the variable that its `{setting}` names to be set");
    value.filter(|it| !it.is_empty()).ok_or_else(|| SetupError::Setting(unset()))
}

fn spawn(job: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    std::thread::Builder::new().name(format!("leeway-{job}")).spawn(work).map(drop)
}
