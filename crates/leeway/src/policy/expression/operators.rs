//! Comparisons and arithmetic that round nothing, and fail on values of two types.

use std::cmp::Ordering;

use cel::ExecutionError;
use cel::common::types::{CelBool, CelList, Kind};
use cel::common::value::{CowVal, Val};
use num_traits::{CheckedAdd, CheckedDiv, CheckedMul, CheckedSub, Zero};

use super::functions::{Answer, Operands, fault, kind_in_words};
use super::number::{self, Number};

pub(super) fn truth<'b, 'v>(holds: bool) -> Answer<'b, 'v> {
    Ok(CowVal::Borrowed(if holds { &CelBool::TRUE } else { &CelBool::FALSE }))
}

pub(super) fn order<'b, 'v>(
    operands: &Operands<'b, 'v>,
    accepts: fn(Ordering) -> bool,
) -> Answer<'b, 'v> {
    let left = &*operands[0];
    let right = &*operands[1];
    let ordering = match numbers(left, right)? {
        Some((left, right)) => Some(left.cmp(&right)),
        None => left.as_comparer().and_then(|left| left.compare(right).ok()),
    };
    truth(accepts(ordering.ok_or_else(|| not_comparable(left, right))?))
}

pub(super) fn equal<'b, 'v>(operands: &Operands<'b, 'v>, wanted: bool) -> Answer<'b, 'v> {
    let left = &*operands[0];
    let right = &*operands[1];
    let is_equal = equality(left, right)?.ok_or_else(|| not_comparable(left, right))?;
    truth(is_equal == wanted)
}

/// `in`. It fails if the value is of another type than each item, or each key.
pub(super) fn contained<'b, 'v>(operands: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let sought = &*operands[0];
    let whole = &*operands[1];
    let is_key = whole.downcast_ref::<CelList>().is_none();
    if is_key && whole.as_container().is_some_and(|map| map.contains(sought) == Ok(true)) {
        return truth(true);
    }
    let items = whole.as_iterable().ok_or_else(|| fault("`in` needs a list or a map"))?;
    let mut items = items.iter();
    let mut stranger = None;
    let mut has_a_peer = false;
    while let Some(item) = items.next() {
        match equality(sought, item)? {
            Some(true) => return truth(true),
            Some(false) => has_a_peer |= !is_null(item),
            None => stranger = Some(item),
        }
    }
    match stranger {
        Some(item) if !has_a_peer => Err(not_comparable(sought, item)),
        _ => truth(false),
    }
}

pub(super) fn add<'b, 'v>(operands: Operands<'b, 'v>) -> Answer<'b, 'v> {
    match operands[0].as_adder() {
        Some(sequence) if !number::is_number(&*operands[0]) => {
            Ok(CowVal::Owned(sequence.add(&*operands[1])?.into_owned()))
        }
        _ => calculate(&operands, Number::checked_add),
    }
}

pub(super) fn subtract<'b, 'v>(operands: Operands<'b, 'v>) -> Answer<'b, 'v> {
    calculate(&operands, Number::checked_sub)
}

pub(super) fn multiply<'b, 'v>(operands: Operands<'b, 'v>) -> Answer<'b, 'v> {
    calculate(&operands, Number::checked_mul)
}

/// `7 / 2` is 3.5, since 7 and 7.0 are one number.
pub(super) fn divide<'b, 'v>(operands: Operands<'b, 'v>) -> Answer<'b, 'v> {
    check_divisor(&*operands[1])?;
    calculate(&operands, Number::checked_div)
}

pub(super) fn remainder<'b, 'v>(operands: Operands<'b, 'v>) -> Answer<'b, 'v> {
    check_divisor(&*operands[1])?;
    calculate(&operands, |dividend, divisor| {
        let times = dividend.checked_div(divisor)?.trunc();
        dividend.checked_sub(&divisor.checked_mul(&times)?)
    })
}

pub(super) fn negate<'b, 'v>(operands: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let number = number::from_value(&*operands[0])?.ok_or_else(|| not_a_number(&*operands[0]))?;
    Ok(CowVal::Owned(number::to_value(Some(-number))))
}

fn calculate<'b, 'v>(
    operands: &Operands<'b, 'v>,
    operation: fn(&Number, &Number) -> Option<Number>,
) -> Answer<'b, 'v> {
    let operand = |value| number::from_value(value)?.ok_or_else(|| not_a_number(value));
    let result = operation(&operand(&*operands[0])?, &operand(&*operands[1])?);
    let result = result.ok_or_else(|| fault(number::TOO_LONG))?;
    Ok(CowVal::Owned(number::to_value(Some(result))))
}

fn check_divisor(divisor: &dyn Val) -> Result<(), ExecutionError> {
    match number::from_value(divisor)? {
        Some(divisor) if divisor.is_zero() => Err(fault("it divides by zero")),
        _ => Ok(()),
    }
}

/// Whether two values are equal, unless they are of two types. Null compares with anything.
fn equality(left: &dyn Val, right: &dyn Val) -> Result<Option<bool>, ExecutionError> {
    if let Some((left, right)) = numbers(left, right)? {
        return Ok(Some(left == right));
    }
    let are_alike = left.get_type().kind() == right.get_type().kind();
    Ok((are_alike || is_null(left) || is_null(right)).then(|| left.equals(right)))
}

fn numbers(left: &dyn Val, right: &dyn Val) -> Result<Option<(Number, Number)>, ExecutionError> {
    Ok(number::from_value(left)?.zip(number::from_value(right)?))
}

fn is_null(value: &dyn Val) -> bool {
    value.get_type().kind() == Kind::NullType
}

fn not_comparable(left: &dyn Val, right: &dyn Val) -> ExecutionError {
    fault(format!("it compares {} with {}", kind_in_words(left), kind_in_words(right)))
}

pub(super) fn not_a_number(value: &dyn Val) -> ExecutionError {
    fault(format!("it needs a number, and has {}", kind_in_words(value)))
}
