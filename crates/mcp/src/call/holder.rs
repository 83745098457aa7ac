//! Whose ticket a cancellation gives up.
//!
//! A client ignores the answer to a request that it has cancelled, even one that was already on its
//! way. Its next such call is then a retry and not a repeat.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use parking_lot::Mutex;

use crate::message::RpcId;
use crate::proxy::ProxyState;
use crate::router::Mail;

/// There is room for every call in flight, and for as many that are over.
const REMEMBERED: usize = 2 * super::MAX_CALLS;

pub(crate) struct TicketHolder {
    pub ticket: u64,
    pub mailbox: Sender<Mail>,
}

/// By each call's latest request, oldest first.
#[derive(Default)]
pub(crate) struct TicketHolders(Mutex<VecDeque<(RpcId, Arc<TicketHolder>)>>);

impl TicketHolder {
    /// The client will not take this call's result.
    pub fn give_up(&self, proxy: &ProxyState) {
        // This ends a call that waits for the client to repeat it.
        let _ = self.mailbox.send(Mail::GivenUp);
        if let Some(run) = &*proxy.run.lock() {
            run.give_up(self.ticket);
        }
    }
}

impl TicketHolders {
    pub fn note(&self, id: &RpcId, holder: &Arc<TicketHolder>) {
        let mut recent = self.0.lock();
        recent.retain(|(_, noted)| noted.ticket != holder.ticket);
        recent.push_back((id.clone(), Arc::clone(holder)));
        // A call that is not over has a reference too.
        if recent.len() > REMEMBERED
            && let Some(oldest) = recent.iter().position(|(_, it)| Arc::strong_count(it) == 1)
        {
            recent.remove(oldest);
        }
    }

    pub fn remove(&self, id: &RpcId) -> Option<Arc<TicketHolder>> {
        let mut recent = self.0.lock();
        let place = recent.iter().rposition(|(noted, _)| noted == id)?;
        recent.remove(place).map(|(_, holder)| holder)
    }
}
