//! Which results the client has not taken.
//!
//! A client ignores the answer to a request that it has cancelled, even one that was already on its
//! way. Its next such call is then a retry and not a repeat, so that call is not judged until the
//! journal knows what became of the cancelled one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use leeway::Run;
use leeway::effects::EffectId;
use parking_lot::Mutex;

use super::MAX_CALLS;
use crate::message::Id;
use crate::switchboard::Mail;

/// How many calls that are over can still be cancelled.
const REMEMBERED: usize = MAX_CALLS;

/// What one call was given.
pub(super) struct Receipt {
    tool: String,
    pub mailbox: Sender<Mail>,
    /// The effect whose result it got. The call holds this lock from its verdict to its answer.
    pub given: Mutex<Option<EffectId>>,
}

#[derive(Default)]
pub(crate) struct Receipts {
    /// By each call's latest request, oldest first.
    recent: Mutex<VecDeque<(Id, Arc<Receipt>)>>,
    unwanted: Mutex<Vec<Arc<Receipt>>>,
}

impl Receipt {
    pub fn new(tool: &str, mailbox: Sender<Mail>) -> Arc<Self> {
        Arc::new(Self { tool: tool.into(), mailbox, given: Mutex::default() })
    }
}

impl Receipts {
    pub(super) fn file(&self, id: &Id, receipt: &Arc<Receipt>) {
        let mut recent = self.recent.lock();
        recent.retain(|(_, filed)| !Arc::ptr_eq(filed, receipt));
        recent.push_back((id.clone(), Arc::clone(receipt)));
        if recent.len() > MAX_CALLS + REMEMBERED {
            // A call that is not over has a hold on its receipt too.
            let oldest = recent.iter().position(|(_, filed)| Arc::strong_count(filed) == 1);
            oldest.and_then(|place| recent.remove(place));
        }
    }

    /// The client uses the id for another request, so it has had the answer to the last.
    pub fn forget(&self, id: &Id) {
        self.remove(id);
    }

    /// The client will not take the answer to this request.
    pub fn cancel(&self, id: &Id) {
        self.remove(id).into_iter().for_each(|receipt| self.forsake(receipt));
    }

    pub(super) fn forsake(&self, receipt: Arc<Receipt>) {
        // This ends a call that waits for the client to repeat it.
        let _ = receipt.mailbox.send(Mail::Forsaken);
        self.unwanted.lock().push(receipt);
    }

    /// Waits for the unwanted calls of `tool` to end, and tells `run` that their results went nowhere.
    pub(super) fn take_back(&self, tool: &str, run: &Run) -> Result<(), leeway::Error> {
        let next = || self.unwanted.lock().iter().find(|it| it.tool == tool).cloned();
        while let Some(receipt) = next() {
            let mut given = receipt.given.lock();
            given.take().map(|effect| run.undelivered(effect)).transpose()?;
            self.unwanted.lock().retain(|it| !Arc::ptr_eq(it, &receipt));
        }
        Ok(())
    }

    fn remove(&self, id: &Id) -> Option<Arc<Receipt>> {
        let mut recent = self.recent.lock();
        let place = recent.iter().rposition(|(filed, _)| filed == id)?;
        recent.remove(place).map(|(_, receipt)| receipt)
    }
}
