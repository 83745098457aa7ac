//! The fingerprint of a tool call.

use super::arguments::{self, Leaf};
use super::{Seen, WordSet, readable};
use crate::cues::Cue;
use crate::loops::text::{Cues, Line, hash, head, lines, mix, pause_in, time_allowed, words};
use crate::loops::tuning::{PAYLOAD_BYTES, SAME_SPOT};

/// How much of each argument is read word by word.
const WORD_BYTES: usize = 400;
/// How many of a call's numbers, lines and values are kept, to compare them one by one.
const KEPT: usize = 8;
/// How many of a call's values, and how many of its lines, are read. The rest are only hashed.
const READ: usize = 2_048;
/// How many of a command's words name what it does, as in `gh issue create`.
const COMMAND_WORDS: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct CallPrint {
    pub tool: u64,
    /// The tool and its arguments, whatever the order of keys.
    pub exact: u64,
    /// The same without what may be a caption: an argument so named, or a command's comment.
    pub uncaptioned: u64,
    /// Whether the run has shown that part to be one, so that `exact` is an earlier call's.
    pub is_recaptioned: bool,
    /// The same as `exact` without numbers, ids or indentation.
    pub shape: u64,
    /// The tool and its argument values, whichever key each belongs to. An edit and its revert
    /// share this.
    pub values: u64,
    /// The files that it names at the end of a one-line argument, without their numbers.
    pub files: u64,
    /// Whether it carries a body of text: a file, an edit or a script.
    pub payload: bool,
    /// Whether it carries a sentence for somebody to read.
    pub has_message: bool,
    /// The cues in the tool's name.
    pub name: Cues,
    /// The same, with those in the words that its command opens with.
    pub verbs: Cues,
    /// The seconds for which it pauses on purpose.
    pub pause: f32,
    /// The seconds that its arguments allow it to take.
    pub allowance: f32,
    /// Whether a name in it is one seen before with another number.
    pub renumbered: bool,
    lines: usize,
    new_lines: usize,
    /// Whether any line is new, if only in its numbers.
    has_changed: bool,
    pub(super) words: WordSet,
    word_count: usize,
    /// The word that its command opens with, or 0 if it has none.
    program: u64,
    /// The strings and numbers in its code, or 0 if it has none.
    literals: u64,
    numbers: Vec<f64>,
    body: Vec<u64>,
    kept: Vec<Value>,
    count: usize,
}

#[derive(Clone, Copy, Debug)]
struct Value {
    print: u64,
    /// Whether it is named a command, or has words and marks as one has.
    is_command: bool,
    /// Whether it is a few plain words on one line.
    is_prose: bool,
}

impl CallPrint {
    /// Reads a call and remembers its lines, so that a result that repeats them is not news.
    pub fn of(tool: &str, arguments: &str, seen: &mut Seen) -> Self {
        seen.age();
        let mut call = Self::bare(tool);
        if arguments::walk(arguments, &mut |leaf| call.add(leaf, seen)).is_err() {
            call = Self::bare(tool);
            if !arguments.trim().is_empty() {
                call.add(Leaf { path: 0, argument: "", text: arguments }, seen);
            }
        }
        call
    }

    /// Whether a part of it may be a caption.
    pub fn has_caption(&self) -> bool {
        self.uncaptioned != self.exact && self.uncaptioned != self.tool
    }

    /// The share of words that two calls have in common, from 0 to 1.
    pub fn likeness(&self, other: &Self) -> f32 {
        self.words.shared(&other.words) as f32 / self.words.together(&other.words).max(1) as f32
    }

    /// Whether two calls say one thing in two ways: one is the other with words added, or they
    /// give the same things to another program, or to code with other names. In a batch, each call
    /// has a word of its own in the place of the other's.
    pub fn respells(&self, other: &Self) -> bool {
        let (shared, fewest) =
            (self.words.shared(&other.words), self.words.count().min(other.words.count()));
        let adds_words = self.word_count != other.word_count && fewest > 1 && shared == fewest;
        let changes_program = self.program != other.program
            && self.has_command()
            && other.has_command()
            && shared > 0;
        let renames =
            self.literals != 0 && self.literals == other.literals && self.files == other.files;
        self.tool == other.tool && (adds_words || changes_program || renames)
    }

