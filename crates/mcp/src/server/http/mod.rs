//! A server at a Streamable HTTP endpoint.

mod connection;
mod endpoint;
mod headers;
mod stream;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use leeway::Supervisor;
use parking_lot::Mutex;
use tokio::runtime::{self, Runtime};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use self::endpoint::Endpoint;
use super::Transport;
use crate::Error;
use crate::message::{CALL, RpcId, RpcMessage};
use crate::router::Router;

/// How long the server may take to accept a message that has no answer.
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Http {
    endpoint: Arc<Endpoint>,
    supervisor: Supervisor,
    runtime: Runtime,
    /// None once it is closed.
    requests: Mutex<Option<HashMap<RpcId, InFlight>>>,
}

struct InFlight {
    task: AbortHandle,
    is_stateless: bool,
    is_endless: bool,
}

impl Http {
    pub fn new(
        url: &str,
        headers: &[String],
        router: &Arc<Router>,
        supervisor: &Supervisor,
    ) -> Result<Self, Error> {
        Ok(Self {
            endpoint: Arc::new(Endpoint::new(url, headers, router)?),
            supervisor: supervisor.clone(),
            runtime: runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?,
            requests: Mutex::new(Some(HashMap::new())),
        })
    }
}

impl Transport for Http {
    fn send(&self, message: &RpcMessage) -> Result<(), String> {
        let mirrored = headers::mirror(message, &self.supervisor);
        let mut guard = self.requests.lock();
        let requests = guard.as_mut().ok_or("the connection is closed")?;
        requests.retain(|_, request| !request.task.is_finished());
        if let Some(id) = message.asks() {
            let is_stateless = mirrored.is_some();
            let is_endless = message.is("subscriptions/listen");
            let tool = || self.supervisor.tool(&message.params().get::<String>("name")?);
            let may_write =
                message.is(CALL) && !tool().is_some_and(|it| it.declaration().is_read_only());
            let endpoint = Arc::clone(&self.endpoint);
            let request = endpoint.request(id.clone(), message.clone(), mirrored, may_write);
            let task = self.runtime.spawn(request).abort_handle();
            requests.insert(id.clone(), InFlight { task, is_stateless, is_endless });
            return Ok(());
        }
        // In the stateless era, closing a request's stream is what cancels it.
        if let Some(id) = message.cancels().filter(|_| !self.endpoint.has_handshake()) {
            if let Some(request) = requests.get(&id).filter(|request| request.is_stateless) {
                request.task.abort();
            }
            return Ok(());
        }
        drop(guard);
        // This waits, so that `notifications/initialized` arrives before the requests that follow it.
        let notice =
            async { timeout(NOTIFY_TIMEOUT, self.endpoint.notify(message, mirrored)).await };
        self.runtime.block_on(notice).unwrap_or_else(|_| Err("the server is silent".into()))
    }

    fn is_answering(&self) -> bool {
        let requests = self.requests.lock();
        let is_awaited = |it: &InFlight| !it.is_endless && !it.task.is_finished();
        requests.as_ref().is_some_and(|requests| requests.values().any(is_awaited))
    }

    fn close(&self) {
        let requests = self.requests.lock().take().unwrap_or_default();
        requests.values().for_each(|request| request.task.abort());
        let _ =
            self.runtime.block_on(async { timeout(CLOSE_TIMEOUT, self.endpoint.leave()).await });
    }
}
