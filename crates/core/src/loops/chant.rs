//! Notices a reply that repeats its own sentences, as the reply arrives.

mod unpunctuated;

use std::collections::VecDeque;

use self::unpunctuated::UnpunctuatedText;
use super::text::{any_of, between, excerpt, first_byte, hash};

/// How many sentences are remembered, which bounds the length of a chant's verse.
const REMEMBERED: usize = 160;
/// Text with no punctuation is cut into pieces of about this many bytes.
const LONGEST_SENTENCE: usize = 200;
/// A chant is an unbroken stretch of old sentences at least this long...
const CHANT_BYTES: usize = 1_000;
/// ...that ends in a sentence said this many times. A refrain or a quotation stays below it.
const CHANT_TIMES: usize = 6;

const ENDS: [char; 9] = ['\n', '.', '!', '?', '。', '！', '？', '।', '؟'];

/// Watches one reply, in constant memory. Tables, lists and code are not chanting.
///
/// The verdict does not depend on how the text is cut into pieces.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Chant {
    sentence: String,
    recent: VecDeque<u32>,
    repeated_bytes: usize,
    mid_line: bool,
    skipping_line: bool,
    in_fence: bool,
    /// Follows a sentence that is too long to end. Its pieces need not line up with a verse.
    unpunctuated: Option<UnpunctuatedText>,
    why: Option<String>,
}

impl Chant {
    /// What the model is told after a reply that chanted.
    pub const ADVICE: &str = "Your last reply repeated the same sentences over and over. \
        Stop deliberating: choose one next action and take it, or give your answer.";

    /// The evidence, if a whole reply chants.
    pub(super) fn find(reply: &str) -> Option<String> {
        let long_enough = reply.len() > CHANT_BYTES;
        long_enough.then(|| Self::default().push(reply).map(str::to_owned)).flatten()
    }

    /// Takes the next piece of the reply. Returns the evidence once the reply chants.
    pub fn push(&mut self, mut text: &str) -> Option<&str> {
        while self.why.is_none() && !text.is_empty() {
            let (taken, complete) = sentence_end(text, self.sentence.len());
            self.sentence.push_str(&text[..taken]);
            self.why = self
                .unpunctuated
                .as_mut()
                .and_then(|unpunctuated| unpunctuated.push(&text[..taken]));
            text = &text[taken..];
            if complete && self.why.is_none() {
                self.end_sentence();
            }
        }
        self.why.as_deref()
    }

    fn end_sentence(&mut self) {
        if !self.mid_line {
            let fence = ["```", "~~~"].iter().any(|f| self.sentence.trim_start().starts_with(f));
            self.in_fence ^= fence;
            self.skipping_line = fence || self.in_fence || opens_structure(&self.sentence);
        }
        self.mid_line = !self.sentence.ends_with('\n');
        if self.skipping_line || self.sentence.ends_with(ENDS) {
            self.unpunctuated = None;
        } else {
            self.unpunctuated.get_or_insert_with(|| UnpunctuatedText::after(&self.sentence));
        }
        let sentence = self.sentence.trim();
        if self.skipping_line {
            // Prose that recurs between differing rows or snippets is a template, not a chant.
            if sentence.len() > 3 && self.count(hash(sentence)) == 1 {
                self.repeated_bytes = 0;
            }
        } else if sentence.len() > 1 {
            match self.count(hash(sentence)) {
                1 => self.repeated_bytes = 0,
                times if is_prose(self.sentence.trim()) => self.repeat(times),
                _ => {}
            }
        }
        self.sentence.clear();
    }

    /// Remembers a sentence, and returns how many times it has now been said.
    fn count(&mut self, sentence: u64) -> usize {
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
        }
        let sentence = sentence as u32;
        self.recent.push_back(sentence);
        let (older, newer) = self.recent.as_slices();
        let count = |said: &[u32]| said.iter().map(|&s| u32::from(s == sentence)).sum::<u32>();
        (count(older) + count(newer)) as usize
    }

    fn repeat(&mut self, times: usize) {
        self.repeated_bytes += self.sentence.len();
        if self.repeated_bytes >= CHANT_BYTES && times >= CHANT_TIMES {
            self.why = Some(evidence(&self.sentence, times));
        }
    }
}

fn evidence(verse: &str, times: usize) -> String {
    format!("One reply said “{}” {times} times, with nothing new.", excerpt(verse))
}

/// How much of `text` belongs to a sentence that has `held` bytes so far, and whether that ends it.
fn sentence_end(text: &str, held: usize) -> (usize, bool) {
    // Nothing needs decoding before the first mark, the first byte past ASCII, or the limit.
    let short = &text.as_bytes()[..LONGEST_SENTENCE.saturating_sub(held + 1).min(text.len())];
    let may_end = |lanes| between(lanes, 0x80, 0xFF) | any_of(lanes, b"\n.!?");
    let plain = first_byte(short, may_end).unwrap_or(short.len());
    for (at, c) in text[plain..].char_indices() {
        let end = plain + at + c.len_utf8();
        let too_long = held + end >= LONGEST_SENTENCE * if c == ' ' { 1 } else { 2 };
        if too_long || ENDS.contains(&c) {
            return (end, true);
        }
    }
    (text.len(), false)
}

/// Whether a line that opens this way is a table row, a list item, data or indented code.
fn opens_structure(opening: &str) -> bool {
    let trimmed = opening.trim_start();
    let after_number = trimmed.trim_start_matches(|c: char| c.is_ascii_digit());
    opening.starts_with("  ")
        || opening.starts_with('\t')
        || trimmed.starts_with(['|', '{', '[', '<', '•'])
        || ["- ", "* ", "+ "].iter().any(|bullet| trimmed.starts_with(bullet))
        || (after_number.len() < trimmed.len() && after_number.starts_with(['.', ')', ',']))
}

fn is_prose(sentence: &str) -> bool {
    let letters = sentence.bytes().filter(|b| b.is_ascii_alphabetic() || !b.is_ascii()).count();
    let marks = sentence.bytes().filter(|b| b"|\t=;{}".contains(b)).count();
    marks == 0 && 2 * letters >= sentence.len() && sentence.chars().any(char::is_alphabetic)
}
