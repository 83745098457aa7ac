//! What tokens cost.

use std::collections::BTreeMap;
use std::fmt;
use std::iter::Sum;
use std::ops::AddAssign;

use once_cell::race::OnceBox;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// The day on which the built-in prices were read.
pub const PRICES_DATE: &str = "2027-01-01";

const TABLE: &str = include_str!("prices.txt");

/// What a budget takes a model with no price to cost, so that it counts too much and not too little.
const DEAR: Price = Price::new(15.0, 1.5, 18.75, 75.0);

/// An estimate of the tokens in so many bytes of text, at four bytes each.
pub fn tokens_in(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

/// The tokens of one reply or more. None is counted twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Read at the full price.
    pub input: u64,
    /// Read from the provider's cache.
    pub cached: u64,
    /// Read, and written to the cache.
    pub cache_write: u64,
    /// The same, to be kept for an hour, which costs twice the full price.
    pub cache_write_1h: u64,
    /// Written by the model, its reasoning included.
    pub output: u64,
}

/// A sum of money, in billionths of a US dollar.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Dollars(pub u64);

/// What some replies have cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Spent {
    /// By the prices that are known.
    pub cost: Dollars,
    /// Whether a reply is left out, since its model has no price.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unpriced: bool,
}

impl AddAssign for Spent {
    fn add_assign(&mut self, more: Self) {
        self.cost += more.cost;
        self.unpriced |= more.unpriced;
    }
}

/// What a model costs, in US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Price {
    /// US dollars for a million input tokens.
    #[serde(deserialize_with = "rate")]
    #[schemars(range(min = 0))]
    pub input: f64,
    /// US dollars for a million tokens read from the cache. By default, the price of `input`.
    #[serde(default, deserialize_with = "rate")]
    #[schemars(range(min = 0))]
    pub cached: Option<f64>,
    /// US dollars for a million tokens written to the cache. By default, the price of `input`.
    #[serde(default, deserialize_with = "rate")]
    #[schemars(range(min = 0))]
    pub cache_write: Option<f64>,
    /// US dollars for a million output tokens.
    #[serde(deserialize_with = "rate")]
    #[schemars(range(min = 0))]
    pub output: f64,
    #[serde(skip)]
    dearer_above: Option<u64>,
}

/// A user's prices, by model. They beat the built-in ones.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Prices(#[doc(hidden)] pub BTreeMap<String, Price>);

impl Usage {
    /// From a provider that counts the cached tokens, and those written to the cache, among its `input`.
    pub fn within(input: u64, cached: u64, cache_write: u64, output: u64) -> Self {
        let cached = cached.min(input);
        let cache_write = cache_write.min(input - cached);
        Self { input: input - cached - cache_write, cached, cache_write, cache_write_1h: 0, output }
    }

    /// All that was read and written.
    pub fn total(&self) -> u64 {
        self.read().saturating_add(self.output)
    }

    fn read(&self) -> u64 {
        [self.cached, self.cache_write, self.cache_write_1h]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.cached = self.cached.saturating_add(more.cached);
        self.cache_write = self.cache_write.saturating_add(more.cache_write);
        self.cache_write_1h = self.cache_write_1h.saturating_add(more.cache_write_1h);
        self.output = self.output.saturating_add(more.output);
    }
}

impl Price {
    const fn new(input: f64, cached: f64, cache_write: f64, output: f64) -> Self {
        Self {
            input,
            cached: Some(cached),
            cache_write: Some(cache_write),
            output,
            dearer_above: None,
        }
    }

    fn built_in(model: &str) -> Option<Self> {
        static BY_MODEL: OnceBox<BTreeMap<&str, Price>> = OnceBox::new();
        let read = || Box::new(TABLE.lines().filter_map(Self::of_row).collect());
        BY_MODEL.get_or_init(read).get(model).copied()
    }

    fn of_row(row: &str) -> Option<(&str, Self)> {
        let mut columns = row.split(' ');
        let model = columns.next()?;
        let mut next = || columns.next()?.parse().ok();
        let price = Self::new(next()?, next()?, next()?, next()?);
        let dearer_above = columns.next().and_then(|it| it.parse().ok());
        Some((model, Self { dearer_above, ..price }))
    }

    /// The cost of one request.
    #[doc(hidden)]
    pub fn of(&self, usage: &Usage) -> Dollars {
        let is_long = self.dearer_above.is_some_and(|most| usage.read() > most);
        let (reading, writing) = if is_long { (2.0, 1.5) } else { (1.0, 1.0) };
        let read = usage.input as f64 * self.input
            + usage.cached as f64 * self.cached.unwrap_or(self.input)
            + usage.cache_write as f64 * self.cache_write.unwrap_or(self.input)
            + usage.cache_write_1h as f64 * self.input * 2.0;
        Dollars::of((read * reading + usage.output as f64 * self.output * writing) / 1e6)
    }

