//! Finds where JSON values end, and decodes strings.
//!
//! Nearly all of a transcript is long strings with an escape on every line. serde_json spent a third
//! of the gateway's time on them, so they are searched here a block at a time. It accepts exactly
//! what serde_json skips, and leaves the wording of errors to it.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::IgnoredAny;
use wide::u8x32;

use crate::MAX_NESTING;

const BLOCK: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SkimError {
    Syntax,
    TooDeep,
}

/// Is told of an entry's name, which is empty in a list, and of its value.
pub(super) type Visit<'a> = dyn FnMut(Range<usize>, Range<usize>) + 'a;

/// The length of the value that `json` opens with. If that is an object or a list, `visit` is told
/// of each of its entries.
pub(super) fn length(json: &str, visit: &mut Visit<'_>) -> Result<usize, SkimError> {
    value_end(json.as_bytes(), 0, MAX_NESTING, visit)
}

fn value_end(
    json: &[u8],
    at: usize,
    levels: usize,
    visit: &mut Visit<'_>,
) -> Result<usize, SkimError> {
    let close = match json.get(at) {
        Some(b'"') => return string_end(json, at).ok_or(SkimError::Syntax),
        Some(b'{') => b'}',
        Some(b'[') => b']',
        _ => return scalar_end(json, at).ok_or(SkimError::Syntax),
    };
    let levels = levels.checked_sub(1).ok_or(SkimError::TooDeep)?;
    let mut at = skip_space(json, at + 1);
    if json.get(at) == Some(&close) {
        return Ok(at + 1);
    }
    loop {
        let mut name = at..at;
        if close == b'}' {
            name.end = string_end(json, at).ok_or(SkimError::Syntax)?;
            at = after(b':', json, name.end)?;
        }
        let end = value_end(json, at, levels, &mut |_, _| {})?;
        visit(name, at..end);
        at = skip_space(json, end);
        if json.get(at) == Some(&close) {
            return Ok(at + 1);
        }
        at = after(b',', json, at)?;
    }
}

/// Where the next token starts, after `mark`.
fn after(mark: u8, json: &[u8], at: usize) -> Result<usize, SkimError> {
    let at = skip_space(json, at);
    if json.get(at) == Some(&mark) { Ok(skip_space(json, at + 1)) } else { Err(SkimError::Syntax) }
}

fn skip_space(json: &[u8], mut at: usize) -> usize {
    while matches!(json.get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        at += 1;
    }
    at
}

fn scalar_end(json: &[u8], at: usize) -> Option<usize> {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let end = at + json[at..].iter().take_while(is_part).count();
    serde_json::from_slice::<IgnoredAny>(&json[at..end]).ok().map(|_| end)
}

fn string_end(json: &[u8], at: usize) -> Option<usize> {
    let mut rest = json[at..].strip_prefix(b"\"")?;
    loop {
        rest = match &rest[next_stop(rest)?..] {
            [b'"', rest @ ..] => return Some(json.len() - rest.len()),
            [b'\\', b'u', rest @ ..] => code_unit(rest).map(|_| &rest[4..])?,
            [b'\\', letter, rest @ ..] => escaped(*letter).map(|_| rest)?,
            _ => return None,
        };
    }
}

/// The closing quote, or the first control character or escape. `\n` and `\"` are passed over, since
/// they are by far the commonest.
#[inline]
fn next_stop(string: &[u8]) -> Option<usize> {
    let mut at = 0;
    let mut opens_escaped = 0;
    loop {
        let bytes = block(string, at)?;
        let next = block(string, at + 1)?;
        let controls = bytes.min(u8x32::splat(b' ' - 1)).simd_eq(bytes);
        let backslashes = equal(bytes, b'\\');
        let common = (backslashes & (equal(next, b'n') | equal(next, b'"'))).to_bitmask();
        let marks = (equal(bytes, b'"') | controls | backslashes).to_bitmask();
        let found = marks & !(common | common << 1 | opens_escaped);
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize);
        }
        at += BLOCK;
        opens_escaped = common >> (BLOCK - 1);
    }
}

/// The bytes from `at` on, with zeros for any past the end.
#[inline]
fn block(bytes: &[u8], at: usize) -> Option<u8x32> {
    let rest = bytes.get(at..)?;
    Some(u8x32::from_array(rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; BLOCK];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    })))
}

