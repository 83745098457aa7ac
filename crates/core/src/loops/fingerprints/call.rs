//! The fingerprint of a tool call.

use super::arguments::{self, Leaf};
use super::purpose::{Purpose, is_command, is_prose, without_comment};
use super::writing::Writing;
use super::{Seen, WordSet};
use crate::cues::Cue;
use crate::loops::text::{Cues, Line, hash, head, mix, words};
use crate::loops::tuning::SAME_SPOT;

/// How much of each value is read word by word.
const WORD_BYTES: usize = 400;
/// How many of a call's values are kept, to compare them one by one.
const KEPT: usize = 8;
/// How many of a call's values, and how many of its lines, are read. The rest are only hashed.
const READ: usize = 2_048;

#[derive(Clone, Debug, Default)]
pub struct CallFingerprint {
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
    pub purpose: Purpose,
    pub writing: Writing,
    pub(super) words: WordSet,
    word_count: usize,
    kept: Vec<KeptValue>,
    /// How many values it has.
    count: usize,
}

#[derive(Clone, Copy, Debug)]
struct KeptValue {
    fingerprint: u64,
    is_command: bool,
    is_prose: bool,
}

impl CallFingerprint {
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
        let shared = self.words.shared(&other.words);
        let fewest = self.words.count().min(other.words.count());
        let adds_words = self.word_count != other.word_count && fewest > 1 && shared == fewest;
        let changes_program = self.purpose.program != other.purpose.program
            && self.has_command()
            && other.has_command()
            && shared > 0;
        let renames = self.purpose.literals != 0
            && self.purpose.literals == other.purpose.literals
            && self.files == other.files;
        self.tool == other.tool && (adds_words || changes_program || renames)
    }

    pub fn has_command(&self) -> bool {
        self.kept.iter().any(|value| value.is_command)
    }

    /// Whether two calls differ only in a few plain words that stand beside a command of their own.
    pub fn differs_in_prose(&self, other: &Self) -> bool {
        let is_shared =
            |value: &&KeptValue| other.kept.iter().any(|it| it.fingerprint == value.fingerprint);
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
        let mut pairs = self.writing.numbers.iter().zip(&other.writing.numbers);
        self.shape == other.shape
            && self.exact != other.exact
            && self.writing.numbers.len() > 1
            && pairs.all(|(a, b)| (a - b).abs() <= SAME_SPOT)
    }

    /// For each of its numbers, one bit if it is above the other call's, and the next if below.
    pub fn directions_from(&self, other: &Self) -> u32 {
        let pairs = self.writing.numbers.iter().zip(&other.writing.numbers);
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
        self.payload && self.writing.renumbered && self.writing.is_mostly_old()
    }

    /// Whether it writes nothing but old lines, in the very words of `earlier`.
    pub fn restates(&self, earlier: &Self) -> bool {
        self.payload && !self.writing.has_changed && self.likeness(earlier) >= 1.0
    }

    fn bare(tool: &str) -> Self {
        let id = hash(tool.trim());
        let purpose = Purpose::of_tool(head(tool, WORD_BYTES));
        Self {
            tool: id,
            exact: id,
            uncaptioned: id,
            shape: id,
            values: id,
            purpose,
            ..Self::default()
        }
    }

    /// The hashes are sums, so that the order of the keys plays no part.
    fn add(&mut self, leaf: Leaf<'_>, seen: &mut Seen) {
        let text = leaf.text.trim_ascii_end();
        let value = hash(text);
        let fingerprint = mix(leaf.path, value);
        self.count += 1;
        self.exact = self.exact.wrapping_add(fingerprint);
        self.values = self.values.wrapping_add(value);
        if self.count.max(self.writing.lines) > READ {
            self.uncaptioned = self.uncaptioned.wrapping_add(fingerprint);
            self.shape = self.shape.wrapping_add(fingerprint);
            return self.writing.add_unread();
        }
        let (lines, shape) = self.writing.add(text, seen);
        self.shape = self.shape.wrapping_add(mix(leaf.path, shape));
        self.payload |= lines >= 3;
        if let Some(file) = last_word_if_a_file(text).filter(|_| lines == 1) {
            self.files = self.files.wrapping_add(Line::of(file).shape);
        }
        let opening = head(text, WORD_BYTES);
        self.words.extend(words(opening).inspect(|_| self.word_count += 1));
        let is_short = lines == 1 && text.len() < WORD_BYTES;
        let is_prose = is_short && is_prose(text);
        if self.kept.len() < KEPT {
            self.kept.push(KeptValue {
                fingerprint,
                is_command: is_command(leaf.argument, opening),
                is_prose,
            });
        }
        if is_short && Cues::of_name(leaf.argument).has(Cue::Caption) {
            // Beside a command, it is said to nobody but the person who watches.
            self.purpose.has_message |= is_prose && !self.has_command();
            return;
        }
        let uncommented = if is_short { without_comment(text) } else { text };
        self.uncaptioned = self.uncaptioned.wrapping_add(mix(leaf.path, hash(uncommented)));
        self.purpose.add(leaf.argument, head(uncommented, WORD_BYTES), lines == 1);
    }
}

fn last_word_if_a_file(text: &str) -> Option<&str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"./\\_-:".contains(&byte);
    let word = text.rsplit(' ').next()?;
    (word.bytes().all(is_plain) && word.contains(['.', '/'])).then_some(word)
}
