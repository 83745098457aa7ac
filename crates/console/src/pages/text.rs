//! Words, numbers and times, as the pages show them.

use leeway::ledger::Timestamp;
use leeway::loops::{Alarm, Kind};
pub(super) use leeway::oversight::visible;
use leeway::oversight::{is_unseen, spelling};
use maud::{Markup, html};

/// Anybody's text, in which what is spelt out is marked, so that it cannot pass for typed.
pub fn marked(text: &str) -> Markup {
    html! {
        @for piece in text.split_inclusive(is_unseen) {
            @match piece.chars().next_back().filter(|&c| is_unseen(c)) {
                Some(c) => { (piece[..piece.len() - c.len_utf8()]) mark { (spelling(c)) } }
                None => { (piece) }
            }
        }
    }
}

/// Anybody's text, cut to `most` characters.
pub fn truncated(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => visible(&text[..end]) + "…",
        None => visible(text),
    }
}

/// Leeway's own words, which put names between backticks.
pub fn with_names(text: &str, most: usize) -> Markup {
    let text = truncated(text, most);
    html! {
        @if text.matches('`').count() % 2 == 1 { (text) } @else {
            @for (place, part) in text.split('`').enumerate() {
                @if place % 2 == 1 { code { (part) } } @else { (part) }
            }
        }
    }
}

/// With a capital letter.
pub fn capitalized(name: &str) -> String {
    let mut letters = name.chars();
    letters.next().map(|first| first.to_uppercase().chain(letters).collect()).unwrap_or_default()
}

/// The name that the API gives a choice, such as `unknown_outcome`.
pub fn name_of(choice: &impl serde::Serialize) -> String {
    serde_json::json!(choice).as_str().unwrap_or_default().into()
}

/// Such a name as a label.
pub fn in_words(name: &str) -> String {
    capitalized(&name.replace('_', " "))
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

/// A count of tokens, marked if some of it is estimated.
pub fn tokens(number: u64, is_estimated: bool) -> String {
    format!("{}{}", if is_estimated { "≈" } else { "" }, digits(number))
}

/// Money by list prices, which is never exact. `unpriced` says that some model has no price.
pub fn money(dollars: f64, unpriced: bool) -> String {
    let places = if dollars < 1.0 { 3 } else { 2 };
    match (dollars > 0.0, unpriced) {
        (false, true) => "No price".into(),
        (true, true) => format!("Over ${dollars:.places$}"),
        (_, false) => format!("≈${dollars:.places$}"),
    }
}

/// In RFC 3339.
pub(crate) fn instant(at: Timestamp) -> String {
    let at = i64::try_from(at.0).ok().and_then(|it| jiff::Timestamp::from_millisecond(it).ok());
    format!("{:.3}", at.unwrap_or(jiff::Timestamp::MAX))
}

/// The script rewrites it in the reader's zone, in the `style` `ago`, `clock`, `hour`, `date` or `moment`.
pub fn time(at: Timestamp, style: &str) -> Markup {
    let instant = instant(at);
    html! { time datetime=(instant) data-style=(style) { (instant) } }
}

/// The class of an alarm's colour, and what was done about it.
pub fn alarm_level(alarm: &Alarm) -> (String, String) {
    let level = alarm.level.to_string();
    if alarm.observed {
        ("observed".into(), format!("Would {level}"))
    } else if matches!(alarm.kind, Kind::Silence | Kind::Overruled) {
        (level, "Notice".into())
    } else {
        (level.clone(), capitalized(&level))
    }
}

pub fn alarm_title(alarm: &Alarm) -> Markup {
    let (tone, level) = alarm_level(alarm);
    html! { span class={ "badge " (tone) } { (level) } " " strong { (in_words(&alarm.kind.to_string())) } }
}
