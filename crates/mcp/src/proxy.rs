//! One client's connection, from its first message to the end of the server and the run.

use std::io::{BufReader, Read, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use leeway::config::{Config, WayIn};
use leeway::{Cause, Json, Outcome, Run, Supervisor};
use parking_lot::Mutex;
use serde_json::Value;

use crate::call::Calls;
use crate::catalogue::Catalogue;
use crate::lines::lines;
use crate::message::{CALL, INITIALIZE, INVALID_REQUEST, LIST, PARSE_ERROR, RpcMessage, unique};
use crate::router::{Mail, Router};
use crate::server::{self, Transport};
use crate::{Error, Options, Target, resuming};

/// How long calls may take to finish once the client has closed its end.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
/// How long calls may take to record that the server has gone.
const RECORDING_TIMEOUT: Duration = Duration::from_secs(2);
/// A client that restarts a server may not wait for the old process to end.
const LEASE_WAIT: Duration = Duration::from_secs(3);

/// Stands between one client and one server.
pub struct Proxy {
    state: Arc<ProxyState>,
    ends: (Sender<EndReason>, Receiver<EndReason>),
}

/// Ends a [`Proxy`] from another thread.
pub struct Stopper(Sender<EndReason>);

pub(crate) enum EndReason {
    ClientLeft,
    Stopped,
    Server(String),
}

/// What the threads of a proxy share.
pub(crate) struct ProxyState {
    pub options: Options,
    pub supervisor: Supervisor,
    pub router: Arc<Router>,
    pub server: Box<dyn Transport>,
    /// Held while the server is asked, so that parallel calls ask once.
    pub catalogue: Mutex<Catalogue>,
    pub calls: Calls,
    /// What the client said in `initialize` that it can do.
    pub capabilities: Mutex<Value>,
    /// The name that it gave there.
    pub client_name: Mutex<String>,
    pub run: Mutex<Option<Run>>,
    run_prefix: String,
}

impl Stopper {
    /// Ends the server without waiting for calls in flight. Their outcomes are unknown.
    pub fn stop(&self) {
        let _ = self.0.send(EndReason::Stopped);
    }
}

impl Proxy {
    /// Opens the store and starts the server. Messages for the client go to `output`.
    pub fn start(
        config: Config,
        options: Options,
        target: Target,
        output: impl Write + Send + 'static,
    ) -> Result<Self, Error> {
        let supervisor =
            Supervisor::builder().config(config).via(WayIn::Mcp).accept_any_tool().build()?;
        leeway::check_labels(&options.labels)?;
        let resume = |id: &String| open(&supervisor, id, &options);
        let run = Mutex::new(options.run.as_ref().map(resume).transpose()?);
        let router = Arc::new(Router::new(output));
        let ends = channel();
        let state = ProxyState {
            run_prefix: resuming::prefix(&target, &options),
            client_name: Mutex::default(),
            server: server::connect(target, &router, &supervisor, &ends.0)?,
            catalogue: Mutex::default(),
            calls: Calls::default(),
            capabilities: Mutex::default(),
            options,
            supervisor,
            router,
            run,
        };
        Ok(Self { state: Arc::new(state), ends })
    }

    /// A way to end [`serve`](Self::serve).
    pub fn stopper(&self) -> Stopper {
        Stopper(self.ends.0.clone())
    }

    /// Relays until the client's `input` ends, or the server does. Then it ends the server and
    /// closes the run.
    pub fn serve(self, input: impl Read + Send + 'static) -> Result<(), Error> {
        let state = Arc::clone(&self.state);
        let ends = self.ends.0.clone();
        thread::Builder::new().spawn(move || {
            for line in lines(BufReader::new(input)) {
                if let Err(why) = line.map_err(Into::into).and_then(|it| state.route_line(&it)) {
                    state.router.fail(
                        None,
                        PARSE_ERROR,
                        &format!("the message is not JSON-RPC: {why}"),
                    );
                }
            }
            let _ = ends.send(EndReason::ClientLeft);
        })?;

        let ProxyState { router, server, calls, run, .. } = &*self.state;
        let end = self.ends.1.recv().unwrap_or(EndReason::Stopped);
        calls.is_closed.store(true, Ordering::SeqCst);
        router.broadcast(|| Mail::GivenUp);
        if let EndReason::ClientLeft = end {
            wait_until(DRAIN_TIMEOUT, || {
                (calls.are_over() && !server.is_answering()) || self.ends.1.try_recv().is_ok()
            });
        }
        let outcome = match &end {
            EndReason::Server(why) => Outcome::CutOff(format!("{why} in mid-call")),
            // Even a child process may only be the near end of a server that lives on.
            EndReason::ClientLeft | EndReason::Stopped => Outcome::Abandoned(
                "the client left in mid-call, and the tool may be running still".into(),
            ),
        };
        server.close();
        router.broadcast(|| Mail::Lost(outcome.clone()));
        wait_until(RECORDING_TIMEOUT, || calls.are_over());
        if let Some(run) = &*run.lock() {
            run.close()?;
        }
        match end {
            EndReason::Server(why) => Err(Error::ServerEnded(why)),
            EndReason::ClientLeft | EndReason::Stopped => Ok(()),
        }
    }
}

impl ProxyState {
    /// A client starts every server that it knows of, so one that is never called leaves no run.
    pub fn open_run(&self) -> Result<Run, leeway::Error> {
        let mut run = self.run.lock();
        if let Some(run) = &*run {
            return Ok(run.clone());
        }
        let opened = match resuming::find(&self.supervisor, &self.run_prefix)? {
            Some(earlier) => earlier.deferring_messages(),
            None => open(&self.supervisor, &unique(&self.run_prefix), &self.options)?,
        };
        Ok(run.insert(opened).clone())
    }

    pub fn send_to_server(&self, message: &RpcMessage) {
        if let (Err(why), Some(id)) = (self.server.send(message), message.asks()) {
            self.router.report_lost(id, Outcome::NotApplied(why));
        }
    }

    /// Routes a line from the client.
    fn route_line(self: &Arc<Self>, line: &[u8]) -> Result<(), Cause> {
        let text = str::from_utf8(line).or(Err("it is not UTF-8"))?.trim_start_matches('\u{FEFF}');
        if !text.trim_ascii_start().starts_with('[') {
            self.route(RpcMessage::parse(text)?);
            return Ok(());
        }
        // Only the revision of 2025-03-26 has batches. Their messages are relayed one by one.
        let batch: Vec<Json> = serde_json::from_str(text)?;
        let batch =
            batch.iter().map(|it| RpcMessage::parse(it.text())).collect::<Result<Vec<_>, _>>()?;
        if batch.is_empty() {
            self.router.fail(None, INVALID_REQUEST, "the batch is empty");
        }
        batch.into_iter().for_each(|message| self.route(message));
        Ok(())
    }

    fn route(self: &Arc<Self>, message: RpcMessage) {
        if let Some(id) = message.asks() {
            // The client uses the id again, so it has had the answer to the last such request.
            self.calls.holders.remove(id);
        }
        if message.is(CALL) {
            return Calls::accept(self, message);
        } else if message.is(LIST) {
            self.router.tools_may_have_changed.store(true, Ordering::Relaxed);
        } else if message.is(INITIALIZE) {
            *self.capabilities.lock() = message.params().get("capabilities").unwrap_or_default();
            let client: Value = message.params().get("clientInfo").unwrap_or_default();
            *self.client_name.lock() = client["name"].as_str().unwrap_or_default().into();
        }
        if let Some(id) = message.answers().filter(|id| self.router.is_own(id)) {
            if let Some(mailbox) = self.router.mailbox(id) {
                let _ = mailbox.send(Mail::Answer(message));
            }
        } else if let Some(id) = message.cancels() {
            match self.router.mailbox(&id) {
                Some(mailbox) => drop(mailbox.send(Mail::Cancelled(message))),
                None => self.send_to_server(&message),
            }
            if let Some(holder) = self.calls.holders.remove(&id) {
                holder.give_up(self);
            }
        } else {
            self.send_to_server(&message);
        }
    }
}

fn open(supervisor: &Supervisor, id: &str, options: &Options) -> Result<Run, leeway::Error> {
    let mut run = supervisor.run(id).labels(options.labels.clone()).wait_for_lease(LEASE_WAIT);
    if let Some(goal) = &options.goal {
        run = run.goal(goal);
    }
    Ok(run.open()?.deferring_messages())
}

/// Says whether `is_done` came to hold within `limit`.
pub(crate) fn wait_until(limit: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !is_done() {
        if started.elapsed() >= limit {
            return false;
        }
        thread::sleep(Duration::from_millis(2));
    }
    true
}