#[inline]
fn equal(bytes: u8x32, byte: u8) -> u8x32 {
    bytes.simd_eq(u8x32::splat(byte))
}

/// The text between a valid string's quotes. Half a surrogate pair, which clients produce by
/// cutting text short, becomes U+FFFD.
pub(super) fn unescape(inside: &str) -> Cow<'_, str> {
    let source = inside.as_bytes();
    let Some(mut at) = memchr::memchr(b'\\', source) else { return inside.into() };
    let mut text = Vec::with_capacity(source.len() + BLOCK);
    text.extend_from_slice(&source[..at]);
    while let Some(bytes) = block(source, at).filter(|_| at < source.len()) {
        let backslashes = equal(bytes, b'\\').to_bitmask();
        let plain = (backslashes.trailing_zeros() as usize).min(source.len() - at);
        // Copying a whole block and dropping the surplus is quicker than copying a part of one.
        text.extend_from_slice(&bytes.to_array());
        text.truncate(text.len() - BLOCK + plain);
        at += plain;
        if backslashes == 0 {
            continue;
        }
        if let Some(byte) = source.get(at + 1).copied().and_then(escaped) {
            text.push(byte);
            at += 2;
        } else {
            let (character, length) = code_point(&source[at..]);
            text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            at += length;
        }
    }
    String::from_utf8(text).expect("an escape is ASCII, and becomes a whole character").into()
}

#[inline]
fn escaped(letter: u8) -> Option<u8> {
    Some(match letter {
        b'n' => b'\n',
        b't' => b'\t',
        b'r' => b'\r',
        b'b' => 0x08,
        b'f' => 0x0C,
        b'"' | b'\\' | b'/' => letter,
        _ => return None,
    })
}

/// The character of one or two `\u` escapes, and their length.
fn code_point(escapes: &[u8]) -> (char, usize) {
    let units = escapes.chunks(6).map_while(|escape| code_unit(escape.strip_prefix(b"\\u")?));
    let decoded = char::decode_utf16(units).next().and_then(Result::ok);
    let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
    (character, 6 * character.len_utf16())
}

fn code_unit(digits: &[u8]) -> Option<u16> {
    let add = |unit: u16, &digit: &u8| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
    digits.get(..4)?.iter().try_fold(0, add)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const STRING: &str =
        r#"([a-z é語]{0,40}|\\[nrtbf/"\\]|\\u00[0-9a-fA-F]{2}|\\ud83d\\uDE42){0,8}"#;

    fn any_json() -> impl Strategy<Value = String> {
        let string = || STRING.prop_map(|inside| format!("\"{inside}\""));
        let scalar = r"null|true|false|-?(0|[1-9][0-9]?)(\.[0-9])?(e\+?1)?";
        prop_oneof![string(), scalar].prop_recursive(3, 12, 3, move |value| {
            let field = (string(), value.clone()).prop_map(|(name, value)| name + " :\t" + &value);
            prop_oneof![
                prop::collection::vec(value, 0..3).prop_map(|all| format!("[ {}]", all.join(" ,"))),
                prop::collection::vec(field, 0..3)
                    .prop_map(|all| format!("{{{}\n}}", all.join(", "))),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn accepts_what_serde_json_accepts(
            mut json in any_json(),
            at: prop::sample::Index,
            removed in 0..2_usize,
            added in r#"[\[\]{}",:\\u0.e\n\x0C-]?"#,
        ) {
            let start = json.floor_char_boundary(at.index(json.len()));
            json.replace_range(start..json.ceil_char_boundary(start + removed), &added);
            let json = json.trim_matches([' ', '\n', '\t']);
            let is_valid = serde_json::from_str::<IgnoredAny>(json).is_ok();
            prop_assert_eq!(length(json, &mut |_, _| {}) == Ok(json.len()), is_valid, "{}", json);
        }

        #[test]
        fn decodes_as_serde_json_does(inside in STRING) {
            let expected: String = serde_json::from_str(&format!("\"{inside}\"")).unwrap();
            prop_assert_eq!(unescape(&inside), expected);
        }
    }

    #[test]
    fn half_a_pair_is_replaced_and_takes_nothing_with_it() {
        assert_eq!(unescape(r"\ud83d\u0041\ude42é\ud83d"), "\u{FFFD}A\u{FFFD}é\u{FFFD}");
    }
}
