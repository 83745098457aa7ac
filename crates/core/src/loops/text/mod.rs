//! Reading raw text: its lines, words, noise and cue words. Nothing here knows about runs.

mod cues;
mod excerpt;
mod lanes;
mod line;
mod words;

pub(super) use cues::Cues;
pub use excerpt::excerpt;
pub(super) use lanes::{any_of, between, first_byte};
pub(super) use line::{Line, lines};
pub(super) use words::words;

/// The first `bytes` of `text` at most, cut between characters.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The start, middle and end of `text`, where the start and the end have `bytes` each at most.
pub(super) fn ends(text: &str, bytes: usize) -> [&str; 3] {
    if text.len() <= 2 * bytes {
        return [text, "", ""];
    }
    let (start, end) = (head(text, bytes).len(), text.ceil_char_boundary(text.len() - bytes));
    [&text[..start], &text[start..end], &text[end..]]
}

#[inline]
pub(super) fn hash(bytes: impl AsRef<[u8]>) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes.as_ref())
}

/// Folds `value` into `state`. The order of the values matters.
pub(super) fn mix(state: u64, value: u64) -> u64 {
    let product = (state.rotate_left(23) ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ (product >> 32)
}
