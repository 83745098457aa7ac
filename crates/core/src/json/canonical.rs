//! One spelling for each JSON value, the same from every language, with nothing rounded.
//!
//! RFC 8785 would do, but it passes numbers through a double.

use std::cmp::Ordering;

use serde_json::value::RawValue;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{ArgumentsError, MAX_DEPTH, members};

/// Values in canonical form, one after another.
#[derive(Default)]
pub(super) struct CanonicalWriter {
    pub(super) text: String,
    /// Whether an object in them gave one name two different values.
    pub(super) is_ambiguous: bool,
}

impl CanonicalWriter {
    /// Appends `value`, which lies inside `depth` objects and arrays.
    pub(super) fn write(&mut self, value: &RawValue, depth: usize) -> Result<(), ArgumentsError> {
        let text = value.get();
        match text.as_bytes().first() {
            Some(b'{' | b'[') if depth == MAX_DEPTH => return Err(ArgumentsError::TooDeep),
            Some(b'{') => {
                let object = members::sorted(text)?;
                self.is_ambiguous |= object.is_ambiguous;
                self.text.push('{');
                for (name, member) in object.members {
                    self.text.push_str(&serde_json::to_string(&name)?);
                    self.text.push(':');
                    self.write(member, depth + 1)?;
                    self.text.push(',');
                }
                self.text.push('}');
            }
            Some(b'[') => {
                self.text.push('[');
                let mut written = Ok(());
                members::each_item(text, |item| {
                    if written.is_ok() {
                        written = self.write(item, depth + 1);
                        self.text.push(',');
                    }
                })?;
                written?;
                self.text.push(']');
            }
            Some(b'"') if text.contains('\\') || !(text.is_ascii() || is_nfc(text)) => {
                let string: String = serde_json::from_str(text)?;
                let string = if string.is_ascii() { string } else { string.nfc().collect() };
                self.text.push_str(&serde_json::to_string(&string)?);
            }
            Some(b'-' | b'0'..=b'9') => {
                self.text.push_str(&number(text).ok_or(ArgumentsError::Exponent)?);
            }
            _ => self.text.push_str(text),
        }
        Ok(())
    }
}

/// The canonical form of one JSON value.
pub(crate) fn of(json: &str) -> Option<String> {
    let mut writer = CanonicalWriter::default();
    writer.write(serde_json::from_str(json).ok()?, 0).ok()?;
    Some(writer.text)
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
    let a = parts(a)?;
    let b = parts(b)?;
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
