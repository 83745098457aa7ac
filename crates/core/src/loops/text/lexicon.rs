//! Finds [cues](crate::cues) in a text.

use std::collections::HashMap;
use std::hash::BuildHasherDefault;

use once_cell::race::OnceBox;

use super::{IdentityHasher, mix, words};
use crate::cues::{Cue, FAULT_ENDINGS, WORDS};

/// No cue word is longer.
const LONGEST_WORD: usize = 16;
/// Marks a word that opens a phrase, beside the bits of the cues.
const OPENS_PHRASE: u64 = 1 << 63;

/// The cues of each word and phrase, by its hash.
type Lexicon = HashMap<u64, u64, BuildHasherDefault<IdentityHasher>>;

fn lexicon() -> &'static Lexicon {
    static LEXICON: OnceBox<Lexicon> = OnceBox::new();
    LEXICON.get_or_init(|| {
        let mut lexicon = HashMap::<_, _, _>::default();
        for &(cue, phrases) in WORDS {
            for phrase in phrases {
                let key = |word: &str| key_of(lower_end(word.as_bytes()));
                let key = match phrase.split_once(' ') {
                    None => key(phrase),
                    Some((first, second)) => {
                        *lexicon.entry(key(first)).or_default() |= OPENS_PHRASE;
                        mix(key(first), key(second))
                    }
                };
                *lexicon.entry(key).or_default() |= bit(cue);
            }
        }
        Box::new(lexicon)
    })
}

/// The cues in a short text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cues {
    found: u64,
    /// Whether a process's exit code is 0, if the text gives one.
    pub exited_cleanly: Option<bool>,
    /// How many words it has.
    pub words: usize,
}

/// A word, with its own cues and those of the phrase that it ends.
#[derive(Clone, Copy, Default)]
struct Word {
    key: u64,
    cues: u64,
    is_number: bool,
}

impl Cues {
    pub fn of(text: &str) -> Self {
        Self::among(words(text))
    }

    /// The cues in a name, which may be written as `sendMail` too.
    pub fn of_name(name: &str) -> Self {
        Self::among(words(name).flat_map(|word| {
            let humps = word
                .as_bytes()
                .chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()));
            humps.filter_map(|hump| str::from_utf8(hump).ok())
        }))
    }

    /// The cues of the word or phrase that a text ends in.
    pub fn of_last(before: &[u8], last: &[u8]) -> Self {
        let word = Word::of(last, Word::default());
        let word =
            if word.cues == 0 { Word::of(last, Word::of(before, Word::default())) } else { word };
        Self { found: word.cues, ..Self::default() }
    }

    pub fn has(&self, cue: Cue) -> bool {
        self.found & bit(cue) != 0
    }

    pub fn has_any(&self, cues: &[Cue]) -> bool {
        cues.iter().any(|&cue| self.has(cue))
    }

    /// Adds the cues of another text.
    pub fn add(&mut self, other: Self) {
        self.found |= other.found;
        self.exited_cleanly = other.exited_cleanly.or(self.exited_cleanly);
        self.words += other.words;
    }

    fn among<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let mut cues = Self::default();
        let mut before = Word::default();
        let mut word = Word::default();
        for text in words {
            let after = Word::of(text.as_bytes(), word);
            cues.read(before, word, after);
            cues.words += 1;
            before = word;
            word = after;
        }
        cues.read(before, word, Word::default());
        cues
    }

    #[inline]
    fn read(&mut self, before: Word, word: Word, after: Word) {
        let mut cues = word.cues;
        if cues == 0 {
            return;
        }
        if word.has(Cue::Exit) && after.is_number {
            self.exited_cleanly = Some(after.has(Cue::Zero));
        }
        if word.has(Cue::Fault) {
            // "0 errors" and `"error": null` deny their word, and "2 failed, 0 passed" does not.
            let is_nil = after.has(Cue::Zero) && !after.has(Cue::Negation) && !before.is_number;
            let is_denied = before.has(Cue::Zero) || is_nil;
            cues |= bit(if is_denied { Cue::Success } else { Cue::Failure });
        }
        if after.has(Cue::Zero) && !after.has(Cue::Negation) {
            cues &= !bit(Cue::Timeout);
        }
        if before.has(Cue::Negation) {
            cues &= !(bit(Cue::Success) | bit(Cue::Passed) | bit(Cue::Receipt));
        }
        self.found |= cues;
    }
}

impl Word {
    #[inline]
    fn of(text: &[u8], before: Self) -> Self {
        let lower = lower_end(text);
        let key = key_of(lower);
        let lexicon = lexicon();
        let look_up = |key| lexicon.get(&key).copied().unwrap_or_default();
        let mut cues = look_up(key);
        if before.cues & OPENS_PHRASE != 0 {
            cues |= look_up(mix(before.key, key));
        }
        if FAULT_ENDINGS.iter().any(|ending| ends_in(lower, ending)) {
            cues |= bit(Cue::Fault);
        }
        Self { key, cues, is_number: text.first().is_some_and(u8::is_ascii_digit) }
    }

    fn has(self, cue: Cue) -> bool {
        self.cues & bit(cue) != 0
    }
}

/// The end of a word in lower case, as one number. The end is what tells an error's name.
#[inline]
fn lower_end(word: &[u8]) -> u128 {
    let end = &word[word.len().saturating_sub(LONGEST_WORD)..];
    // Digits have this bit already, and no other sign is in a word.
    end.iter().fold(0, |packed, &byte| packed << 8 | u128::from(byte | 0x20))
}

#[inline]
fn ends_in(word: u128, ending: &str) -> bool {
    word & ((1 << (8 * ending.len())) - 1) == lower_end(ending.as_bytes())
}

fn key_of(word: u128) -> u64 {
    mix(mix(0, (word >> 64) as u64), word as u64)
}

const fn bit(cue: Cue) -> u64 {
    1 << cue as u64
}

#[cfg(test)]
mod tests {
    use super::{Cue, Cues, LONGEST_WORD, WORDS};

    #[test]
    fn every_listed_phrase_is_found_in_any_case() {
        for &(cue, phrases) in WORDS {
            for phrase in phrases {
                assert!(phrase.split(' ').all(|word| word.len() <= LONGEST_WORD), "{phrase}");
                assert!(Cues::of(&format!("So: {}!", phrase.to_uppercase())).has(cue), "{phrase}");
            }
        }
    }

    #[test]
    fn a_denied_failure_is_not_one() {
        let failed = |text| {
            let cues = Cues::of(text);
            cues.has(Cue::Failure) || cues.exited_cleanly == Some(false)
        };
        for text in ["Found 0 errors.", r#"{"error": null}"#, "8 passed; 0 failed", "exit code 0"] {
            assert!(!failed(text), "{text}");
        }
        for text in ["KeyError: 'a'", "2 failed, 0 passed", "Error: no route", "exit status 2"] {
            assert!(failed(text), "{text}");
        }
    }
}
