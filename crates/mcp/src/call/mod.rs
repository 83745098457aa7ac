//! Tool calls. Each has a thread, which sees it through however many requests it takes.

mod client;
mod form;
mod forward;
mod holder;
mod judge;
mod orders;
mod request;
mod result;
mod review;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::channel;
use std::thread;

use leeway::Call;
use parking_lot::Mutex;
pub(crate) use request::CallRequest;

use self::client::ClientCall;
use self::holder::{TicketHolder, TicketHolders};
use crate::message::{INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, RpcMessage};
use crate::proxy::ProxyState;
use crate::router::Mail;

const MAX_CALLS: usize = 1024;

/// Begins a `requestState` that is the proxy's, and not the server's.
const OWN_STATE: &str = "leeway-review-";

#[derive(Default)]
pub(crate) struct Calls {
    running: AtomicUsize,
    /// Once it is set, no call waits for the client or a person.
    pub is_closed: AtomicBool,
    parked: Mutex<Vec<Parked>>,
    pub holders: TicketHolders,
}

/// A call that was answered with `input_required`, and waits for the client to repeat it.
struct Parked {
    call: Call,
    state: Option<String>,
    holder: Arc<TicketHolder>,
}

impl Calls {
    pub fn accept(proxy: &Arc<ProxyState>, message: RpcMessage) {
        // With no id there could be no answer, and so no outcome to record.
        let Some(id) = message.id.clone() else { return };
        let accepted = CallRequest::read(id.clone(), message)
            .map_err(|why| (INVALID_PARAMS, why))
            .and_then(|request| proxy.calls.dispatch(proxy, request));
        if let Err((code, why)) = accepted {
            proxy.router.fail(Some(&id), code, &why);
        }
    }

    pub fn are_over(&self) -> bool {
        self.running.load(Ordering::SeqCst) == 0
    }

    fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::SeqCst)
    }

    fn dispatch(
        &self,
        proxy: &Arc<ProxyState>,
        mut request: CallRequest,
    ) -> Result<(), (i32, String)> {
        let id = request.id.clone();
        let reserve = |holder: &Arc<TicketHolder>| {
            let reserved = proxy.router.reserve(&id, &holder.mailbox);
            let reserved = reserved.ok_or((INVALID_REQUEST, "another call has this id".into()))?;
            self.holders.note(&id, holder);
            Ok(reserved)
        };
        let mut parked = self.parked.lock();
        let is_continued = |it: &Parked| {
            it.call == request.call && (!request.is_retry() || it.state == request.state())
        };
        match parked.iter().position(is_continued) {
            Some(place) if request.is_retry() => {
                let reserved = reserve(&parked[place].holder)?;
                let retry = Mail::Retry(Box::new(request), reserved);
                let _ = parked.remove(place).holder.mailbox.send(retry);
                return Ok(());
            }
            // Only a call that holds an effect is in the way of the same call made afresh.
            Some(place) if !parked[place].state.as_deref().is_some_and(is_own_state) => {
                parked.remove(place).holder.give_up(proxy);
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
        let holder = Arc::new(TicketHolder { ticket: leeway::ticket::issue(), mailbox });
        let reserved = Some(reserve(&holder)?);
        self.running.fetch_add(1, Ordering::SeqCst);
        let proxy = Arc::clone(proxy);
        let mut client = ClientCall {
            proxy,
            request,
            reserved,
            holder,
            mail,
            output_schema: None,
            progress_sent: 0,
        };
        match thread::Builder::new().spawn(move || judge::answer(&mut client)) {
            Ok(_) => Ok(()),
            Err(error) => Err((INTERNAL_ERROR, format!("the call got no thread: {error}"))),
        }
    }
}

fn is_own_state(state: &str) -> bool {
    state.starts_with(OWN_STATE)
}
