//! People's orders, for a gateway.
//!
//! A message must be in every later request of its conversation, on any replica. So before the
//! model gets it, its place is stored in the run's ledger, where the first replica to write wins.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use leeway_core::control::{Heard, InForce, Order, Place};
use leeway_core::ledger::{Chain, Event, Labels, RunId};
use leeway_store::StoreError;
use lru::LruCache;

use super::ledger::Ledger;
use crate::host::{lock, now};
use crate::{Error, Supervisor};

const RUNS_KNOWN: NonZeroUsize = NonZeroUsize::new(16_384).expect("not zero");

/// The orders in force, and the messages that each run has had. Only a method whose name ends in
/// `at_once` is sure not to wait for the store.
pub struct Orders {
    supervisor: Supervisor,
    runs: Mutex<LruCache<RunId, Told>>,
}

/// The messages in a run's ledger.
#[derive(Clone)]
struct Told {
    heard: Vec<Heard>,
    chain: Chain,
    /// Every message up to this one has reached the run, or never will.
    settled_up_to: u64,
}

impl Orders {
    /// Reads nothing yet.
    pub fn new(supervisor: &Supervisor) -> Self {
        Self { supervisor: supervisor.clone(), runs: Mutex::new(LruCache::new(RUNS_KNOWN)) }
    }

    /// Those in force, or while the store fails those that were last known.
    pub fn in_force(&self) -> Arc<InForce> {
        self.supervisor.last_known_orders()
    }

    /// The same, unless they must be read first.
    pub fn in_force_at_once(&self) -> Option<Arc<InForce>> {
        Some(self.supervisor.known_orders_at_once()?.in_force)
    }

    /// The messages that `run` has had, unless there may be others.
    pub fn messages_at_once(
        &self,
        run: &RunId,
        labels: &Labels,
        in_force: &InForce,
    ) -> Option<Vec<Heard>> {
        let mut runs = lock(&self.runs);
        let told = runs.get(run)?;
        let is_settled = told.settled_up_to >= in_force.last_message()
            && told.unheard(run, labels, in_force).is_empty();
        is_settled.then(|| told.heard.clone())
    }

    /// The messages that `run` was last known to have had.
    pub fn last_known_messages_at_once(&self, run: &RunId) -> Vec<Heard> {
        lock(&self.runs).get(run).map(|told| told.heard.clone()).unwrap_or_default()
    }

    /// The messages that `run` has had, with any that wait put at `place`. While the store fails,
    /// they go on waiting.
    pub fn messages(
        &self,
        run: &RunId,
        labels: &Labels,
        place: impl FnOnce() -> Option<Place>,
    ) -> Vec<Heard> {
        let known = self.supervisor.known_orders();
        if known.is_current {
            match self.settle(run, labels, place, &known.in_force) {
                Ok(told) => drop(lock(&self.runs).put(run.clone(), told)),
                Err(error) => tracing::warn!(%run, "cannot pass on people's messages: {error}"),
            }
        }
        self.last_known_messages_at_once(run)
    }

    fn settle(
        &self,
        run: &RunId,
        labels: &Labels,
        place: impl FnOnce() -> Option<Place>,
        in_force: &InForce,
    ) -> Result<Told, Error> {
        let kept = lock(&self.runs).get(run).cloned();
        // The ledger that was known may have been erased or deleted since.
        let mut told = match kept.map(|told| self.read_on(run, told)) {
            Some(Ok(told)) => told,
            _ => self.read_on(run, Told::new(run))?,
        };
        let unheard = told.unheard(run, labels, in_force);
        if !unheard.is_empty()
            && let Some(place) = place()
        {
            let mut news = Vec::new();
            for order in &unheard {
                let mut heard = Heard::from(self.supervisor.with_text(order)?);
                heard.place = Some(place);
                news.push(Event::OrderHeard(heard));
            }
            Ledger::new(run).store_now(self.supervisor.archive(), labels, news)?;
            unheard.iter().for_each(|order| self.supervisor.note_delivered(order));
            told = self.read_on(run, Told::new(run))?;
        }
        if told.unheard(run, labels, in_force).is_empty() {
            told.settled_up_to = in_force.last_message();
        }
        Ok(told)
    }

    fn read_on(&self, run: &RunId, mut told: Told) -> Result<Told, StoreError> {
        self.supervisor.archive().records(run, told.chain.length(), |record| {
            if let Event::OrderHeard(heard) = told.chain.open(&record)?.event
                && heard.place.is_some()
            {
                told.heard.push(heard);
            }
            Ok(())
        })?;
        Ok(told)
    }
}

impl Told {
    fn new(run: &RunId) -> Self {
        Self { heard: Vec::new(), chain: Chain::new(run), settled_up_to: 0 }
    }

    fn unheard<'a>(&self, run: &RunId, labels: &Labels, in_force: &'a InForce) -> Vec<&'a Order> {
        let mut messages = in_force.messages(run, labels, now());
        messages.retain(|order| !order.is_among(&self.heard));
        messages
    }
}
