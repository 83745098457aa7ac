//! Who has claimed an operation.
//!
//! A key keeps no arguments and no result. Those are read from the run that made the call, so they
//! go when that run is erased or deleted, and the key still holds.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{HoldId, Holds};
use crate::effects::EffectId;
use crate::json::Arguments;
use crate::ledger::{RunId, Timestamp};

/// An event in the ledger of a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum KeyEvent {
    /// A run is about to make the call.
    #[doc(hidden)]
    Claimed(Claim),
    /// That came to nothing. Its run's ledger says so too, but may be deleted.
    Freed {
        /// The try.
        hold: HoldId,
    },
    /// A late result has shown that it did not.
    Restored {
        /// The try.
        hold: HoldId,
    },
    /// A person allowed the operation once more.
    Released {
        /// Who.
        by: String,
        /// Their reason.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        why: Option<String>,
    },
}

/// A run's claim to a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[doc(hidden)]
pub struct Claim {
    /// The run.
    pub run: RunId,
    /// When it began, since its id may be used again once it is deleted.
    pub run_started_at: Timestamp,
    /// The lease under which its intent is stored, if it ever is.
    pub epoch: i64,
    /// All that the try holds.
    pub holds: Holds,
    /// How often the operation was begun afresh before. The idempotency key is derived from this.
    pub occurrence: u64,
    /// When the key is free again, if the call is done. With none, it never is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

/// A call that was answered with the result of another run's effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Repeat {
    /// The call's tool.
    pub tool: String,
    /// Its arguments.
    pub arguments: Arguments,
    /// The id that the model gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// The run that had made the call.
    pub run: RunId,
    /// The effect, in that run.
    pub effect: EffectId,
}

/// What a key's events add up to.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Key {
    /// Oldest first.
    pub(super) claims: Vec<Claim>,
    /// How many of them a person has released.
    pub(super) released: usize,
    /// The places of those that came to nothing.
    pub(super) freed: BTreeSet<usize>,
}

impl Key {
    /// Takes in the next event.
    pub fn apply(&mut self, event: &KeyEvent) {
        match event {
            KeyEvent::Claimed(claim) => self.claims.push(claim.clone()),
            KeyEvent::Freed { hold } => self.freed.extend(self.place_of(*hold)),
            KeyEvent::Restored { hold } => {
                self.freed.retain(|&it| self.claims[it].holds.id != *hold)
            }
            KeyEvent::Released { .. } => self.released = self.claims.len(),
        }
    }

    /// Whether this try has a claim that is not marked as having come to nothing.
    pub fn is_claimed_by(&self, hold: HoldId) -> bool {
        self.place_of(hold).is_some_and(|place| !self.freed.contains(&place))
    }

    /// Whether the latest claim is this try's.
    pub fn is_last_claimed_by(&self, hold: HoldId) -> bool {
        self.claims.last().is_some_and(|claim| claim.holds.id == hold)
    }

    /// The claim that holds it, unless that came to nothing, was released or has expired.
    pub fn holder(&self, now: Timestamp) -> Option<&Claim> {
        let mut claims = self.claims.iter().enumerate().skip(self.released);
        let (_, claim) = claims.rfind(|(place, _)| !self.freed.contains(place))?;
        Some(claim).filter(|claim| !claim.has_expired(now))
    }

    /// Whether this try's claim was released, or has expired.
    pub fn has_let_go_of(&self, hold: HoldId, now: Timestamp) -> bool {
        self.place_of(hold).is_some_and(|it| it < self.released || self.claims[it].has_expired(now))
    }

    fn place_of(&self, hold: HoldId) -> Option<usize> {
        self.claims.iter().rposition(|claim| claim.holds.id == hold)
    }
}

impl Claim {
    pub(super) fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|at| at <= now)
    }
}