    /// Its price for a request of any length, for a sum over many.
    #[must_use]
    #[doc(hidden)]
    pub fn flat(self) -> Self {
        Self { dearer_above: None, ..self }
    }
}

impl Prices {
    /// The price of `model`. A model is never priced as another whose name is like its own.
    pub fn get(&self, model: &str) -> Option<Price> {
        let plain = plain_name(model);
        let own = self
            .0
            .get(model)
            .or_else(|| self.0.iter().find(|it| plain_name(it.0) == plain).map(|it| it.1));
        own.copied().or_else(|| Price::built_in(&plain))
    }

    /// What one request has cost.
    #[doc(hidden)]
    pub fn spent(&self, model: &str, usage: &Usage) -> Spent {
        let cost = self.get(model).map(|price| price.of(usage));
        Spent { cost: cost.unwrap_or_default(), unpriced: cost.is_none() }
    }

    /// What a budget counts for one request. It is dear if the model has no price.
    #[doc(hidden)]
    pub fn at_most(&self, model: &str, usage: &Usage) -> Dollars {
        self.get(model).unwrap_or(DEAR).of(usage)
    }

    /// Says how a budget counts a model that has no price.
    #[doc(hidden)]
    pub fn lack_in_words(model: &str) -> String {
        let Price { input, output, .. } = DEAR;
        format!(
            "the model {model:?} has no price, so `[budget]` counts ${input} for a million tokens read \
             and ${output} for a million written; give it one under `[prices]`"
        )
    }
}

fn rate<'de, D: Deserializer<'de>, T: From<f64>>(deserializer: D) -> Result<T, D::Error> {
    let rate = Some(f64::deserialize(deserializer)?).filter(|it| it.is_finite() && *it >= 0.0);
    rate.map(T::from)
        .ok_or_else(|| serde::de::Error::custom("must be a number that is not negative"))
}

/// A model's name without the provider, region, date or size of context that hosts add to it.
fn plain_name(model: &str) -> String {
    let name = model.trim().to_lowercase();
    let name = name.rsplit('/').next().unwrap_or_default();
    let name = name.rsplit("anthropic.").next().unwrap_or_default();
    let name = name.split(['[', '@']).next().unwrap_or_default().replace('.', "-");
    let name = name.trim_end_matches("-v1:0").trim_end_matches("-latest");
    let is_a_date = |end: &str| {
        end.starts_with("-20") && end.bytes().all(|it| it.is_ascii_digit() || it == b'-')
    };
    let dated = [9, 11]
        .into_iter()
        .filter_map(|length| name.split_at_checked(name.len().checked_sub(length)?));
    dated.into_iter().find(|(_, end)| is_a_date(end)).map_or(name, |(start, _)| start).into()
}

impl Dollars {
    /// So many dollars.
    pub fn of(dollars: f64) -> Self {
        Self((dollars * 1e9).round() as u64)
    }

    /// In dollars.
    pub fn as_f64(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl AddAssign for Dollars {
    fn add_assign(&mut self, more: Self) {
        self.0 = self.0.saturating_add(more.0);
    }
}

impl Sum for Dollars {
    fn sum<I: Iterator<Item = Self>>(sums: I) -> Self {
        Self(sums.fold(0, |total, more| total.saturating_add(more.0)))
    }
}

impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = if (1..10_000_000).contains(&self.0) { 4 } else { 2 };
        f.pad(&format!("${:.places$}", self.as_f64()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(model: &str, usage: Usage) -> Option<String> {
        Some(Prices::default().get(model)?.of(&usage).to_string())
    }

    #[test]
    fn every_row_of_the_table_is_found_by_its_name() {
        for row in TABLE.lines().filter(|line| !line.starts_with('#')) {
            assert!(Prices::default().get(row.split(' ').next().unwrap()).is_some(), "{row}");
        }
    }

    #[test]
    fn each_kind_of_token_has_its_price_under_every_hosts_name() {
        let million = 1_000_000;
        let usage = Usage {
            input: million,
            cached: million,
            cache_write: million,
            cache_write_1h: million,
            output: million,
        };
        let names = [
            "claude-sonnet-4-5-20250929",
            "anthropic/Claude-Sonnet-4.5",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "claude-sonnet-4-5@20250929",
            "claude-sonnet-4-5[1m]",
        ];
        for name in names {
            assert_eq!(cost(name, usage).unwrap(), "$28.05", "{name}");
        }
        assert_eq!(cost("claude-sonnet-4-5-turbo", usage), None);
    }

    #[test]
    fn a_long_request_costs_more() {
        assert_eq!(cost("gpt-5.4-2026-03-05", Usage::within(200_000, 0, 0, 0)).unwrap(), "$0.50");
        assert_eq!(cost("gpt-5.4", Usage::within(400_000, 0, 0, 0)).unwrap(), "$2.00");
    }
}
