//! Splits text in any script into words.

use wide::u8x16;

use super::{between, first_byte};

/// The runs of letters and digits in `text`. In a script that is written without spaces, each
/// character is a word.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        // Most text is ASCII, which need not be decoded.
        rest = &rest[rest.bytes().position(|b| b.is_ascii_alphanumeric() || !b.is_ascii())?..];
        let plain = first_byte(rest.as_bytes(), |lanes| !alphanumeric(lanes)).unwrap_or(rest.len());
        if rest.as_bytes().get(plain).is_none_or(u8::is_ascii) {
            let (word, after) = rest.split_at(plain);
            rest = after;
            return Some(word);
        }
        rest = &rest[rest.find(char::is_alphanumeric)?..];
        let first = rest.chars().next()?;
        let end = if stands_alone(first) {
            first.len_utf8()
        } else {
            rest.find(|c: char| !c.is_alphanumeric() || stands_alone(c)).unwrap_or(rest.len())
        };
        let (word, after) = rest.split_at(end);
        rest = after;
        Some(word)
    })
}

#[inline]
fn alphanumeric(lanes: u8x16) -> u8x16 {
    between(lanes | u8x16::splat(0x20), b'a', b'z') | between(lanes, b'0', b'9')
}

/// Thai, Lao, Tibetan, Myanmar, Khmer, kana and the Han ideographs.
fn stands_alone(c: char) -> bool {
    !c.is_ascii()
        && matches!(c, '\u{0E00}'..='\u{109F}' | '\u{1780}'..='\u{17FF}' | '\u{3040}'..='\u{9FFF}'
            | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{3FFFF}')
}

#[cfg(test)]
mod tests {
    use super::words;

    #[test]
    fn splits_scripts_with_and_without_spaces() {
        let found: Vec<_> = words("Read été_2, привет! 解析JSON文件").collect();
        assert_eq!(found, ["Read", "été", "2", "привет", "解", "析", "JSON", "文", "件"]);
    }
}
