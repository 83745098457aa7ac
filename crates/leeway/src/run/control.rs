//! How people's orders reach a run.

use std::time::{Duration, Instant};

use leeway_core::control::{Halt, InForce, Order};
use leeway_core::effects::{Call, Notes, Refusal};
use leeway_core::ledger::Event;

use super::Run;
use crate::{Error, host};

const POLL: Duration = Duration::from_millis(50);

impl Run {
    /// Why the run may make no call and take no turn, if a person has paused or stopped it.
    ///
    /// While the store cannot be read, it goes by the orders that were last known.
    pub fn halted(&self) -> Result<Option<Halt>, Error> {
        self.halt_by(&self.supervisor().known_orders().in_force)
    }

    /// Blocks while the run is paused, and says whether that ended within `timeout`.
    pub fn wait_for_resume(&self, timeout: Duration) -> Result<bool, Error> {
        let started = Instant::now();
        while self.halted()?.is_some_and(|halt| halt.is_pause()) {
            let left = timeout.saturating_sub(started.elapsed());
            if left.is_zero() {
                return Ok(false);
            }
            std::thread::sleep(POLL.min(left));
        }
        Ok(true)
    }

    /// Records that `halt` refuses `call`, for a way in that has acted on it. Beginning the call
    /// instead could let it through, if the run has just been resumed.
    #[doc(hidden)]
    pub fn turn_away(&self, call: &Call, halt: &Halt) -> Result<(), Error> {
        let masked = self.masked(call)?;
        let refusal = Refusal::Halted(halt.clone().into());
        self.open.state()?.attempt.effects.turn_away(&masked, refusal, host::now());
        Ok(())
    }

    /// This run, for a way in whose notes do not all reach the model. It adds no message to them,
    /// and leaves each for [`take_messages`](Self::take_messages).
    #[doc(hidden)]
    #[must_use]
    pub fn deferring_messages(self) -> Self {
        Self { defers_messages: true, ..self }
    }

    /// What people have told the run that it has yet to hear, in words for the model. It counts as
    /// heard from now on. A message that cannot be read now waits for the next time.
    #[doc(hidden)]
    pub fn take_messages(&self) -> Vec<String> {
        let known = self.supervisor().known_orders();
        if known.in_force.is_empty() || !known.is_current {
            return Vec::new();
        }
        let unheard = self.unheard_messages(&known.in_force).unwrap_or_default();
        unheard.into_iter().map_while(|order| self.take_message(order).ok()).flatten().collect()
    }

    pub(crate) fn check_not_halted(&self) -> Result<(), Error> {
        self.halted()?.map_or(Ok(()), |halt| Err(Refusal::Halted(halt.into()).into()))
    }

    /// The same as [`halted`](Self::halted), for a call. One that needs the store is never let
    /// through by orders that may be out of date.
    pub(crate) fn halt(&self, needs_the_store: bool) -> Result<Option<Halt>, Error> {
        if !needs_the_store {
            return self.halted();
        }
        match self.supervisor().current_orders() {
            Ok(in_force) => self.halt_by(&in_force),
            Err(error) => self.halted()?.map(Some).ok_or(error.into()),
        }
    }

    /// Adds the news to the notes of a model's call, unless its way in does that.
    pub(super) fn add_messages(&self, notes: &mut Notes) {
        if !self.defers_messages {
            self.add_news(notes);
        }
    }

    /// Adds what people have told the run, and the judge's nudge, to notes that the model will read.
    #[doc(hidden)]
    pub fn add_news(&self, notes: &mut Notes) {
        notes.messages.extend(self.take_messages());
        notes.alarm = notes.alarm.take().or_else(|| self.take_nudge());
    }

    fn halt_by(&self, in_force: &InForce) -> Result<Option<Halt>, Error> {
        if in_force.is_empty() {
            return Ok(None);
        }
        let state = self.open.last_state()?;
        let halt = in_force.halt(self.id(), &state.attempt.journal().summary().labels);
        drop(state);
        if let Some(halt) = &halt {
            // A run that is closed or at rest records nothing, and is halted all the same.
            let _ = self.hear(&halt.order);
        }
        Ok(halt)
    }

    fn unheard_messages<'a>(&self, in_force: &'a InForce) -> Result<Vec<&'a Order>, Error> {
        let state = self.open.state()?;
        // A run that stands in for another does not know what that has heard.
        if state.is_failing {
            return Ok(Vec::new());
        }
        let labels = &state.attempt.journal().summary().labels;
        let mut messages = in_force.messages(self.id(), labels, host::now());
        messages.retain(|order| !order.is_among(state.attempt.heard()));
        Ok(messages)
    }

    fn take_message(&self, order: &Order) -> Result<Option<String>, Error> {
        let order = self.supervisor().with_text(order)?;
        if !self.hear(&order)? {
            return Ok(None);
        }
        self.supervisor().note_delivered(&order);
        Ok(order.message())
    }

    /// Records that `order` has reached the run. False if it had before, as through a parallel call.
    fn hear(&self, order: &Order) -> Result<bool, Error> {
        let mut state = self.open.state()?;
        let is_news = !order.is_among(state.attempt.heard());
        if is_news {
            state.attempt.record(Event::OrderHeard(order.clone().into()), host::now());
        }
        Ok(is_news)
    }
}
