//! The fingerprint of a tool call.

use serde_json::Value;

use super::{Seen, WordSet, readable};
use crate::loops::text::{Cues, Line, hash, head, lines, mix, words};

/// How much of each argument is read word by word.
const WORD_BYTES: usize = 400;
/// An argument this long is content being written, even on one line.
const PAYLOAD_BYTES: usize = 300;
/// How many of a call's numbers and lines are kept, to recognise them in its result.
const ECHOES: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct CallPrint {
    pub tool: u64,
    /// The tool and its arguments, whatever the order of keys and whatever the comments.
    pub exact: u64,
    /// The same without numbers, ids or indentation.
    pub shape: u64,
    /// The tool and its argument values, whichever key each belongs to. An edit and its revert
    /// share this.
    pub values: u64,
    /// The files that it names at the end of a one-line argument, without their numbers.
    pub files: u64,
    /// Whether it carries a body of text: a file, an edit or a script.
    pub payload: bool,
    /// Whether it lets time pass on purpose.
    pub waits: bool,
    /// Whether a name in it is one seen before with another number.
    pub renumbered: bool,
    lines: usize,
    new_lines: usize,
    /// Whether any line is new, if only in its numbers.
    has_changed: bool,
    pub(super) words: WordSet,
    numbers: Vec<f64>,
    body: Vec<u64>,
}

impl CallPrint {
    /// Reads a call and remembers its lines, so that a result that repeats them is not news.
    pub fn of(tool: &str, arguments: &str, seen: &mut Seen) -> Self {
        seen.age();
        let id = hash(tool.trim());
        let waits = Cues::of(tool).waiting;
        let mut call =
            Self { tool: id, exact: id, shape: id, values: id, waits, ..Self::default() };
        match serde_json::from_str(arguments) {
            Ok(value) => call.add_value(0, &value, seen),
            Err(_) if arguments.trim().is_empty() => {}
            Err(_) => call.add_text(0, arguments, seen),
        }
        call
    }

    /// The share of words that two calls have in common, from 0 to 1.
    pub fn likeness(&self, other: &Self) -> f32 {
        self.words.shared(&other.words) as f32 / self.words.together(&other.words).max(1) as f32
    }

    /// Whether a result says at least half of the call's words back, and nothing else.
    pub(super) fn is_parroted_by(&self, result: &str) -> bool {
        let mut said = WordSet::default();
        let own = self.words.shared(&self.words);
        let mut result_words = words(head(result, WORD_BYTES));
        while let Some(word) = result_words.next().filter(|_| self.words.together(&said) == own) {
            said.extend([word]);
        }
        result.len() <= WORD_BYTES
            && own > 0
            && self.words.together(&said) == own
            && 2 * self.words.shared(&said) >= own
    }

    /// Whether it writes, under a new number, a text that was nearly all written before.
    pub fn is_numbered_copy(&self) -> bool {
        self.payload && self.renumbered && self.is_mostly_old()
    }

    /// Whether two thirds of its lines were written or seen before.
    pub fn is_mostly_old(&self) -> bool {
        3 * self.new_lines <= self.lines
    }

    /// Whether it writes a text of which nine lines in ten were written or seen before.
    pub fn is_near_copy(&self) -> bool {
        self.payload && 10 * self.new_lines <= self.lines
    }

    /// Whether every line of it was written or seen before, but for its numbers.
    pub fn is_all_old(&self) -> bool {
        self.new_lines == 0
    }

    /// Whether it writes nothing but old lines, in the very words of `earlier`.
    pub fn restates(&self, earlier: &Self) -> bool {
        self.payload && !self.has_changed && self.likeness(earlier) >= 1.0
    }

    /// How many lines of its payload it can recognise in a result.
    pub(super) fn known_lines(&self) -> usize {
        self.body.len()
    }

    /// Whether a line of a result differs from older ones only by a number that this call holds.
    pub(super) fn supplies_number(&self, line: &Line) -> bool {
        matches!(line.numbers(), [only] if self.numbers.contains(only))
    }

    /// Whether a line of a result is a line of this call's payload.
    pub(super) fn supplies_line(&self, line: &Line) -> bool {
        self.body.contains(&line.exact)
    }

    fn add_value(&mut self, path: u64, value: &Value, seen: &mut Seen) {
        match value {
            Value::Object(fields) => {
                for (key, value) in fields {
                    self.add_value(mix(path, hash(key)), value, seen);
                }
            }
            Value::Array(items) => {
                for (index, item) in (1..).zip(items) {
                    self.add_value(mix(path, index), item, seen);
                }
            }
            Value::String(text) => self.add_text(path, text, seen),
            Value::Null => {}
            scalar => self.add_text(path, &scalar.to_string(), seen),
        }
    }

    fn add_text(&mut self, path: u64, text: &str, seen: &mut Seen) {
        let (parts, middle) = readable(text);
        let (mut exact, mut shape) = (middle.unwrap_or(0), middle.unwrap_or(0));
        let mut count = 0;
        for text in parts.into_iter().flat_map(lines) {
            let code = without_comment(text);
            let line = Line::of(code);
            let (new, new_shape) = (seen.insert(line.exact), seen.insert(!line.shape));
            exact = mix(exact, hash(code));
            shape = mix(shape, line.shape);
            self.new_lines += usize::from(new_shape);
            self.has_changed |= new;
            if count == 0 {
                self.renumbered |= line.numbered_name && new && !new_shape;
                self.numbers.extend(line.numbers().iter().take(ECHOES - self.numbers.len()));
            } else if self.body.len() < ECHOES && code.trim_ascii().len() >= 8 {
                self.body.push(line.exact);
            }
            count += 1;
        }
        self.lines += count;
        if let Some(file) = last_word_if_a_file(text).filter(|_| count == 1) {
            self.files = self.files.wrapping_add(Line::of(file).shape);
        }
        self.payload |= count >= 3 || text.len() >= PAYLOAD_BYTES;
        self.waits |= count < 3 && pauses(text);
        // Sums, so that the order of the keys plays no part.
        self.exact = self.exact.wrapping_add(mix(path, exact));
        self.shape = self.shape.wrapping_add(mix(path, shape));
        self.values = self.values.wrapping_add(exact);
        self.words.extend(words(head(text, WORD_BYTES)));
    }
}

fn last_word_if_a_file(text: &str) -> Option<&str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"./\\_-:".contains(&byte);
    let word = text.trim_ascii_end().rsplit(' ').next()?;
    (word.bytes().all(is_plain) && word.contains(['.', '/'])).then_some(word)
}

/// Whether a command opens with, or chains, a pause.
fn pauses(command: &str) -> bool {
    let mut openings = head(command, WORD_BYTES).split(['&', ';']).filter_map(|c| words(c).next());
    openings.any(|word| Cues::of(word).waiting) || command.contains("sleep(")
}

/// A line without its trailing shell comment. A `#` inside quotes, or one that opens the line,
/// may be content, and stays.
fn without_comment(line: &str) -> &str {
    let comment = memchr::memrchr(b'#', line.as_bytes()).filter(|&at| {
        let (code, comment) = line.split_at(at);
        code.ends_with(' ')
            && !code.trim_ascii().is_empty()
            && comment.starts_with("# ")
            && ['"', '\''].iter().all(|&quote| code.matches(quote).count() % 2 == 0)
    });
    comment.map_or(line, |at| line[..at].trim_ascii_end())
}
