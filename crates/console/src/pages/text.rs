//! Words, numbers and times, as the pages show them.

use std::collections::BTreeMap;

use leeway::ledger::Timestamp;
use leeway::loops::Alarm;
use leeway::{Arguments, Json};
use maud::{Markup, html};
use unicode_general_category::{GeneralCategory, get_general_category};

/// Anybody's text, with every character that could hide or reorder others spelt out as in JSON.
pub fn visible(text: &str) -> String {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let is_unseen = matches!(
            get_general_category(c),
            Control | Format | LineSeparator | ParagraphSeparator
        );
        if is_unseen && !matches!(c, '\n' | '\t') {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The same, cut to `most` characters.
pub fn truncated(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => visible(&text[..end]) + "…",
        None => visible(text),
    }
}

/// Leeway's own words, which put names between backticks.
pub fn wording(text: &str, most: usize) -> Markup {
    let text = truncated(text, most);
    html! {
        @if text.matches('`').count() % 2 == 1 { (text) } @else {
            @for (place, part) in text.split('`').enumerate() {
                @if place % 2 == 1 { code { (part) } } @else { (part) }
            }
        }
    }
}

/// Each argument as exact JSON, by name.
pub fn members(arguments: &Arguments) -> BTreeMap<String, Json> {
    arguments.json().parse().unwrap_or_default()
}

/// With a capital letter.
pub fn capitalized(name: &str) -> String {
    let mut letters = name.chars();
    letters.next().map(|first| first.to_uppercase().chain(letters).collect()).unwrap_or_default()
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", digits(number), if number == 1 { "" } else { "s" })
}

/// With commas between the thousands.
pub fn digits(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", digits(number / 1000), number % 1000),
    }
}

/// In RFC 3339.
pub(crate) fn instant(at: Timestamp) -> String {
    let at = i64::try_from(at.0).ok().and_then(|it| jiff::Timestamp::from_millisecond(it).ok());
    format!("{:.3}", at.unwrap_or(jiff::Timestamp::MAX))
}

/// The script rewrites it in the reader's zone, in the `style` `ago`, `clock` or `day`.
pub fn time(at: Timestamp, style: &str) -> Markup {
    let instant = instant(at);
    html! { time datetime=(instant) data-style=(style) { (instant) } }
}

pub fn alarm_title(alarm: &Alarm) -> Markup {
    html! {
        span class={ "badge " (alarm.level) } { (capitalized(&alarm.level.to_string())) }
        " " strong { (capitalized(&alarm.kind.to_string().replace('_', " "))) }
    }
}
