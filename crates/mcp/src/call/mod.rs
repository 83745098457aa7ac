//! Tool calls. Each has a thread, which sees it through however many requests it takes.

mod exchange;
mod form;
mod forward;
mod receipts;
mod request;
mod result;
mod review;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::channel;
use std::thread;

use leeway::Call;
use leeway::loops::Alarm;
use parking_lot::Mutex;
pub(crate) use request::Request;

use self::exchange::Exchange;
use self::receipts::{Receipt, Receipts};
use crate::message::{INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, Message};
use crate::proxy::Session;
use crate::switchboard::{Claim, Mail};

const MAX_CALLS: usize = 1024;

/// Begins a `requestState` that is the proxy's, and not the server's.
const OWN_STATE: &str = "leeway-review-";

#[derive(Default)]
pub(crate) struct Calls {
    running: AtomicUsize,
    is_closed: AtomicBool,
    parked: Mutex<Vec<Parked>>,
    pub receipts: Receipts,
}

/// A call that was answered with `input_required`, and waits for the client to repeat it.
struct Parked {
    /// Unique, and so a way to find this again.
    claim: Claim,
    call: Call,
    state: Option<String>,
    receipt: Arc<Receipt>,
}

/// A request, and the right to the messages about it.
pub(crate) struct Leg {
    request: Request,
    claim: Claim,
}

impl Calls {
    pub fn accept(session: &Arc<Session>, message: Message) {
        // With no id there could be no answer, and so no outcome to record.
        let Some(id) = message.id.clone() else { return };
        let accepted = Request::read(id.clone(), message)
            .map_err(|why| (INVALID_PARAMS, why))
            .and_then(|request| session.calls.dispatch(session, request));
        if let Err((code, why)) = accepted {
            session.board.tell_client(&Message::failure(Some(&id), code, &why));
        }
    }

    /// From now on no call waits for the client or a person.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
    }

    pub fn are_over(&self) -> bool {
        self.running.load(Ordering::SeqCst) == 0
    }

    fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::SeqCst)
    }

    fn dispatch(&self, session: &Arc<Session>, mut request: Request) -> Result<(), (i32, String)> {
        let claim = |request: &Request, mailbox| {
            let claim = session.board.claim(&request.id, mailbox);
            claim.ok_or((INVALID_REQUEST, "another call has this id".to_owned()))
        };
        let mut parked = self.parked.lock();
        let is_continued = |it: &Parked| {
            it.call == request.call && (!request.is_retry() || it.state == request.state())
        };
        match parked.iter().position(is_continued) {
            Some(place) if request.is_retry() => {
                let receipt = Arc::clone(&parked[place].receipt);
                let claim = claim(&request, &receipt.mailbox)?;
                parked.remove(place);
                self.receipts.file(&request.id, &receipt);
                let _ = receipt.mailbox.send(Mail::Retry(Box::new(Leg { request, claim })));
                return Ok(());
            }
            // Only a call that holds an effect is in the way of the same call made afresh.
            Some(place) if !parked[place].state.as_deref().is_some_and(is_own_state) => {
                self.receipts.forsake(parked.remove(place).receipt);
            }
            _ => {}
        }
        drop(parked);
        // An answer to a question that is no longer asked, or never was, decides nothing.
        if request.state().as_deref().is_some_and(is_own_state) {
            request.rewind(None);
        }
        if self.running.load(Ordering::SeqCst) >= MAX_CALLS {
            return Err((INTERNAL_ERROR, format!("{MAX_CALLS} calls are in flight already")));
        }
        let (mailbox, mail) = channel();
        let leg = Leg { claim: claim(&request, &mailbox)?, request };
        self.running.fetch_add(1, Ordering::SeqCst);
        let receipt = Receipt::new(&leg.request.call.tool, mailbox);
        self.receipts.file(&leg.request.id, &receipt);
        let exchange = Exchange::new(Arc::clone(session), leg, receipt, mail);
        let started = thread::Builder::new().spawn(move || exchange.conduct());
        started
            .map(drop)
            .map_err(|error| (INTERNAL_ERROR, format!("the call got no thread: {error}")))
    }
}

fn log(alarm: Option<&Alarm>) {
    if let Some(Alarm { level, why, ongoing: false, .. }) = alarm {
        tracing::warn!("{level}: {why}");
    }
}

fn is_own_state(state: &str) -> bool {
    state.starts_with(OWN_STATE)
}
