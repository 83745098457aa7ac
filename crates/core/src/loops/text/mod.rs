//! Reading raw text: its lines, words, noise and cue words. Nothing here knows about runs.

use std::hash::Hasher;

mod duration;
mod excerpt;
mod lanes;
mod lexicon;
mod line;
mod words;

pub(super) use duration::{pause_in, time_allowed, time_taken};
pub use excerpt::excerpt;
pub(super) use lanes::{any_of, between, first_byte};
pub(crate) use lexicon::Cues;
pub(crate) use line::{Line, lines};
pub(crate) use words::words;

/// The first `bytes` of `text` at most, cut between characters.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The words of `text`, with one space between them and no control character.
pub(crate) fn on_one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

/// The start, middle and end of `text`, where the start and the end have `bytes` each at most.
pub(crate) fn ends(text: &str, bytes: usize) -> [&str; 3] {
    if text.len() <= 2 * bytes {
        return [text, "", ""];
    }
    let start = head(text, bytes).len();
    let end = text.ceil_char_boundary(text.len() - bytes);
    [&text[..start], &text[start..end], &text[end..]]
}

#[inline]
pub(crate) fn hash(bytes: impl AsRef<[u8]>) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes.as_ref())
}

/// Folds `value` into `state`. The order of the values matters.
pub(crate) fn mix(state: u64, value: u64) -> u64 {
    let product = (state.rotate_left(23) ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ (product >> 32)
}

/// For tables whose keys are hashes already, and only need spreading over 64 bits.
#[derive(Default)]
pub(super) struct IdentityHasher(u64);

impl Hasher for IdentityHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = hash(bytes);
    }

    fn write_u32(&mut self, key: u32) {
        self.0 = u64::from(key) << 32 | u64::from(key);
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
