//! Fingerprints a line with its noise left out.
//!
//! Noise is what changes though nothing happened: times, durations, fresh ids, addresses and line
//! numbers. All of it holds a digit, so the text between digits is hashed without being read.

use super::duration::time_unit;
use super::{Cues, any_of, between, first_byte, hash, mix};
use crate::cues::Cue;

/// How many of a line's numbers are kept.
const NUMBERS: usize = 8;

/// The fingerprints of one line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    /// The line without its noise.
    pub exact: u64,
    /// The line without its noise or any number.
    pub shape: u64,
    /// How many numbers it has, not counting noise.
    pub count: usize,
    numbers: [f64; NUMBERS],
    /// How many ids it has.
    pub ids: usize,
    /// A hash of those ids.
    pub id_hash: u64,
    /// Whether a name in it carries a number, as `attempt3` or `test_3` do.
    pub numbered_name: bool,
    /// Whether any of its noise may be a duration.
    pub is_timed: bool,
    /// Whether its last number names something, as in `#12`, `OPS-12` or `issues/12`.
    pub ends_in_serial: bool,
}

/// The lines of `text` that are not blank. A `\n` written out counts as a break, since tools often
/// wrap their output in a JSON string.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let bytes = text.as_bytes();
    let mut start = 0;
    let mut searched = 0;
    std::iter::from_fn(move || {
        while start < text.len() {
            let found = first_byte(&bytes[searched..], |lanes| any_of(lanes, b"\n\\"));
            let end = found.map_or(text.len(), |offset| searched + offset);
            searched = match bytes[end..] {
                [b'\\', b'n', ..] => end + 2,
                [b'\\', ..] => {
                    searched = end + 1;
                    continue;
                }
                _ => end + 1,
            };
            let line = text[std::mem::replace(&mut start, searched)..end].trim_ascii_end();
            if !line.is_empty() {
                return Some(line);
            }
        }
        None
    })
}

impl Line {
    pub fn of(text: &str) -> Self {
        let indent = first_byte(text.as_bytes(), |lanes| !any_of(lanes, b" "));
        let text = &text[indent.unwrap_or(0)..];
        let bytes = Self::without_number(text).unwrap_or(text).trim_ascii().as_bytes();
        let mut line = Self::default();
        let mut done = 0;
        while let Some(offset) = first_byte(&bytes[done..], |lanes| between(lanes, b'0', b'9')) {
            let digit = done + offset;
            let letters = bytes[done..digit].iter().rev().take_while(|b| b.is_ascii_alphabetic());
            let word = digit - letters.count();
            let (start, end, token) = read_token(bytes, word, digit);
            line.add_text(&bytes[done..start.max(done)]);
            match token {
                TokenKind::Noise => line.is_timed = true,
                TokenKind::Id => {
                    line.ids += 1;
                    line.id_hash = mix(line.id_hash, hash(&bytes[start..end]));
                }
                TokenKind::Number => {
                    line.numbered_name |= word < digit || bytes[..digit].ends_with(b"_");
                    line.ends_in_serial = match bytes[..digit] {
                        [.., b'#'] => true,
                        [.., letter, b'/' | b'-' | b'_'] => letter.is_ascii_alphabetic(),
                        _ => false,
                    };
                    line.add_number(&bytes[start..end]);
                }
            }
            done = end;
        }
        line.add_text(&bytes[done..]);
        line
    }

    /// The rest of a line that opens with its own number, as in a listing of a file.
    #[inline]
    pub fn without_number(text: &str) -> Option<&str> {
        let text = text.trim_ascii_start();
        let digits = text.bytes().position(|byte| !byte.is_ascii_digit()).filter(|&n| n > 0)?;
        let rest = text[digits..].strip_prefix(['\t', ':', '|', '→'])?;
        (!rest.starts_with(|c: char| c.is_ascii_digit())).then_some(rest)
    }

    /// Its numbers, or the first of them if it has many.
    pub fn numbers(&self) -> &[f64] {
        &self.numbers[..self.count.min(NUMBERS)]
    }

    #[inline]
    fn add_text(&mut self, text: &[u8]) {
        // So that "1m 3s" and "59s", with and without text between two tokens, are alike.
        let text = match text.trim_ascii() {
            [] => return,
            text => hash(text),
        };
        self.exact = mix(self.exact, text);
        self.shape = mix(self.shape, text);
    }

    fn add_number(&mut self, digits: &[u8]) {
        self.exact = mix(self.exact, hash(digits));
        if let Some(slot) = self.numbers.get_mut(self.count) {
            *slot = match digits {
                [digit] => f64::from(digit - b'0'),
                _ => str::from_utf8(digits).ok().and_then(|n| n.parse().ok()).unwrap_or_default(),
            };
        }
        self.count += 1;
    }
}

enum TokenKind {
    Number,
    Id,
    Noise,
}

