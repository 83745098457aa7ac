//! An exact number to be summed.

use std::fmt;
use std::str::FromStr;

use bigdecimal::{BigDecimal, Signed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How many digits an amount may have on each side of its point.
const MAX_DIGITS: i64 = 64;

/// A decimal number that is not negative. It is never rounded.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Amount(BigDecimal);

impl Amount {
    /// The sum of the two.
    #[must_use]
    pub fn plus(&self, other: &Self) -> Self {
        Self(&self.0 + &other.0)
    }

    /// What is left once a part of it is taken away.
    pub(super) fn minus(&self, part: &Self) -> Self {
        Self(&self.0 - &part.0)
    }
}

impl From<u64> for Amount {
    fn from(count: u64) -> Self {
        Self(count.into())
    }
}

impl FromStr for Amount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const TOO_LONG: &str = "has more than 64 digits before or after its point";
        // Parsing takes more than linear time, and the library would read `1_0` as ten.
        if text.len() > 4 * MAX_DIGITS as usize {
            return Err(TOO_LONG);
        }
        let number = BigDecimal::from_str(text).ok().filter(|_| !text.contains('_'));
        let number = number.ok_or("is not a number")?;
        let fraction = number.fractional_digit_count();
        if number.is_negative() {
            Err("is negative")
        } else if fraction > MAX_DIGITS
            || (number.digits() as i64).saturating_sub(fraction) > MAX_DIGITS
        {
            Err(TOO_LONG)
        } else {
            Ok(Self(number))
        }
    }
}

impl TryFrom<String> for Amount {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Amount> for String {
    fn from(amount: Amount) -> Self {
        amount.to_string()
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.normalized().write_plain_string(f)
    }
}
