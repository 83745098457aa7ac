//! The journal in the hands of its one writer.
//!
//! Every change is an event. It is applied here at once, and queued for the caller to store. Others
//! may append decisions and late results meanwhile; those give the same state whether they are
//! applied before the queued events or after them.

mod ask;
mod begin;
mod finish;
mod lifecycle;

use std::sync::Arc;

pub use self::lifecycle::{Fate, Opening};
use super::{Effect, EffectId, EffectKind, Facts, Journal, Toolset, Traces};
use crate::json::Json;
use crate::ledger::{Entry, Event, Outcome, RunId, Timestamp};

/// Turns calls and their outcomes into events, so that no effect happens twice.
#[derive(Clone, Debug)]
pub struct EffectGuard {
    facts: Facts,
    recorded: Vec<Entry>,
}

impl EffectGuard {
    /// The guard of a run with no events.
    pub fn new(run: RunId, tools: Arc<Toolset>) -> Self {
        Self { facts: Facts::new(run, tools), recorded: Vec::new() }
    }

    /// What it knows.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// The run so far, with the events that are not yet stored.
    pub fn journal(&self) -> &Journal {
        &self.facts.journal
    }

    /// Takes in an event that is stored, or will be.
    pub fn apply(&mut self, entry: &Entry) {
        self.facts.apply(entry);
    }

    pub(crate) fn record(&mut self, event: Event, at: Timestamp) {
        let entry = Entry { at, event };
        self.apply(&entry);
        self.recorded.push(entry);
    }

    /// Hands over the events that it has recorded, oldest first.
    pub(crate) fn take_events(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.recorded)
    }

    pub(crate) fn retool(&mut self, tools: &Arc<Toolset>) -> bool {
        self.facts.retool(tools)
    }

    /// Counts in what a snapshot has left out.
    pub(crate) fn omit(&mut self, effects: Traces, calls: u64, alarms: u64, rule_matches: u64) {
        self.facts.journal.count_in(effects.len() as u64, calls, alarms, rule_matches);
        self.facts.omitted = effects;
    }

    pub(crate) fn complete(&mut self, whole: Self) {
        self.facts.complete(whole.facts);
    }

    /// Notes that earlier messages were summarised or dropped, so that the agent may have lost
    /// track of what it did.
    pub fn compacted(&mut self, now: Timestamp) {
        let is_at_stake = |effect: &Effect| {
            effect.intent.kind == Some(EffectKind::Irreversible)
                && self.facts.journal.is_since_the_person_spoke(effect.person_turn)
                && !self.facts.journal.may_be_forgotten(effect)
                && self.facts.tools.get(&effect.intent.tool).is_none_or(|tool| tool.key.is_empty())
        };
        // A window that slides compacts on every turn, and mostly that changes nothing.
        if self.facts.is_partial() || self.facts.journal.effects().iter().rev().any(is_at_stake) {
            self.record(Event::ContextCompacted {}, now);
        }
    }

    /// Notes that the agent still has the result of the call with this id.
    pub fn remember(&mut self, call_id: &str) {
        // Some providers reuse ids. An effect that is wrongly claimed could run twice, so an id
        // that names several claims none.
        if let [first, rest @ ..] = self.facts.claims.with_call_id(call_id)
            && rest.iter().all(|effect| effect == first)
        {
            self.facts.claims.claim(&self.facts.journal, *first);
        }
    }

    /// Notes that this effect's key was released or has expired, so that it may be made once more.
    pub fn let_go(&mut self, effect: EffectId) {
        self.facts.let_go.insert(effect);
    }

    /// Settles an effect in doubt that another run has since seen through, under the same key.
    pub fn adopt_result(&mut self, effect: EffectId, result: Json, now: Timestamp) {
        self.record(Event::EffectReconciled { effect, outcome: Outcome::Done(result) }, now);
    }

    /// Notes that an effect's result did not reach the agent after all, so that a retry gets it.
    pub fn undelivered(&mut self, effect: EffectId) {
        self.facts.claims.release(&self.facts.journal, effect);
    }

    /// Notes that the caller of the calls with this ticket has got no result, and waits no more.
    /// They may be at any stage, or yet to begin.
    pub fn give_up(&mut self, ticket: u64) {
        for effect in self.facts.tickets.give_up(ticket) {
            self.undelivered(effect);
        }
    }

    /// The agent has this result from now on, unless its caller is gone.
    pub(super) fn hand_over(&mut self, effect: EffectId) {
        if self.facts.tickets.is_given_up(effect) {
            self.undelivered(effect);
        } else {
            self.facts.claims.claim(&self.facts.journal, effect);
        }
    }
}