    pub fn has_command(&self) -> bool {
        self.kept.iter().any(|value| value.is_command)
    }

    /// Whether two calls differ only in a few plain words that stand beside a command of their own.
    pub fn differs_in_prose(&self, other: &Self) -> bool {
        let is_shared = |value: &&Value| other.kept.iter().any(|it| it.print == value.print);
        let mut own = self.kept.iter().filter(|value| !is_shared(value));
        self.tool == other.tool
            && self.count == other.count
            && self.count <= KEPT
            && own.next().is_some_and(|value| value.is_prose)
            && own.next().is_none()
            && self.kept.iter().filter(is_shared).any(|it| it.is_command)
    }

    /// Whether two calls differ only in aiming at points that are all but the same.
    pub fn aims_beside(&self, other: &Self) -> bool {
        let mut pairs = self.numbers.iter().zip(&other.numbers);
        self.shape == other.shape
            && self.exact != other.exact
            && self.numbers.len() > 1
            && pairs.all(|(a, b)| (a - b).abs() <= SAME_SPOT)
    }

    /// For each of its numbers, one bit if it is above the other call's, and the next if below.
    pub fn directions_from(&self, other: &Self) -> u32 {
        let pairs = self.numbers.iter().zip(&other.numbers);
        pairs.fold(0, |bits, (a, b)| bits << 2 | u32::from(a > b) | u32::from(a < b) << 1)
    }

