//! Words as the published rules read them: ASCII only, less one suffix.

use std::collections::BTreeSet;

/// Longest first, since the longest that fits is the one that goes.
const SUFFIXES: [&str; 10] = ["ings", "edly", "tion", "ment", "ing", "ers", "ed", "er", "es", "s"];
const LONGEST_UNSTEMMED: usize = 4;
pub(super) const STOP_WORDS: [&str; 30] = [
    "a", "an", "and", "as", "at", "be", "by", "for", "from", "i", "in", "into", "is", "it", "my",
    "of", "on", "or", "our", "out", "so", "that", "the", "then", "this", "to", "up", "we", "with",
    "your",
];

pub(super) fn terms(text: &str) -> BTreeSet<String> {
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '\'');
    words.filter(|word| !word.is_empty() && !STOP_WORDS.contains(word)).map(stem).collect()
}

fn stem(word: &str) -> String {
    let stem = SUFFIXES.iter().find_map(|suffix| word.strip_suffix(suffix));
    stem.filter(|_| word.len() > LONGEST_UNSTEMMED).unwrap_or(word).into()
}
