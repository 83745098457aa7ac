//! One of `[[limits]]`.

use std::fmt;
use std::time::Duration;

use leeway_core::rules::Then;
use leeway_core::shared::{Amount, Normalize};
use schemars::JsonSchema;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};

use super::Approvers;
use super::clause::{self, Clause};
use super::expression::{Expression, Grouping, Quantity};
use crate::Error;
use crate::config::Seconds;

/// Caps how many calls are made, or what they add up to, over all the runs in a store.
///
/// ```
/// use std::time::Duration;
///
/// let daily = leeway::policy::Limit::sum("daily-refunds", "refund", "args.amount", "10000")?
///     .per("args.customer")?
///     .window(Duration::from_secs(86_400));
/// let builder = leeway::Supervisor::builder().limit(daily);
/// # Ok::<(), leeway::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "LimitTable")]
#[schemars(with = "LimitTable")]
#[schemars(description = "Caps how many calls are made, or what they add up to, over all runs.")]
pub struct Limit {
    pub(crate) clause: Clause,
    pub(super) sum: Option<Quantity>,
    pub(super) per: Option<Grouping>,
    pub(super) normalize: Vec<Normalize>,
    pub(super) max: Amount,
    pub(super) window: Option<Duration>,
}

clause::table! {
    LimitTable {
        /// An expression in CEL for what each call adds to the total, such as `args.amount`. By
        /// default, calls are counted.
        sum: Option<Quantity>,
        /// An expression in CEL, such as `args.customer`. Each of its values has its own total. By
        /// default, the store has one total.
        per: Option<Grouping>,
        /// Further differences to ignore when values of `per` are compared.
        #[serde(default)]
        normalize: Vec<Normalize>,
        /// The most that a total may come to. A decimal may be written as a string.
        max: Maximum,
        /// For how many seconds a call counts towards the total. By default, for ever.
        window_secs: Option<Seconds>,
        /// What happens to a call that would exceed the limit. By default, it is denied.
        then: Option<Then>,
    }
}

#[derive(JsonSchema)]
#[schemars(inline, with = "f64", extend("type" = ["number", "string"], "minimum" = 0))]
struct Maximum(Amount);

impl Limit {
    /// Allows `max` calls to the tools that `selector` picks, as a key of [`super::InterruptOn`] does.
    pub fn count(name: impl Into<String>, selector: &str, max: u64) -> Result<Self, Error> {
        let clause = Clause::new(name.into(), selector)?;
        Ok(Self {
            clause,
            sum: None,
            per: None,
            normalize: Vec::new(),
            max: max.into(),
            window: None,
        })
    }

    /// Lets `amount`, an expression in CEL such as `args.amount`, add up to `max`, a decimal number.
    pub fn sum(
        name: impl Into<String>,
        selector: &str,
        amount: &str,
        max: &str,
    ) -> Result<Self, Error> {
        let sum = Some(amount.to_owned().try_into()?);
        let max = max.parse().map_err(|problem| Error::Invalid(format!("`max` {problem}")))?;
        Ok(Self { sum, max, ..Self::count(name, selector, 0)? })
    }

    /// Keeps a total for each value of an expression in CEL, such as `args.customer`.
    pub fn per(self, expression: &str) -> Result<Self, Error> {
        Ok(Self { per: Some(expression.to_owned().try_into()?), ..self })
    }

    /// Names more differences that do not count in the value of [`per`](Self::per).
    #[must_use]
    pub fn normalize(self, ignored: impl IntoIterator<Item = Normalize>) -> Self {
        Self { normalize: ignored.into_iter().collect(), ..self }
    }

    /// Counts only the calls of the last `window`. Without one, a call always counts.
    #[must_use]
    pub fn window(self, window: Duration) -> Self {
        Self { window: Some(window), ..self }
    }

    /// Has `approvers` decide on a call that would pass it, where that would be denied.
    #[must_use]
    pub fn ask(mut self, approvers: Approvers) -> Self {
        self.clause.approvers = Some(approvers);
        self
    }

    clause::methods!();

    /// Its `sum` and its `per`, as far as it has them.
    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.sum.iter().map(|it| &it.0).chain(self.per.iter().map(|it| &it.0))
    }

    /// Checks what only a limit has.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let reads_the_command = self.expressions().any(Expression::reads_the_command);
        if self.window.is_some_and(|it| it.as_millis() == 0) {
            Err("`window_secs` must be 0.001 or more")
        } else if self.sum.is_none() && self.max.to_string().contains('.') {
            Err("it has no `sum`, so it counts calls, and `max` must be a whole number")
        } else if reads_the_command && !self.clause.is_about_commands() {
            Err("its `sum` or `per` reads `command`, so it needs a `command`")
        } else if self.per.is_none() && !self.normalize.is_empty() {
            Err("`normalize` needs `per`")
        } else {
            Ok(())
        }
    }
}

impl TryFrom<LimitTable> for Limit {
    type Error = Error;

    fn try_from(mut table: LimitTable) -> Result<Self, Error> {
        let then = table.then.unwrap_or(Then::Deny);
        let limit = Self {
            sum: table.sum.take(),
            per: table.per.take(),
            normalize: std::mem::take(&mut table.normalize),
            max: table.max.0.clone(),
            window: table.window_secs.map(|seconds| seconds.0),
            clause: table.into_clause(then)?,
        };
        limit.check().map_err(|problem| Error::Invalid(problem.into()))?;
        Ok(limit)
    }
}

impl<'de> Deserialize<'de> for Maximum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumberOrDigits).map(Self)
    }
}

struct NumberOrDigits;

impl Visitor<'_> for NumberOrDigits {
    type Value = Amount;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number that is not negative, or its digits as a string")
    }

    fn visit_str<E: de::Error>(self, digits: &str) -> Result<Amount, E> {
        digits.parse().map_err(|_| E::invalid_value(de::Unexpected::Other("this"), &self))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Amount, E> {
        Ok(number.into())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Amount, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Amount, E> {
        // A float gives back the digits that were written, if they were few enough.
        let digits = number.to_string();
        if digits.replace('.', "").trim_matches(['-', '0']).len() > f64::DIGITS as usize {
            return Err(E::custom("must be a string if it has more than 15 digits"));
        }
        self.visit_str(&digits)
    }
}
