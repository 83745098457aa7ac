//! Quotes a run in an alarm: short, on one line, and with no credential in it.

use super::{head, on_one_line};

const LENGTH: usize = 120;
const MASK: &str = "***";

/// The start of `text`, safe to print and to log.
#[doc(hidden)]
pub fn excerpt(text: &str) -> String {
    let mut quoted = String::new();
    let mut hide_next = false;
    let parts = head(text, 4 * LENGTH).split_inclusive(|c| ends_value(c) || c == '=' || c == ':');
    for part in parts {
        let value = part.trim_end_matches(|c| ends_value(c) || c == '=' || c == ':');
        let separator = &part[value.len()..];
        let announces = announces_secret(value);
        if value.is_empty() || announces {
            quoted.push_str(value);
            hide_next |= announces;
        } else if std::mem::take(&mut hide_next) || looks_secret(value) {
            quoted.push_str(MASK);
        } else {
            quoted.push_str(value);
        }
        quoted.push_str(separator);
    }
    let quoted = on_one_line(&quoted);
    match head(&quoted, LENGTH) {
        short if short.len() < quoted.len() || text.len() > 4 * LENGTH => format!("{short}…"),
        _ => quoted,
    }
}

fn ends_value(c: char) -> bool {
    c.is_whitespace() || matches!(c, '"' | '\'' | '\\' | ',' | '&' | '{' | '}')
}

fn announces_secret(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let names = ["password", "passwd", "secret", "token", "key", "authorization", "cookie"];
    !looks_secret(&word)
        && (names.iter().any(|name| word.ends_with(name)) || word == "bearer" || word == "basic")
}

/// A long run of mixed letters and digits, or whatever stands before the host in an address.
fn looks_secret(value: &str) -> bool {
    let mixed = |run: &str| {
        let inner_capitals = run.bytes().skip(1).filter(u8::is_ascii_uppercase).count();
        run.len() >= 16 && (run.bytes().any(|b| b.is_ascii_digit()) || inner_capitals >= 6)
    };
    value.find('@').is_some_and(|at| at > 0)
        || value.split(|c: char| !c.is_ascii_alphanumeric()).any(mixed)
}

#[cfg(test)]
mod tests {
    use super::excerpt;

    #[test]
    fn credentials_are_masked() {
        for text in [
            "curl -H 'Authorization: Bearer hunter2' localhost",
            r#"{"password": "hunter2"}"#,
            "API_KEY=hunter2 ./deploy",
            "psql postgres://app:hunter2@db/shop",
            "login sk-hunter2AbCdEf0123456789",
        ] {
            assert!(!excerpt(text).contains("hunter2"), "{}", excerpt(text));
        }
    }

    #[test]
    fn ordinary_text_is_kept_on_one_line_without_control_codes() {
        assert_eq!(
            excerpt("grep -rn  max_upload\n\u{1b}[2Jconfig"),
            "grep -rn max_upload [2Jconfig"
        );
        assert!(excerpt(&"é ".repeat(500)).ends_with('…'));
    }
}
