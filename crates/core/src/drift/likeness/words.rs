//! Words in any script, with no dictionary.

use std::collections::BTreeSet;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::published::STOP_WORDS;

/// Most languages inflect a word at its end, so its start serves as a stem.
const STEM_CHARS: usize = 5;

/// The same for texts that differ only in case, width or how their accents are encoded.
pub(super) fn fold(text: &str) -> String {
    text.nfkc().collect::<String>().to_lowercase().replace('’', "'")
}

/// The words of a folded text, in order. Without spaces, each letter comes alone.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    placed_words(text).map(|(_, word)| word)
}

fn placed_words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let words = text.unicode_word_indices();
    words.flat_map(|(at, word)| word.split(['_', '.']).map(move |part| (at, part)))
}

pub(super) fn terms(text: &str) -> BTreeSet<String> {
    let text = fold(text);
    let mut terms = BTreeSet::new();
    let mut letter_before: Option<(usize, &str)> = None;
    for (at, word) in placed_words(&text).filter(|(_, word)| carries_meaning(word)) {
        // One letter of a script without spaces says little, so each also counts with the next.
        let is_letter = !word.is_ascii() && word.graphemes(true).count() == 1;
        if let Some((_, before)) = letter_before.filter(|&(end, _)| is_letter && end == at) {
            terms.insert([before, word].concat());
        }
        letter_before = is_letter.then_some((at + word.len(), word));
        terms.insert(stem(word));
    }
    terms
}

pub(super) fn carries_meaning(word: &str) -> bool {
    !word.is_empty() && !STOP_WORDS.contains(&word)
}

pub(super) fn stem(word: &str) -> String {
    if word.is_ascii() {
        Stemmer::create(Algorithm::English).stem(word).into()
    } else {
        word.chars().take(STEM_CHARS).collect()
    }
}
