//! What a store's orders add up to, and what follows for one run.

use serde::{Deserialize, Serialize};

use super::{Halt, Order, OrderKind, Target};
use crate::ledger::{Labels, RunId, Timestamp};

/// The orders that hold. Its size does not grow with those that are over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InForce {
    /// Oldest first.
    orders: Vec<Order>,
    last_message: u64,
}

impl InForce {
    /// How many orders for runs and labels may hold at once. Every hook reads them all.
    pub const MOST: usize = 10_000;

    /// Takes in the next order. A pause or a stop replaces the same one given before.
    pub fn apply(&mut self, order: &Order) {
        self.orders.retain(|earlier| !order.ends(earlier) && !earlier.has_expired(order.at));
        if order.kind == OrderKind::Tell {
            self.last_message = order.number;
        }
        if order.kind != OrderKind::Resume {
            self.orders.push(order.clone());
        }
    }

    /// Whether `order` fits. Nothing may keep a person from halting everything.
    pub fn has_room_for(&self, order: &Order) -> bool {
        let is_always_taken = match order.kind {
            OrderKind::Pause | OrderKind::Stop => order.target == Target::All,
            OrderKind::Tell => false,
            OrderKind::Resume => true,
        };
        is_always_taken || self.orders(order.at).filter(|it| !order.ends(it)).count() < Self::MOST
    }

    /// Whether no run has anything to heed.
    pub fn is_empty(&self) -> bool {
        self.orders.is_empty()
    }

    /// The number of the latest message, even if it is over. Zero if there never was one.
    pub fn last_message(&self) -> u64 {
        self.last_message
    }

    /// All of them, oldest first.
    pub fn orders(&self, now: Timestamp) -> impl Iterator<Item = &Order> {
        self.orders.iter().filter(move |order| !order.has_expired(now))
    }

    /// The pauses and the stops, oldest first.
    pub fn halts(&self) -> impl Iterator<Item = &Order> {
        self.orders.iter().filter(|order| order.kind != OrderKind::Tell)
    }

    /// What holds a run back. A stop outranks a pause, and a later order an earlier one.
    pub fn halt(&self, run: &RunId, labels: &Labels) -> Option<Halt> {
        let holds =
            |it: &&Order| it.target.covers(run, labels) || it.target.is_session_of(run, labels);
        let order = self.halts().filter(holds).max_by_key(|it| it.kind == OrderKind::Stop)?;
        Some(Halt { order: order.clone() })
    }

    /// The messages for a run, whether or not it has had them, oldest first.
    pub fn messages(&self, run: &RunId, labels: &Labels, now: Timestamp) -> Vec<&Order> {
        let messages = self.orders(now).filter(|order| order.kind == OrderKind::Tell);
        messages.filter(|order| order.target.covers(run, labels)).collect()
    }
}

impl Order {
    fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|deadline| deadline <= now)
    }

    fn ends(&self, earlier: &Self) -> bool {
        match self.kind {
            OrderKind::Pause | OrderKind::Stop => {
                self.kind == earlier.kind && self.target == earlier.target
            }
            OrderKind::Tell => false,
            OrderKind::Resume => self.lifts.contains(&earlier.number),
        }
    }
}
