//! One spelling for each JSON value, the same from every language, with nothing rounded.
//!
//! RFC 8785 would do, but it passes numbers through a double.

use std::cmp::Ordering;

use serde_json::value::RawValue;

use super::{ArgumentsError, MAX_DEPTH, members};

/// Appends the canonical form of `value`, which lies inside `depth` objects and arrays.
pub(super) fn write(
    value: &RawValue,
    depth: usize,
    out: &mut String,
) -> Result<(), ArgumentsError> {
    let text = value.get();
    match text.as_bytes().first() {
        Some(b'{' | b'[') if depth == MAX_DEPTH => return Err(ArgumentsError::TooDeep),
        Some(b'{') => {
            out.push('{');
            for (name, member) in members::sorted(text)? {
                out.push_str(&serde_json::to_string(&name)?);
                out.push(':');
                write(member, depth + 1, out)?;
                out.push(',');
            }
            out.push('}');
        }
        Some(b'[') => {
            out.push('[');
            let mut written = Ok(());
            members::each_item(text, |item| {
                if written.is_ok() {
                    written = write(item, depth + 1, out);
                    out.push(',');
                }
            })?;
            written?;
            out.push(']');
        }
        Some(b'"') if text.contains('\\') => {
            out.push_str(&serde_json::to_string(&serde_json::from_str::<String>(text)?)?);
        }
        Some(b'-' | b'0'..=b'9') => out.push_str(&number(text).ok_or(ArgumentsError::Exponent)?),
        _ => out.push_str(text),
    }
    Ok(())
}

/// Orders two JSON numbers exactly. Nothing if either is not a number.
pub(super) fn compare(a: &str, b: &str) -> Option<Ordering> {
    let parts = |text: &str| {
        let text = number(text.starts_with(|c| matches!(c, '-' | '0'..='9')).then_some(text)?)?;
        let Some((digits, exponent)) = text.trim_start_matches('-').split_once('e') else {
            return Some((0, 0, String::new()));
        };
        let magnitude = exponent.parse::<i64>().ok()? + digits.len() as i64;
        Some((if text.starts_with('-') { -1 } else { 1 }, magnitude, digits.to_owned()))
    };
    let (a, b) = (parts(a)?, parts(b)?);
    Some(if a.0 < 0 && b.0 < 0 { b.cmp(&a) } else { a.cmp(&b) })
}

/// Significant digits and a power of ten, so that `120`, `120.0` and `1.2e2` all give `12e1`.
fn number(text: &str) -> Option<String> {
    let (sign, text) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let trimmed = digits.trim_end_matches('0');
    if trimmed.is_empty() {
        return Some("0".to_owned());
    }
    let shift = (digits.len() - trimmed.len()) as i64 - fraction.len() as i64;
    let exponent = i64::from(exponent.parse::<i32>().ok()?) + shift;
    Some(format!("{sign}{}e{exponent}", trimmed.trim_start_matches('0')))
}
