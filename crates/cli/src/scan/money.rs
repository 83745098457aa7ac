//! What runs cost, by project, model and day.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{AddAssign, Range};

use leeway::config::Prices;
use leeway::ledger::Timestamp;
use leeway_core::money::{Dollars, Usage};
use leeway_formats::{Bill, Scanned};
use serde::Serialize;

use super::Seen;

/// Stands for a project, a model or a day that the log does not name.
pub const UNNAMED: &str = "(not recorded)";

/// Some tokens, and what those of them cost that have a price.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Spent {
    #[serde(rename = "usd", serialize_with = "in_dollars")]
    pub cost: Dollars,
    #[serde(flatten)]
    pub usage: Usage,
    pub unpriced_tokens: u64,
}

/// What one run cost.
#[derive(Default, Serialize)]
pub struct RunCost {
    #[serde(flatten)]
    pub total: Spent,
    pub by_model: BTreeMap<String, Spent>,
    pub by_day: BTreeMap<String, Spent>,
    /// Each reply's position, and the cost of all up to it.
    #[serde(skip)]
    running: Vec<(usize, Dollars)>,
}

/// What all runs cost.
#[derive(Default)]
pub struct Money {
    prices: Prices,
    /// A session that is resumed or forked may repeat earlier replies, which were paid for once.
    seen: Seen,
    pub total: Spent,
    pub by_project: BTreeMap<String, Spent>,
    pub by_model: BTreeMap<String, Spent>,
    pub by_day: BTreeMap<String, Spent>,
}

impl Money {
    pub fn new(prices: Prices) -> Self {
        Self { prices, ..Self::default() }
    }

    /// Nothing if its log has no counts.
    pub fn add(&mut self, run: &Scanned, project: Option<&str>) -> Option<RunCost> {
        let mut cost = RunCost::default();
        for bill in &run.bills {
            if self.seen.is_a_copy(&bill.id, bill.at) {
                continue;
            }
            let spent = self.price(bill);
            let model = if bill.model.is_empty() { UNNAMED } else { &bill.model };
            let day =
                bill.at.map_or(UNNAMED.into(), |at| leeway::day_of(Timestamp::default().after(at)));
            cost.total += spent;
            cost.running.extend(bill.message.map(|message| (message, cost.total.cost)));
            self.total += spent;
            let tables = [
                (&mut cost.by_model, model),
                (&mut cost.by_day, &day),
                (&mut self.by_model, model),
                (&mut self.by_day, &day),
                (&mut self.by_project, project.unwrap_or(UNNAMED)),
            ];
            for (table, name) in tables {
                *table.entry(name.into()).or_default() += spent;
            }
        }
        (!run.bills.is_empty()).then_some(cost)
    }

    fn price(&self, Bill { model, usage, message, .. }: &Bill) -> Spent {
        let price = self.prices.get(model).map(|it| if message.is_some() { it } else { it.flat() });
        let unpriced_tokens = if price.is_none() { usage.total() } else { 0 };
        Spent {
            cost: price.map(|it| it.of(usage)).unwrap_or_default(),
            usage: *usage,
            unpriced_tokens,
        }
    }

    pub fn unpriced_models(&self) -> BTreeSet<&str> {
        self.by_model
            .iter()
            .filter(|(_, it)| it.unpriced_tokens > 0)
            .map(|(model, _)| model.as_str())
            .collect()
    }
}

impl RunCost {
    /// What the replies at these positions cost.
    pub fn of(&self, positions: Range<usize>) -> Dollars {
        let before = |position| {
            let earlier = self.running.partition_point(|&(at, _)| at < position);
            self.running[..earlier].last().map_or(0, |(_, cost)| cost.0)
        };
        Dollars(before(positions.end).saturating_sub(before(positions.start)))
    }
}

impl Spent {
    /// It says so where a price is lacking.
    pub fn cost_in_words(&self) -> String {
        match self.unpriced_tokens {
            0 => self.cost.to_string(),
            unpriced if unpriced == self.usage.total() => "no price".into(),
            _ => format!("{}+", self.cost),
        }
    }

    pub fn cached_percent(&self) -> f64 {
        100.0 * self.usage.cached as f64 / self.usage.total().max(1) as f64
    }
}

/// The rows of a table, the dearest first.
pub fn by_cost(table: &BTreeMap<String, Spent>) -> Vec<(&str, &Spent)> {
    let mut rows = Vec::from_iter(table.iter().map(|(name, spent)| (name.as_str(), spent)));
    rows.sort_by_key(|(_, spent)| std::cmp::Reverse((spent.cost, spent.usage.total())));
    rows
}

impl AddAssign for Spent {
    fn add_assign(&mut self, more: Self) {
        self.cost += more.cost;
        self.usage += more.usage;
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(more.unpriced_tokens);
    }
}

pub fn in_dollars<S: serde::Serializer>(cost: &Dollars, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(cost.as_f64())
}
