//! Times, states and values, as the listings put them.

use std::fmt::Display;

use leeway::ledger::{Summary, Timestamp};
use leeway::{Labels, RunState};

use crate::terminal::{count, plain};

/// How many characters of a value a listing shows.
pub const BRIEF: usize = 100;

/// In the user's own time zone, to the second, with the zone's offset.
pub fn time(at: Timestamp) -> String {
    local(at, "%F %T %:z")
}

/// The day with the zone's offset, and the time of day.
pub fn day_and_time(at: Timestamp) -> (String, String) {
    (local(at, "%F (UTC%:z)"), local(at, "%T"))
}

fn local(at: Timestamp, format: &str) -> String {
    let at = i64::try_from(at.0).ok().and_then(|it| jiff::Timestamp::from_millisecond(it).ok());
    let local = at.unwrap_or(jiff::Timestamp::MAX).to_zoned_datetime(jiff::tz::TimeZone::system());
    local.strftime(format).to_string()
}

/// Anybody's text, made safe for a terminal and cut to `most` characters.
pub fn brief(text: impl Display, most: usize) -> String {
    let text = text.to_string();
    match text.char_indices().nth(most) {
        Some((end, _)) => plain(&text[..end]) + "…",
        None => plain(&text),
    }
}

pub fn state(state: RunState) -> String {
    format!("{state:?}").to_lowercase()
}

/// Each label as `--label` takes it.
pub fn labels(labels: &Labels) -> String {
    let labels: Vec<_> = labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
    plain(&labels.join("  "))
}

/// What in a run needs a look: "1 review, 1 unknown outcome".
pub fn concerns(summary: &Summary, state: RunState) -> String {
    let cut_off = if state == RunState::Interrupted { summary.in_flight } else { 0 };
    let counts =
        [(summary.open_reviews, "open review"), (summary.unknown + cut_off, "unknown outcome")];
    let counts = counts.into_iter().filter(|(number, _)| *number > 0);
    let mut concerns: Vec<_> = counts.map(|(number, noun)| count(number, noun)).collect();
    if summary.unmade_calls > 0 {
        concerns.push(format!("{} not made", count(summary.unmade_calls, "approved call")));
    }
    concerns.join(", ")
}

/// A word as a POSIX shell reads it back.
pub fn shell_word(word: impl Display) -> String {
    let word = word.to_string();
    let is_bare = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c));
    plain(&if is_bare { word } else { format!("'{}'", word.replace('\'', r"'\''")) })
}
