//! How much of a limit is used, over a sliding window.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Amount, HoldId};
use crate::ledger::{RunId, Timestamp};

/// An event in the ledger of a limit's total.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LimitEvent {
    /// A call is about to spend this.
    Reserved {
        /// Its try.
        hold: HoldId,
        /// Its run.
        run: RunId,
        /// How much.
        amount: Amount,
        /// The limit as it then was, for whoever looks without having its settings.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        terms: Option<LimitTerms>,
    },
    /// It did not, after all.
    Returned {
        /// Its try.
        hold: HoldId,
    },
    /// A late result has shown that it did.
    Restored {
        /// Its try.
        hold: HoldId,
    },
}

/// What a limit allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[doc(hidden)]
pub struct LimitTerms {
    /// Its name.
    pub limit: String,
    /// The most that a total may come to.
    pub max: Amount,
    /// How long an amount counts, in milliseconds. With none, it always does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window_millis: Option<u64>,
    /// Whether passing it is only recorded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub observed: bool,
}

/// What a limit's events add up to. Each costs the same, however many there are.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Tally {
    /// Oldest first.
    reserved_at: VecDeque<(Timestamp, HoldId)>,
    amounts: HashMap<HoldId, Amount>,
    returned: HashMap<HoldId, Amount>,
    used: Amount,
}

impl Tally {
    /// Takes in the next event.
    pub fn apply(&mut self, at: Timestamp, event: &LimitEvent) {
        match event {
            LimitEvent::Reserved { hold, amount, .. } => {
                self.remove(*hold);
                self.reserved_at.push_back((at, *hold));
                self.add(*hold, amount.clone());
            }
            LimitEvent::Returned { hold } => {
                if let Some(amount) = self.remove(*hold) {
                    self.returned.insert(*hold, amount);
                }
            }
            LimitEvent::Restored { hold } => {
                if let Some(amount) = self.returned.remove(hold) {
                    self.add(*hold, amount);
                }
            }
        }
    }

    /// The total of the last `window`. What is older is forgotten.
    pub fn used(&mut self, window: Option<Duration>, now: Timestamp) -> &Amount {
        let has_passed =
            |(at, _): &mut (Timestamp, _)| window.is_some_and(|it| at.after(it) <= now);
        while let Some((_, hold)) = self.reserved_at.pop_front_if(has_passed) {
            self.remove(hold);
            self.returned.remove(&hold);
        }
        &self.used
    }

    /// When the oldest amount that is within the window was reserved.
    pub fn oldest(&self) -> Option<Timestamp> {
        self.reserved_at.front().map(|(at, _)| *at)
    }

    /// Whether this try's amount counts.
    pub fn has(&self, hold: HoldId) -> bool {
        self.amounts.contains_key(&hold)
    }

    /// Whether nothing that was reserved is within the window, given back or not.
    pub fn is_empty(&self) -> bool {
        self.reserved_at.is_empty()
    }

    fn add(&mut self, hold: HoldId, amount: Amount) {
        self.returned.remove(&hold);
        self.used = self.used.plus(&amount);
        self.amounts.insert(hold, amount);
    }

    fn remove(&mut self, hold: HoldId) -> Option<Amount> {
        let amount = self.amounts.remove(&hold)?;
        self.used = self.used.minus(&amount);
        Some(amount)
    }
}
