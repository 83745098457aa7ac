//! Runs that a framework comes back to, with no place to open or close them.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use leeway_store::Fault;
use leeway_store::fork::PerProcess;

use super::{Conversation, Turn};
use crate::host::{lock, per_process};
use crate::{Error, Supervisor};

/// How many resting runs are kept. One that is forgotten starts a new attempt when it is next used.
const RESTING: usize = 512;

/// The conversations of one supervisor, by the ids of their runs.
///
/// A run is held only while calls are being made, so that its next turn may come to any worker. In
/// between it rests, and keeps its attempt and its loop detector. The latest 512 are kept.
#[derive(Debug)]
pub struct Conversations {
    supervisor: Supervisor,
    /// Each with the time when it was last used.
    slots: PerProcess<Mutex<HashMap<String, (Instant, SharedSlot)>>>,
}

/// Opening and resting a run may run the user's hooks, so each run has a lock of its own.
type SharedSlot = Arc<Mutex<Slot>>;

#[derive(Debug, Default)]
struct Slot {
    conversation: Option<Conversation>,
    holders: usize,
    /// Lets read-only calls go on while the store is down.
    stand_in: Option<Conversation>,
}

impl Conversations {
    /// Starts with none.
    pub fn new(supervisor: Supervisor) -> Self {
        Self { supervisor, slots: PerProcess::default() }
    }

    /// Opens or wakes the run called `id`. A `turn` that starts over gets a new attempt.
    ///
    /// While the store is down, it gives a run that allows only read-only calls, and stores nothing.
    pub fn hold(&self, id: &str, turn: Option<&Turn>) -> Result<Held, Error> {
        let shared = self.slot(id);
        let mut slot = lock(&shared);
        match slot.resume(&self.supervisor, id, turn) {
            Ok(conversation) => {
                slot.holders += 1;
                slot.stand_in = None;
                Ok(Held { conversation, slot: Some(Arc::clone(&shared)) })
            }
            Err(Error::Store(error))
                if matches!(error.fault, Fault::Unavailable | Fault::Locked | Fault::Full) =>
            {
                let stand_in = match slot.stand_in.take() {
                    Some(stand_in) => stand_in,
                    None => Conversation::new(self.supervisor.run(id).stand_in(error)?),
                };
                Ok(Held { conversation: slot.stand_in.insert(stand_in).clone(), slot: None })
            }
            Err(error) => Err(error),
        }
    }

    /// Ends the attempt of the run called `id`, if it rests.
    pub fn close(&self, id: &str) -> Result<(), Error> {
        let shared = self.slot(id);
        let mut slot = lock(&shared);
        let is_resting = slot.holders == 0;
        slot.conversation.take_if(|_| is_resting).map_or(Ok(()), |resting| resting.run.close())
    }

    fn slot(&self, id: &str) -> SharedSlot {
        let slots = per_process(&self.slots);
        let mut slots = lock(&slots);
        let (used, slot) = slots.entry(id.into()).or_insert((Instant::now(), Arc::default()));
        *used = Instant::now();
        let slot = Arc::clone(slot);
        if slots.len() > RESTING {
            let idle = slots.iter().filter(|(_, (_, slot))| Arc::strong_count(slot) == 1);
            let oldest = idle.min_by_key(|(_, (used, _))| *used).map(|(id, _)| id.clone());
            // Dropping a run may use the store, and every other run needs this lock.
            let _forgotten = oldest.and_then(|id| slots.remove(&id));
            drop(slots);
        }
        slot
    }
}

impl Slot {
    fn resume(
        &mut self,
        supervisor: &Supervisor,
        id: &str,
        turn: Option<&Turn>,
    ) -> Result<Conversation, Error> {
        if let Some(known) = &self.conversation {
            let is_rewound = || turn.is_some_and(|turn| known.is_rewound_by(turn));
            if self.holders > 0 || (!is_rewound() && known.run.wake()?) {
                return Ok(known.clone());
            }
        }
        self.conversation = None;
        let mut options = supervisor.run(id);
        if let Some(goal) = turn.and_then(|turn| turn.earlier.request()) {
            options = options.goal(goal);
        }
        Ok(self.conversation.insert(Conversation::new(options.open()?)).clone())
    }
}

/// A conversation, while calls are made in it. Its run rests when the last holder lets go.
#[derive(Debug)]
pub struct Held {
    conversation: Conversation,
    slot: Option<SharedSlot>,
}

impl Held {
    /// Lets go, as dropping it does, and says whether that worked.
    pub fn release(mut self) -> Result<(), Error> {
        self.let_go()
    }

    fn let_go(&mut self) -> Result<(), Error> {
        let Some(shared) = self.slot.take() else { return Ok(()) };
        let mut slot = lock(&shared);
        slot.holders -= 1;
        if slot.holders == 0
            && let Err(error) = self.conversation.run.rest()
        {
            slot.conversation = None;
            // Each write is durable already, so its caller must not lose the result for this.
            return if matches!(error, Error::Store(_)) { Ok(()) } else { Err(error) };
        }
        Ok(())
    }
}

impl Deref for Held {
    type Target = Conversation;

    fn deref(&self) -> &Conversation {
        &self.conversation
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let _ = self.let_go();
    }
}
