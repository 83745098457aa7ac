//! One process: a real attempt, its calls under way, and what its agent knows.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};

use leeway_core::attempt::Attempt;
use leeway_core::effects::{Task, Verdict};
use leeway_core::json::Json;

use crate::setting::Operation;

#[derive(Clone, Debug)]
pub struct Worker {
    pub attempt: Attempt,
    /// Which attempt it is, from 1. That is also the epoch of its lease.
    pub number: u64,
    /// How much of the ledger it has taken in.
    pub position: usize,
    pub has_lost_the_run: bool,
    pub calls: Vec<Pending>,
    /// The operations whose results its agent has.
    pub got: BTreeSet<Operation>,
    /// Each operation that it has called for in this attempt, with whether it was reworded.
    pub worded: BTreeSet<(Operation, bool)>,
    /// Of all that was done to `attempt`, which has no hash of its own.
    pub history: u64,
}

#[derive(Clone, Debug)]
pub struct Pending {
    pub operation: Operation,
    pub is_reworded: bool,
    pub ticket: u64,
    pub stage: Stage,
    /// Whether its caller has stopped waiting.
    pub is_cancelled: bool,
    /// Whether it was given up on, so that its end is only a late result.
    pub has_timed_out: bool,
}

#[derive(Clone, Debug)]
pub enum Stage {
    /// Its events have yet to be stored.
    Judged(Box<Verdict>),
    Started(Task, String),
    /// Its tool or hook has acted, and has this to report.
    Acted(Task, Option<Json>),
    /// Its end has yet to be stored. After a hook the call begins again.
    Finished {
        result: Option<Json>,
        begins_again: bool,
    },
}

impl Worker {
    /// The attempt, for something that `what` describes in full.
    pub fn attempt(&mut self, what: impl Debug) -> &mut Attempt {
        self.history = hash_of(self.history, what);
        &mut self.attempt
    }

    /// Whether a tool with this idempotency key has started, and has yet to act.
    pub fn may_act_on(&self, key: &str) -> bool {
        self.calls.iter().any(|call| matches!(&call.stage, Stage::Started(_, own) if own == key))
    }
}

impl Hash for Worker {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let calls = format!("{:?}", self.calls);
        (self.history, self.position, self.has_lost_the_run, &self.got, calls).hash(hasher);
    }
}

pub fn hash_of(before: u64, next: impl Debug) -> u64 {
    let mut hasher = DefaultHasher::new();
    (before, format!("{next:?}")).hash(&mut hasher);
    hasher.finish()
}
