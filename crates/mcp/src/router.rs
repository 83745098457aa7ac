//! Takes each message to whoever waits for it, and all others to the client.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;

use leeway::Outcome;
use parking_lot::Mutex;

use crate::call::CallRequest;
use crate::lines::write_line;
use crate::message::{INTERNAL_ERROR, RpcId, RpcMessage, unique};

/// What a thread that waits can be told.
pub(crate) enum Mail {
    /// A response.
    Answer(RpcMessage),
    /// The server will not respond.
    Lost(Outcome),
    /// The client's notice that it wants no response.
    Cancelled(RpcMessage),
    /// The client has repeated the call, with the input that it was asked for.
    Retry(Box<CallRequest>, ReservedId),
    /// The client has given up on the call, or has gone.
    GivenUp,
}

pub(crate) struct Router {
    client: Mutex<Box<dyn Write + Send>>,
    mailboxes: Mutex<HashMap<RpcId, Sender<Mail>>>,
    /// Begins the ids of the proxy's own requests. It is random, so that proxies can be chained.
    prefix: String,
    pub tools_may_have_changed: AtomicBool,
}

/// Until it is dropped, the messages about this request go to one mailbox.
pub(crate) struct ReservedId {
    pub id: RpcId,
    router: Arc<Router>,
}

impl Drop for ReservedId {
    fn drop(&mut self) {
        self.router.mailboxes.lock().remove(&self.id);
    }
}

impl Router {
    pub fn new(client: impl Write + Send + 'static) -> Self {
        Self {
            client: Mutex::new(Box::new(client)),
            mailboxes: Mutex::default(),
            prefix: unique("leeway-") + "-",
            tools_may_have_changed: AtomicBool::new(true),
        }
    }

    /// Nothing if the id is in use.
    pub fn reserve(self: &Arc<Self>, id: &RpcId, mailbox: &Sender<Mail>) -> Option<ReservedId> {
        match self.mailboxes.lock().entry(id.clone()) {
            Entry::Occupied(_) => return None,
            Entry::Vacant(place) => place.insert(mailbox.clone()),
        };
        Some(ReservedId { id: id.clone(), router: Arc::clone(self) })
    }

    /// An id for a request of the proxy's own.
    pub fn reserve_new(self: &Arc<Self>, mailbox: &Sender<Mail>) -> ReservedId {
        self.reserve(&unique(&self.prefix).into(), mailbox).expect("no other id is the same")
    }

    pub fn is_own(&self, id: &RpcId) -> bool {
        id.starts_with(&self.prefix)
    }

    pub fn mailbox(&self, id: &RpcId) -> Option<Sender<Mail>> {
        self.mailboxes.lock().get(id).cloned()
    }

    pub fn broadcast(&self, mail: impl Fn() -> Mail) {
        self.mailboxes.lock().values().for_each(|mailbox| drop(mailbox.send(mail())));
    }

    /// Says whether that could be done.
    pub fn send_to_client(&self, message: &RpcMessage) -> bool {
        self.write(message.text.as_bytes())
    }

    /// Gives the client an error of the proxy's own.
    pub fn fail(&self, id: Option<&RpcId>, code: i32, why: &str) {
        self.send_to_client(&RpcMessage::failure(id, code, why));
    }

    /// Routes a line from the server. What is not a message is the client's to make sense of.
    pub fn route_line(&self, line: &[u8]) {
        match RpcMessage::parse(String::from_utf8_lossy(line).trim_start_matches('\u{FEFF}')) {
            Ok(message) => self.route(message),
            Err(_) => drop(self.write(line)),
        }
    }

    /// Routes a message from the server.
    pub fn route(&self, message: RpcMessage) {
        if message.is("notifications/tools/list_changed") {
            self.tools_may_have_changed.store(true, Ordering::Relaxed);
        }
        match message.answers().map(|id| (self.mailbox(id), self.is_own(id))) {
            Some((Some(mailbox), _)) => drop(mailbox.send(Mail::Answer(message))),
            Some((None, true)) => {}
            Some((None, false)) | None => drop(self.send_to_client(&message)),
        }
    }

    /// Reports that the server will not answer a request.
    pub fn report_lost(&self, id: &RpcId, outcome: Outcome) {
        match self.mailbox(id) {
            Some(mailbox) => drop(mailbox.send(Mail::Lost(outcome))),
            None if self.is_own(id) => {}
            None => self.fail(Some(id), INTERNAL_ERROR, outcome.error().unwrap_or_default()),
        }
    }

    fn write(&self, line: &[u8]) -> bool {
        // A client that has gone is noticed by the end of its input.
        write_line(&mut *self.client.lock(), line).is_ok()
    }
}
