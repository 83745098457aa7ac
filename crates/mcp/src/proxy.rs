//! One client's session, from its first message to the end of the server and the run.

use std::io::{BufReader, Read, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use leeway::config::Config;
use leeway::{Outcome, Run, Supervisor};
use parking_lot::Mutex;
use serde_json::Value;

use crate::call::Calls;
use crate::catalogue::Catalogue;
use crate::lines::lines;
use crate::message::{CALL, INITIALIZE, INVALID_REQUEST, LIST, Message, PARSE_ERROR, unique};
use crate::server::{self, Server};
use crate::switchboard::{Mail, Switchboard};
use crate::{Error, Options, Target};

/// How long calls may take to finish once the client has closed its end.
const DRAIN: Duration = Duration::from_secs(10);
/// How long calls may take to record that the server has gone.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// A client that restarts a server may not wait for the old process to end.
const HANDOVER: Duration = Duration::from_secs(3);

/// Stands between one client and one server.
pub struct Proxy {
    session: Arc<Session>,
    ends: (Sender<End>, Receiver<End>),
}

/// Ends a [`Proxy`] from another thread.
pub struct Stopper(Sender<End>);

pub(crate) enum End {
    ClientLeft,
    Stopped,
    Server(String),
}

/// What the threads of a session share.
pub(crate) struct Session {
    pub options: Options,
    pub supervisor: Supervisor,
    pub board: Arc<Switchboard>,
    pub server: Box<dyn Server>,
    pub catalogue: Catalogue,
    pub calls: Calls,
    /// What the client said in `initialize` that it can do.
    pub capabilities: Mutex<Value>,
    run: Mutex<Option<Run>>,
}

impl Stopper {
    /// Ends the server without waiting for calls in flight. Their outcomes are unknown.
    pub fn stop(&self) {
        let _ = self.0.send(End::Stopped);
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
        let supervisor = Supervisor::builder().config(config).accept_any_tool().build()?;
        let resume = |id| supervisor.run(id).wait_for_lease(HANDOVER).open();
        let run = Mutex::new(options.run.as_ref().map(resume).transpose()?);
        let (board, ends) = (Arc::new(Switchboard::new(output)), channel());
        let server = server::connect(target, &board, &supervisor, &ends.0)?;
        let (catalogue, calls, capabilities) = Default::default();
        let session =
            Session { options, supervisor, board, server, catalogue, calls, capabilities, run };
        Ok(Self { session: Arc::new(session), ends })
    }

    /// A way to end [`serve`](Self::serve).
    pub fn stopper(&self) -> Stopper {
        Stopper(self.ends.0.clone())
    }

    /// Relays until the client's `input` ends, or the server does. Then it ends the server and
    /// closes the run.
    pub fn serve(self, input: impl Read + Send + 'static) -> Result<(), Error> {
        let (session, ends) = (Arc::clone(&self.session), self.ends.0.clone());
        thread::Builder::new().spawn(move || {
            for line in lines(BufReader::new(input)) {
                let text = line.map_err(|error| error.to_string()).and_then(|line| {
                    String::from_utf8(line).map_err(|_| "a message is not UTF-8".to_owned())
                });
                match text {
                    Ok(text) => session.take(text.trim_start_matches('\u{FEFF}')),
                    Err(why) => {
                        session.board.tell_client(&Message::failure(None, PARSE_ERROR, &why))
                    }
                }
            }
            let _ = ends.send(End::ClientLeft);
        })?;

        let Session { board, server, calls, run, .. } = &*self.session;
        let end = self.ends.1.recv().unwrap_or(End::Stopped);
        calls.close();
        board.tell_all(|| Mail::Forsaken);
        if let End::ClientLeft = end {
            wait_until(DRAIN, || {
                (calls.are_over() && !server.is_answering()) || self.ends.1.try_recv().is_ok()
            });
        }
        let outcome = match &end {
            End::Server(why) => Outcome::CutOff(format!("{why} in mid-call")),
            // Even a child process may only be the near end of a server that lives on.
            End::ClientLeft | End::Stopped => Outcome::Abandoned(
                "the client left in mid-call, and the tool may be running still".into(),
            ),
        };
        server.close();
        board.tell_all(|| Mail::Lost(outcome.clone()));
        wait_until(LAST_WORDS, || calls.are_over());
        run.lock().iter().try_for_each(Run::close)?;
        match end {
            End::Server(why) => Err(Error::ServerEnded(why)),
            End::ClientLeft | End::Stopped => Ok(()),
        }
    }
}

impl Session {
    /// A client starts every server that it knows of, so one that is never called leaves no run.
    pub fn run(&self) -> Result<Run, leeway::Error> {
        let mut run = self.run.lock();
        if let Some(run) = &*run {
            return Ok(run.clone());
        }
        Ok(run.insert(self.supervisor.run(unique("mcp-")).open()?).clone())
    }

    pub fn tell_server(&self, message: &Message) {
        if let (Err(why), Some(id)) = (self.server.send(message), message.asks()) {
            self.board.lose(id, Outcome::NotApplied(why));
        }
    }

    /// Routes a line from the client.
    fn take(self: &Arc<Self>, text: &str) {
        let routed = match text.trim_ascii_start().starts_with('[') {
            true => self.take_batch(text),
            false => Message::parse(text).map(|message| self.route(message)),
        };
        if let Err(error) = routed {
            let why = format!("the message is not JSON-RPC: {error}");
            self.board.tell_client(&Message::failure(None, PARSE_ERROR, &why));
        }
    }

    fn route(self: &Arc<Self>, message: Message) {
        message.asks().inspect(|id| self.calls.receipts.forget(id));
        if message.is(CALL) {
            return Calls::accept(self, message);
        } else if message.is(LIST) {
            self.board.tools_may_have_changed.store(true, Ordering::Relaxed);
        } else if message.is(INITIALIZE) {
            *self.capabilities.lock() = message.params().get("capabilities").unwrap_or_default();
        }
        if let Some(id) = message.answers().filter(|id| self.board.is_own(id)) {
            if let Some(mailbox) = self.board.mailbox(id) {
                let _ = mailbox.send(Mail::Answer(message));
            }
        } else if let Some(id) = message.cancels() {
            let mailbox = self.board.mailbox(&id);
            mailbox.iter().for_each(|mailbox| drop(mailbox.send(Mail::Cancelled(message.clone()))));
            self.calls.receipts.cancel(&id);
            if mailbox.is_none() {
                self.tell_server(&message);
            }
        } else {
            self.tell_server(&message);
        }
    }

    /// Only the revision of 2025-03-26 has batches. Their messages are relayed one by one.
    fn take_batch(self: &Arc<Self>, text: &str) -> serde_json::Result<()> {
        let batch: Vec<leeway::Json> = serde_json::from_str(text)?;
        let batch = batch.iter().map(|message| Message::parse(message.text()));
        let batch = batch.collect::<Result<Vec<_>, _>>()?;
        if batch.is_empty() {
            self.board.tell_client(&Message::failure(None, INVALID_REQUEST, "the batch is empty"));
        }
        batch.into_iter().for_each(|message| self.route(message));
        Ok(())
    }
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