/// The extent and class of the token around the digit at `digit`, whose word begins at `word`.
fn read_token(bytes: &[u8], word: usize, digit: usize) -> (usize, usize, TokenKind) {
    let run = |from: usize, accept: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|b| accept(b)).count()
    };
    let word_end = run(digit, u8::is_ascii_alphanumeric);
    if let Some(end) = uuid_end(bytes, word) {
        return (word, end, TokenKind::Id);
    }
    if bytes[word..].starts_with(b"0x") && word_end - word >= 8 {
        return (word, word_end, TokenKind::Noise);
    }
    if word == digit && opens_time(&bytes[digit..]) {
        let end = run(digit, |b| b.is_ascii_digit() || b":-/.,+TZ".contains(b));
        // A date alone is content: the page of a calendar, the day of a booking.
        if bytes[digit..end].contains(&b':') || opens_clock(bytes[end..].trim_ascii_start()) {
            return (digit, end, TokenKind::Noise);
        }
    }
    if is_id(&bytes[word..word_end]) {
        // Seconds since the epoch look like an id, and their fraction is no number of its own.
        let has_fraction = bytes[word..word_end].iter().all(u8::is_ascii_digit)
            && opens_like(&bytes[word_end..], b".0");
        if has_fraction && word_end - word == 10 && matches!(bytes[word], b'1' | b'2') {
            return (word, run(word_end + 1, u8::is_ascii_digit), TokenKind::Noise);
        }
        return (word, word_end, TokenKind::Id);
    }
    let mut end = run(digit, u8::is_ascii_digit);
    if bytes.get(end) == Some(&b'.') && bytes.get(end + 1).is_some_and(u8::is_ascii_digit) {
        end = run(end + 1, u8::is_ascii_digit);
    }
    let unit_start = end + usize::from(bytes.get(end) == Some(&b' '));
    let unit_end = run(unit_start, |b| b.is_ascii_alphabetic() || !b.is_ascii());
    if word == digit && time_unit(&bytes[unit_start..unit_end], unit_start == end).is_some() {
        return (digit, unit_end, TokenKind::Noise);
    }
    (digit, end, class_by_label(&bytes[..digit]))
}

fn uuid_end(bytes: &[u8], start: usize) -> Option<usize> {
    let candidate = bytes.get(start..start + 36).filter(|candidate| candidate[8] == b'-')?;
    uuid::Uuid::try_parse_ascii(candidate).ok().map(|_| start + 36)
}

fn opens_time(text: &[u8]) -> bool {
    opens_clock(text) || opens_like(text, b"0000-00-00") || opens_like(text, b"0000/00/00")
}

fn opens_clock(text: &[u8]) -> bool {
    opens_like(text, b"00:00:00") || opens_like(text, b"0:00:00")
}

/// Whether `text` opens with `pattern`, in which `0` stands for any digit.
fn opens_like(text: &[u8], pattern: &[u8]) -> bool {
    let fits = |(b, p): (&u8, &u8)| if *p == b'0' { b.is_ascii_digit() } else { b == p };
    text.len() >= pattern.len() && text.iter().zip(pattern).all(fits)
}

/// Whether a word looks generated: a long run of digits or hex, or letters and digits shuffled.
fn is_id(word: &[u8]) -> bool {
    if word.len() < 6 {
        return false;
    }
    let switches = word.windows(2).filter(|w| w[0].is_ascii_digit() != w[1].is_ascii_digit());
    match (word.iter().all(u8::is_ascii_hexdigit), switches.count()) {
        (true, 0) => word.len() >= 10,
        (true, _) => true,
        (false, switches) => switches >= 3 || (switches >= 1 && word.starts_with(b"tmp")),
    }
}

/// Classes a number by the words in front of it.
fn class_by_label(before: &[u8]) -> TokenKind {
    let (rest, last) = split_last_word(before);
    if last.len() < 2 {
        return TokenKind::Number;
    }
    match Cues::of_last(split_last_word(rest).1, last) {
        cues if cues.has(Cue::Noise) => TokenKind::Noise,
        cues if cues.has(Cue::Id) => TokenKind::Id,
        _ => TokenKind::Number,
    }
}

/// A text's last word and what comes before that, if no more than a label's punctuation follows it.
fn split_last_word(text: &[u8]) -> (&[u8], &[u8]) {
    let gap = text.iter().rev().take(5).take_while(|b| b" \t\"':=#\\".contains(b)).count();
    let text = &text[..text.len() - gap];
    let length = text.iter().rev().take(16).take_while(|b| b.is_ascii_alphabetic()).count();
    text.split_at(text.len() - length)
}

#[cfg(test)]
mod tests {
    use super::{Line, lines};

    #[test]
    fn noise_is_left_out() {
        for (a, b) in [
            ("done at 2026-05-04T22:42:17Z", "done at 2026-05-05T01:02:03Z"),
            ("2026-05-04 23:59:58,120 ready", "2026-05-05 00:00:03,007 ready"),
            ("1 failed in 2.61s", "1 failed in 1m 3s"),
            ("1798232909.129 refused", "1798232911.5 refused"),
            ("took 322 ms", "took 9 ms"),
            ("Token count: 412", "Token count: 413"),
            (r#"{"elapsed_ms": 852, "id": 17}"#, r#"{"elapsed_ms": 7, "id": 18}"#),
            ("sent msg_d8a86b711e229549ec", "sent msg_4344cb6b479b5699a9"),
            ("0b9c6a1e-55aa-4c1d-8e2f-aabbccddeeff", "abcdef12-0000-4000-8000-123456789012"),
            ("<Widget at 0x7f1227b4acc0>", "<Widget at 0x7f5ef4751091>"),
            ("sh: line 12: jq: not found", "sh: line 340: jq: not found"),
            ("  12\treturn total", "140\t    return total"),
        ] {
            assert_eq!(Line::of(a).exact, Line::of(b).exact, "{a} / {b}");
        }
    }

    #[test]
    fn counts_and_dates_are_content() {
        for (a, b) in [("18/374", "55/374"), ("7 left", "6 left"), ("2026-05-04", "2026-05-05")] {
            assert_ne!(Line::of(a).exact, Line::of(b).exact, "{a} / {b}");
            assert_eq!(Line::of(a).shape, Line::of(b).shape, "{a} / {b}");
        }
    }

    #[test]
    fn lines_break_at_real_and_written_newlines() {
        assert_eq!(lines("a\r\n\n  b\\nc\\t").collect::<Vec<_>>(), ["a", "  b", "c\\t"]);
    }
}
