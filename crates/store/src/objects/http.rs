//! What the back ends that speak HTTP share.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use ureq::Agent;
use ureq::http::header::DATE;
use ureq::http::{HeaderMap, Uri};

use super::backend::Moment;

/// Each thread that waits for the store has a connection, and keeps it.
const IDLE_CONNECTIONS: usize = 128;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) fn agent(server: &Uri, timeout: Duration) -> Agent {
    let config = leeway_http::client_of(server, timeout).timeout_connect(Some(CONNECT_TIMEOUT));
    let config = config.max_idle_connections(IDLE_CONNECTIONS);
    config.max_idle_connections_per_host(IDLE_CONNECTIONS).build().into()
}

/// A server's time, from the `Date` of its replies.
#[derive(Debug, Default)]
pub(crate) struct ServerClock(AtomicU64);

impl ServerClock {
    pub(crate) fn note(&self, reply: &HeaderMap) {
        let date = reply.get(DATE).and_then(|it| httpdate::parse_http_date(it.to_str().ok()?).ok());
        if let Some(since) = date.and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok()) {
            self.0.store(since.as_secs(), Ordering::Relaxed);
        }
    }

    pub(crate) fn now(&self) -> Moment {
        Moment { millis: self.0.load(Ordering::Relaxed) * 1000, tick: 1000 }
    }
}
