//! Exact numbers. A whole number is CEL's `int` however it is spelled, and any other is a fraction.

use std::any::Any;

use cel::ExecutionError;
use cel::common::types::{CelInt, DOUBLE_TYPE, Type};
use cel::common::value::{StaticVal, Val};
use num_rational::Ratio;

use super::functions::fault;

pub(super) type Number = Ratio<i128>;

/// The highest power of ten that a [`Number`] holds.
const MAX_DIGITS: u32 = 38;

pub(super) const TOO_LONG: &str = "a number needs more than 38 digits";

/// A number that is no `int`. It is empty if it has too many digits, and then fails when it is used.
#[derive(Clone, Debug)]
struct Fraction(Option<Number>);

/// The number that `text` spells in decimal, unless it is none or has too many digits.
pub(super) fn parse(text: &str) -> Option<Number> {
    if let Ok(whole) = text.parse::<i64>() {
        return Some(Number::from_integer(whole.into()));
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if !fraction.bytes().all(|it| it.is_ascii_digit()) {
        return None;
    }
    let fraction = fraction.trim_end_matches('0');
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let exponent: i32 = exponent.parse().ok()?;
    let power = exponent.checked_sub(fraction.len().try_into().ok()?)?;
    let scale = 10_i128.checked_pow(power.unsigned_abs())?;
    if power < 0 {
        Some(Number::new(digits, scale))
    } else {
        digits.checked_mul(scale).map(Number::from_integer)
    }
}

/// `number` in plain decimal digits, unless those never end or are too many.
pub(super) fn spell(number: Number) -> Option<String> {
    let places = (0..=MAX_DIGITS).find(|&places| 10_i128.pow(places) % number.denom() == 0)?;
    let digits = number.numer().checked_mul(10_i128.pow(places) / number.denom())?;
    let sign = if digits < 0 { "-" } else { "" };
    let places = places as usize;
    let digits = format!("{:0width$}", digits.unsigned_abs(), width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    let point = if fraction.is_empty() { "" } else { "." };
    Some(format!("{sign}{whole}{point}{fraction}"))
}

/// The CEL value of a number, or of one that has too many digits.
pub(super) fn to_value(number: Option<Number>) -> Box<dyn Val> {
    // The library's checked arithmetic takes the magnitude of each operand unchecked.
    let number = number.filter(|it| *it.numer() != i128::MIN);
    let whole = number.filter(Number::is_integer).and_then(|it| i64::try_from(*it.numer()).ok());
    match whole {
        Some(whole) => Box::new(CelInt::from(whole)),
        None => Box::new(Fraction(number)),
    }
}

pub(super) fn is_number(value: &dyn Val) -> bool {
    value.downcast_ref::<CelInt>().is_some() || value.downcast_ref::<Fraction>().is_some()
}

/// The number that `value` is, if it is one.
pub(super) fn from_value(value: &dyn Val) -> Result<Option<Number>, ExecutionError> {
    if let Some(whole) = value.downcast_ref::<CelInt>() {
        return Ok(Some(Number::from_integer((*whole.inner()).into())));
    }
    let fraction = value.downcast_ref::<Fraction>();
    fraction.map(|it| it.0.ok_or_else(|| fault(TOO_LONG))).transpose()
}

impl Val for Fraction {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        &DOUBLE_TYPE
    }

    fn equals(&self, other: &dyn Val) -> bool {
        other.downcast_ref::<Self>().is_some_and(|other| self.0.is_some() && self.0 == other.0)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Fraction {}
