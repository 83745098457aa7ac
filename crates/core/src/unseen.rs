//! The characters that could hide or reorder what a person is asked to approve.

use once_cell::race::OnceBox;
use regex::Regex;

/// Unicode has no property for the blank of Braille, which shows nothing and is no space.
const UNSEEN: &str = r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]";

/// Whether `c` is such a character. A line feed and a tab are not.
pub fn is_unseen(c: char) -> bool {
    static CLASS: OnceBox<Regex> = OnceBox::new();
    if c.is_ascii() {
        return c.is_ascii_control() && !matches!(c, '\n' | '\t');
    }
    let class = CLASS.get_or_init(|| Regex::new(UNSEEN).expect("it is a valid class").into());
    class.is_match(c.encode_utf8(&mut [0; 4]))
}

/// `c` as JSON escapes it.
pub fn spelling(c: char) -> String {
    c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}

/// Anybody's text, with every such character spelt out.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unseen(c) { shown += &spelling(c) } else { shown.push(c) }
    }
    shown
}