    /// Whether a result says at least half of the call's words back, and nothing else.
    pub(super) fn is_parroted_by(&self, result: &str) -> bool {
        let mut said = WordSet::default();
        let own = self.words.count();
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

    fn bare(tool: &str) -> Self {
        let (id, name) = (hash(tool.trim()), Cues::of_name(head(tool, WORD_BYTES)));
        let (exact, uncaptioned, shape, values) = (id, id, id, id);
        Self { tool: id, exact, uncaptioned, shape, values, name, verbs: name, ..Self::default() }
    }

    /// The hashes are sums, so that the order of the keys plays no part.
    fn add(&mut self, leaf: Leaf<'_>, seen: &mut Seen) {
        let text = leaf.text.trim_ascii_end();
        let (value, is_read) = (hash(text), self.count.max(self.lines) < READ);
        let print = mix(leaf.path, value);
        self.count += 1;
        self.exact = self.exact.wrapping_add(print);
        self.values = self.values.wrapping_add(value);
        if !is_read {
            self.uncaptioned = self.uncaptioned.wrapping_add(print);
            self.shape = self.shape.wrapping_add(print);
            self.new_lines += 1;
            return;
        }
        let lines = self.add_lines(leaf.path, text, seen);
        self.payload |= lines >= 3 || text.len() >= PAYLOAD_BYTES;
        if let Some(file) = last_word_if_a_file(text).filter(|_| lines == 1) {
            self.files = self.files.wrapping_add(Line::of(file).shape);
        }
        let (opening, is_short) = (head(text, WORD_BYTES), lines == 1 && text.len() < WORD_BYTES);
        self.words.extend(words(opening).inspect(|_| self.word_count += 1));
        let is_prose = is_short && is_prose(text);
        if self.kept.len() < KEPT {
            let has_marks =
                !is_prose && opening.contains(['-', '/', '.', '=']) && !is_sentence(opening);
            let is_command = opening.contains(' ')
                && (has_marks || Cues::of_name(leaf.argument).has(Cue::Command));
            self.kept.push(Value { print, is_command, is_prose });
        }
        if is_short && Cues::of_name(leaf.argument).has(Cue::Caption) {
            self.has_message |= is_prose;
            return;
        }
        let command = if is_short { without_comment(text) } else { text };
        self.uncaptioned = self.uncaptioned.wrapping_add(mix(leaf.path, hash(command)));
        self.add_meaning(leaf.argument, head(command, WORD_BYTES), lines);
    }

    /// Returns how many lines there are.
    fn add_lines(&mut self, path: u64, text: &str, seen: &mut Seen) -> usize {
        let (parts, middle) = readable(text);
        let (mut shape, mut count) = (middle.unwrap_or(0), 0);
        for text in parts.into_iter().flat_map(lines) {
            let line = Line::of(text);
            let (new, new_shape) = (seen.insert(line.exact), seen.insert(!line.shape));
            shape = mix(shape, line.shape);
            self.new_lines += usize::from(new_shape);
            self.has_changed |= new;
            if count == 0 {
                self.renumbered |= line.numbered_name && new && !new_shape;
                self.numbers.extend(line.numbers().iter().take(KEPT - self.numbers.len()));
            } else if self.body.len() < KEPT && text.trim_ascii().len() >= 8 {
                self.body.push(line.exact);
            }
            count += 1;
        }
        self.lines += count;
        self.shape = self.shape.wrapping_add(mix(path, shape));
        count
    }

    /// Notes whether an argument pauses, names an action, or says something.
    fn add_meaning(&mut self, argument: &str, text: &str, lines: usize) {
        if lines == 1 && (text.starts_with(|c: char| c.is_ascii_digit()) || text.contains('(')) {
            let seconds = time_allowed(argument, text).unwrap_or_default();
            let time =
                if self.name.has(Cue::Waits) { &mut self.pause } else { &mut self.allowance };
            *time = time.max(seconds);
        }
        self.has_message |= text.split(['"', '\'']).any(is_sentence);
        if !text.contains([' ', '(']) || is_sentence(text) {
            return;
        }
        self.pause += pause_in(text);
        if self.program == 0 {
            self.program = words(text).next().map_or(0, hash);
        }
        if text.contains('(') {
            let quoted = text
                .split(['"', '\''])
                .skip(1)
                .step_by(2)
                .chain(words(text).filter(|it| it.starts_with(|c: char| c.is_ascii_digit())));
            self.literals = quoted.fold(self.literals, |literals, it| mix(literals, hash(it)));
        }
        if lines == 1 {
            let end = text.match_indices(' ').nth(COMMAND_WORDS - 1).map_or(text.len(), |it| it.0);
            self.verbs.add(Cues::of(&text[..end]));
        }
    }
}

fn last_word_if_a_file(text: &str) -> Option<&str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"./\\_-:".contains(&byte);
    let word = text.rsplit(' ').next()?;
    (word.bytes().all(is_plain) && word.contains(['.', '/'])).then_some(word)
}

fn is_prose(text: &str) -> bool {
    let is_plain = |c: char| !c.is_ascii_punctuation() || matches!(c, '.' | ',' | '\'' | '!');
    text.contains(' ') && !text.starts_with(char::is_lowercase) && text.chars().all(is_plain)
}

/// Commands open in lower case, and queries in capitals.
fn is_sentence(text: &str) -> bool {
    let mut letters = text.chars();
    match (letters.next(), letters.next()) {
        (Some(first), Some(second)) if first.is_uppercase() => {
            !second.is_uppercase() && text.split(' ').nth(2).is_some() && !text.contains(" -")
        }
        (Some(first), _) => {
            first.is_alphabetic() && !first.is_lowercase() && letters.nth(6).is_some()
        }
        (None, _) => false,
    }
}

/// A command without its trailing comment. A `#` in quotes, in a sentence or before a number is
/// content.
fn without_comment(line: &str) -> &str {
    let is_comment = |&(code, comment): &(&str, &str)| {
        code.starts_with(|c: char| c.is_ascii_lowercase() || c == '.' || c == '/')
            && comment.starts_with(char::is_alphabetic)
            && ['"', '\''].iter().all(|&quote| code.matches(quote).count() % 2 == 0)
    };
    line.rsplit_once(" # ").filter(is_comment).map_or(line, |(code, _)| code.trim_ascii_end())
}
