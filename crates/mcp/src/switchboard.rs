//! Takes each message to whoever waits for it, and all others to the client.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::Sender;

use leeway::Outcome;
use parking_lot::Mutex;

use crate::call::Leg;
use crate::lines::write_line;
use crate::message::{INTERNAL_ERROR, Id, Message, unique};

/// What a thread that waits can be told.
pub(crate) enum Mail {
    /// A response.
    Answer(Message),
    /// The server will not respond.
    Lost(Outcome),
    /// The client's notice that it wants no response.
    Cancelled(Message),
    /// The client has repeated the call, with the input that it was asked for.
    Retry(Box<Leg>),
    /// The client has given up on the call, or has gone.
    Forsaken,
}

pub(crate) struct Switchboard {
    client: Mutex<Box<dyn Write + Send>>,
    mailboxes: Mutex<HashMap<Id, Sender<Mail>>>,
    /// Begins the ids of the proxy's own requests. It is random, so that proxies can be chained.
    prefix: String,
    ids_issued: AtomicU64,
    pub tools_may_have_changed: AtomicBool,
}

/// The right to the messages about one request, until it is dropped.
pub(crate) struct Claim {
    pub id: Id,
    board: Arc<Switchboard>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.board.mailboxes.lock().remove(&self.id);
    }
}

impl Switchboard {
    pub fn new(client: impl Write + Send + 'static) -> Self {
        Self {
            client: Mutex::new(Box::new(client)),
            mailboxes: Mutex::default(),
            prefix: unique("leeway-") + "-",
            ids_issued: AtomicU64::new(0),
            tools_may_have_changed: AtomicBool::new(true),
        }
    }

    /// Nothing if the id is in use.
    pub fn claim(self: &Arc<Self>, id: &Id, mailbox: &Sender<Mail>) -> Option<Claim> {
        match self.mailboxes.lock().entry(id.clone()) {
            Entry::Occupied(_) => return None,
            Entry::Vacant(place) => place.insert(mailbox.clone()),
        };
        Some(Claim { id: id.clone(), board: Arc::clone(self) })
    }

    /// An id for a request of the proxy's own.
    pub fn claim_new(self: &Arc<Self>, mailbox: &Sender<Mail>) -> Claim {
        let id = format!("{}{}", self.prefix, self.ids_issued.fetch_add(1, Ordering::Relaxed));
        self.mailboxes.lock().insert(id.clone().into(), mailbox.clone());
        Claim { id: id.into(), board: Arc::clone(self) }
    }

    pub fn is_own(&self, id: &Id) -> bool {
        id.starts_with(&self.prefix)
    }

    pub fn mailbox(&self, id: &Id) -> Option<Sender<Mail>> {
        self.mailboxes.lock().get(id).cloned()
    }

    pub fn tell_all(&self, mail: impl Fn() -> Mail) {
        self.mailboxes.lock().values().for_each(|mailbox| drop(mailbox.send(mail())));
    }

    pub fn tell_client(&self, message: &Message) {
        self.reaches_client(message);
    }

    /// Tells the client, and says whether that could be done.
    pub fn reaches_client(&self, message: &Message) -> bool {
        self.write(message.text.as_bytes())
    }

    /// Routes a line from the server. What is not a message is the client's to make sense of.
    pub fn hear_line(&self, line: &[u8]) {
        match Message::parse(String::from_utf8_lossy(line).trim_start_matches('\u{FEFF}')) {
            Ok(message) => self.hear(message),
            Err(_) => drop(self.write(line)),
        }
    }

    /// Routes a message from the server.
    pub fn hear(&self, message: Message) {
        if message.is("notifications/tools/list_changed") {
            self.tools_may_have_changed.store(true, Ordering::Relaxed);
        }
        match message.answers().map(|id| (self.mailbox(id), self.is_own(id))) {
            Some((Some(mailbox), _)) => drop(mailbox.send(Mail::Answer(message))),
            Some((None, true)) => {}
            Some((None, false)) | None => self.tell_client(&message),
        }
    }

    /// Reports that the server will not answer a request.
    pub fn lose(&self, id: &Id, outcome: Outcome) {
        match self.mailbox(id) {
            Some(mailbox) => drop(mailbox.send(Mail::Lost(outcome))),
            None => {
                let why = outcome.error().unwrap_or_default();
                self.hear(Message::failure(Some(id), INTERNAL_ERROR, why));
            }
        }
    }

    fn write(&self, line: &[u8]) -> bool {
        // A client that has gone is noticed by the end of its input.
        write_line(&mut *self.client.lock(), line).is_ok()
    }
}
