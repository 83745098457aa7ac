//! Which caller each effect's result goes to, and which callers have stopped waiting.
//!
//! A caller may be cancelled at any point, even while its result is on its way. It then gives up
//! its ticket, and whatever it was to get is there for its retry.

use std::collections::{HashMap, HashSet};

use super::EffectId;

#[derive(Clone, Debug, Default)]
pub(super) struct Tickets {
    by_ticket: HashMap<u64, Vec<EffectId>>,
    /// The ticket of the latest call that each effect was started or replayed for.
    tickets: HashMap<EffectId, u64>,
    given_up: HashSet<u64>,
}

impl Tickets {
    pub(super) fn note(&mut self, effect: EffectId, ticket: Option<u64>) {
        self.tickets.remove(&effect);
        if let Some(ticket) = ticket {
            self.by_ticket.entry(ticket).or_default().push(effect);
            self.tickets.insert(effect, ticket);
        }
    }

    /// Returns the effects whose results were for this caller.
    pub(super) fn give_up(&mut self, ticket: u64) -> Vec<EffectId> {
        self.given_up.insert(ticket);
        let mut effects = self.by_ticket.remove(&ticket).unwrap_or_default();
        effects.retain(|effect| self.tickets.get(effect) == Some(&ticket));
        effects
    }

    /// Whether the caller that its result is for has stopped waiting.
    pub(super) fn is_given_up(&self, effect: EffectId) -> bool {
        self.tickets.get(&effect).is_some_and(|ticket| self.given_up.contains(ticket))
    }
}
