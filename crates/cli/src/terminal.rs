//! How things look in a terminal. Write through `anstream`, which drops colour where it is unwanted.

use anstyle::{AnsiColor, Style};
use leeway::loops::Level;
use leeway::oversight::{is_unseen, spelling};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Text from a user, a model or a tool, on one line, with control and invisible characters spelt out.
pub fn plain(text: &str) -> String {
    spell_out(text, |c| c.escape_default().to_string())
}

/// The same for JSON on one line, whose meaning does not change.
pub fn plain_json(json: &str) -> String {
    spell_out(json, spelling)
}

fn spell_out(text: &str, spell: fn(char) -> String) -> String {
    let mut spelt = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() || is_unseen(c) {
            true => spelt += &spell(c),
            false => spelt.push(c),
        }
    }
    spelt
}

pub fn error(message: &str) -> String {
    format!("{BAD}error:{BAD:#} {}", plain(message))
}

pub fn warning(message: &str) -> String {
    format!("{WARNING}warning:{WARNING:#} {}", plain(message))
}

/// A level, in its colour and padded to one width.
pub fn level(level: Level) -> String {
    let style = if level == Level::Nudge { WARNING } else { BAD };
    format!("{style}{:<5}{style:#}", level.to_string())
}

/// A count with its noun: "1 run", "12,500 tokens".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}
