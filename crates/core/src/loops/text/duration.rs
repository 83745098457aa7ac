//! Reads how long a call pauses, or took, where its text says so.

use super::{Cues, words};
use crate::cues::{Cue, TIME_UNITS};

/// How far in front of a number its label may begin.
const LABEL_BYTES: usize = 28;
/// A pause that a program is given with no unit is in milliseconds from this size on.
const SURELY_MILLIS: f32 = 1_000.0;
/// The most seconds that an estimate counts for.
const LONGEST_ESTIMATE: f32 = 30.0;

/// The seconds in one `unit`. `attached` is whether it touches its number.
pub fn time_unit(unit: &[u8], attached: bool) -> Option<f32> {
    let is_unit = |name: &&str| name.as_bytes() == unit;
    let may_be_one = attached || unit.len() > 1 || unit == b"s";
    TIME_UNITS.iter().find(|(_, names)| may_be_one && names.iter().any(is_unit)).map(|unit| unit.0)
}

/// The seconds for which a command or a script sleeps, as `sleep 30` and `sleep(2.5)` do.
pub fn pause_in(command: &str) -> f32 {
    let pauses = numbers(command).filter(|number| Cues::of(number.label).has(Cue::Sleep));
    let seconds = |number: LabelledNumber<'_>| {
        let is_in_code = number.label.contains('(');
        let guessed = if is_in_code { guess_unit(number.value) } else { number.value };
        number.with_unit().unwrap_or(guessed)
    };
    pauses.map(seconds).sum()
}

/// The seconds that a line of a result shows to have passed, as "Wall time: 5.0 seconds" does.
///
/// A round figure with no label may be an estimate, so it counts only in a brief result, and then
/// for little.
pub fn time_taken(line: &str, is_brief: bool) -> Option<f32> {
    numbers(line).find_map(|number| {
        let seconds = number.with_unit()?;
        let is_measured = number.value.fract() > 0.0 || Cues::of_name(number.label).has(Cue::Took);
        if is_measured { Some(seconds) } else { is_brief.then_some(seconds.min(LONGEST_ESTIMATE)) }
    })
}

/// The seconds that an argument, or a script in one, allows its call, as `timeout_ms: 5000` does.
pub fn time_allowed(name: &str, value: &str) -> Option<f32> {
    let allows = |number: LabelledNumber<'_>| {
        let is_named = Cues::of_name(number.label).has(Cue::Allowance);
        number
            .with_unit()
            .filter(|_| is_named || number.label == name)
            .or(is_named.then(|| guess_unit(number.value)))
    };
    match value.parse() {
        Ok(value) => allows(LabelledNumber { label: name, value, after: "" }),
        Err(_) => numbers(value).find_map(allows),
    }
}

fn guess_unit(value: f32) -> f32 {
    if value >= SURELY_MILLIS { value / 1_000.0 } else { value }
}

struct LabelledNumber<'a> {
    /// The text in front of it, back to the number or the end of a command before it.
    label: &'a str,
    value: f32,
    after: &'a str,
}

impl LabelledNumber<'_> {
    /// Its seconds, by the unit that follows it or that its label ends in.
    fn with_unit(&self) -> Option<f32> {
        let rest = self.after.trim_start_matches(' ');
        let next = &rest[..rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len())];
        let in_label = || {
            let last = words(self.label).last()?;
            let hump = last.rfind(|c: char| c.is_ascii_uppercase()).unwrap_or(0);
            time_unit(last[hump..].to_ascii_lowercase().as_bytes(), false)
        };
        let unit = time_unit(next.as_bytes(), rest.len() == self.after.len()).or_else(in_label)?;
        Some(self.value * unit)
    }
}

fn numbers(text: &str) -> impl Iterator<Item = LabelledNumber<'_>> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let (before, number) = rest.split_at(rest.bytes().position(|b| b.is_ascii_digit())?);
        let end = number.bytes().position(|b| !b.is_ascii_digit() && b != b'.');
        let (digits, after) = number.split_at(end.unwrap_or(number.len()));
        rest = after;
        let near = &before[before.ceil_char_boundary(before.len().saturating_sub(LABEL_BYTES))..];
        let label = near.rsplit(['\n', ';', '&', '|']).next().unwrap_or(near);
        Some(LabelledNumber {
            label,
            value: digits.trim_end_matches('.').parse().unwrap_or(0.0),
            after,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::{pause_in, time_allowed, time_taken};

    #[test]
    fn pauses_are_read_in_any_unit() {
        for (command, seconds) in [
            ("sleep 30; gh pr checks 88", 30.0),
            ("make 2>&1 && sleep 2m", 120.0),
            ("time.sleep(2.5)", 2.5),
            ("Start-Sleep -Seconds 45", 45.0),
            ("await new Promise(r => setTimeout(r, 8000))", 8.0),
            ("grep -n sleep main.c | head -20", 0.0),
        ] {
            assert_eq!(pause_in(command).round(), f32::round(seconds), "{command}");
        }
        assert_eq!(time_allowed("timeoutMs", "30000").map(f32::round), Some(30.0));
        assert_eq!(
            time_allowed("input", "read({id: 4, yield_time_ms: 9000})").map(f32::round),
            Some(9.0)
        );
        assert_eq!(time_allowed("job", "7"), None);
    }

    #[test]
    fn only_a_timing_is_how_long_a_call_took() {
        for (result, seconds) in [
            ("Chunk 76995c\nWall time: 5.0012 seconds", Some(5.0)),
            (r#"{"id": 4, "wall_time_seconds": 30.2}"#, Some(30.0)),
            (r#"{"elapsed_ms": 2632}"#, Some(3.0)),
            ("Fertig nach 12.4s", Some(12.0)),
            ("About 10 minutes are left", None),
        ] {
            assert_eq!(time_taken(result, false).map(f32::round), seconds, "{result}");
        }
    }
}
