//! Telling a run what its agent knows: which results it has, and what it has been told.

use leeway_core::effects::Checkpoint;
use leeway_core::ledger::Event;

use super::Run;
use crate::{Error, host};

const MAX_MESSAGE_ID_BYTES: usize = 1024;

impl Run {
    /// Notes that a person has given new instructions. Loop detection starts afresh, and an
    /// irreversible call may be made again.
    pub fn person_spoke(&self) -> Result<(), Error> {
        self.record(Event::PersonSpoke {})
    }

    /// The same, for a message that may be delivered twice, as a queue's jobs are. One whose id the
    /// run has had before, in any attempt, allows nothing again.
    pub fn person_sent(&self, message_id: impl Into<String>) -> Result<(), Error> {
        let id = message_id.into();
        if !(1..=MAX_MESSAGE_ID_BYTES).contains(&id.len()) {
            let why = format!("a message's id must be 1 to {MAX_MESSAGE_ID_BYTES} bytes long");
            return Err(Error::Invalid(why));
        }
        self.record(Event::MessageReceived { id })
    }

    /// The same, for a message that is an earlier one if any of its `ids` is.
    pub(crate) fn person_sent_as_any(&self, ids: &[String]) -> Result<(), Error> {
        let state = self.open.state()?;
        let known = ids.iter().position(|id| state.attempt.journal().has_had_message(id));
        drop(state);
        known
            .map_or(ids, |known| &ids[known..=known])
            .iter()
            .try_for_each(|id| self.person_sent(id))
    }

    /// Notes a person's new words that an adapter has read in a transcript.
    #[doc(hidden)]
    pub fn person_overheard(&self) -> Result<(), Error> {
        self.open.state()?.attempt.person_overheard(host::now());
        Ok(())
    }

    /// Notes that the program has given the agent a new task, such as a timer's tick or the next
    /// step of a plan. Loop detection starts afresh, and an irreversible call stays refused.
    pub fn new_task(&self) -> Result<(), Error> {
        self.record(Event::TaskBegan {})
    }

    /// Notes that the agent's earlier messages were summarised or dropped. Until a person speaks,
    /// an irreversible call that may be an earlier one in other words then goes to a person.
    pub fn compacted(&self) -> Result<(), Error> {
        self.open.state()?.attempt.effects.compacted(host::now());
        Ok(())
    }

    /// Notes that the agent still has the results of these calls of earlier attempts, as its
    /// transcript shows. The same call under a new id is then a repeat, and not a replay.
    pub fn remember<'a>(&self, call_ids: impl IntoIterator<Item = &'a str>) -> Result<(), Error> {
        let call_ids: Vec<_> = call_ids.into_iter().collect();
        self.open.read_whole()?;
        let attempt = &mut self.open.state()?.attempt;
        call_ids.into_iter().for_each(|id| attempt.effects.remember(id));
        Ok(())
    }

    /// Notes that whoever made the calls with this ticket has no result, and waits no more. It never
    /// waits for the store.
    #[doc(hidden)]
    pub fn give_up(&self, ticket: u64) {
        if let Ok(mut state) = self.open.last_state() {
            state.attempt.effects.give_up(ticket);
        }
    }

    /// Which results the agent has now. Save it with the agent's state, for
    /// [`RunOptions::checkpoint`](super::RunOptions::checkpoint).
    pub fn checkpoint(&self) -> Result<Checkpoint, Error> {
        self.open.read_whole()?;
        Ok(self.open.last_state()?.attempt.effects.facts().checkpoint())
    }

    /// Records an event that needs no verdict. It is stored soon.
    pub(crate) fn record(&self, event: Event) -> Result<(), Error> {
        self.open.state()?.attempt.record(event, host::now());
        Ok(())
    }
}
