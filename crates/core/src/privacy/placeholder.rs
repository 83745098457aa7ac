//! What stands for a redacted value: `[redacted:`, half of its HMAC-SHA-256 in 32 letters, and `]`.

use std::ops::Range;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::json::canonical_form;

const OPENING: &str = "[redacted:";
const DIGEST_BYTES: usize = 16;
/// Loop checks take hex digits for an id, and so for noise, and a new value must count as news. With
/// no vowel, no word is spelled by chance.
const LETTERS: &[u8; 16] = b"bcdfghjkmnpqrstv";
const LENGTH: usize = OPENING.len() + 2 * DIGEST_BYTES + 1;

/// Makes placeholders. Without it, no guess at a value can be tested against one.
#[derive(Clone)]
pub struct PlaceholderKey(Hmac<Sha256>);

impl PlaceholderKey {
    /// The key that `secret` stands for.
    pub fn new(secret: &[u8]) -> Self {
        Self(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    /// Equal for two keys only if they give the same placeholders.
    pub fn check(&self) -> String {
        self.digest("No JSON value is this text.")
    }

    /// The placeholder of a JSON value, however that is spelled.
    pub(super) fn of_json(&self, json: &str) -> String {
        format!("{OPENING}{}]", self.digest(canonical_form(json).as_deref().unwrap_or(json)))
    }

    /// The placeholder of a string.
    pub fn of_text(&self, text: &str) -> String {
        self.of_json(&quoted(text))
    }

    fn digest(&self, text: &str) -> String {
        let digest = self.0.clone().chain_update(text).finalize().into_bytes();
        let nibbles = digest[..DIGEST_BYTES].iter().flat_map(|byte| [byte >> 4, byte & 15]);
        nibbles.map(|nibble| char::from(LETTERS[usize::from(nibble)])).collect()
    }
}

/// Where the placeholders in `text` lie. None has a character that JSON must escape.
pub(super) fn places(text: &str) -> impl Iterator<Item = Range<usize>> {
    let starts = memchr::memmem::find_iter(text.as_bytes(), OPENING);
    let places = starts.map(|start| start..start + LENGTH);
    places.filter(|place| text.get(place.clone()).is_some_and(is_placeholder))
}

/// The placeholders in `text`.
pub(crate) fn all_in(text: &str) -> impl Iterator<Item = &str> {
    places(text).map(|place| &text[place])
}

/// Whether `text` has a placeholder anywhere.
pub fn has_placeholder(text: &str) -> bool {
    places(text).next().is_some()
}

/// Whether `text` is one placeholder, and no more.
pub fn is_placeholder(text: &str) -> bool {
    let digest = text.strip_prefix(OPENING).and_then(|rest| rest.strip_suffix(']'));
    let is_a_digest = |digest: &str| digest.bytes().all(|it| LETTERS.contains(&it));
    text.len() == LENGTH && digest.is_some_and(is_a_digest)
}

/// The JSON string that holds `text`.
pub(super) fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("a string always serialises")
}

/// The text of a JSON string, or else the JSON itself.
pub(super) fn unquoted(json: &str) -> String {
    let string = json.starts_with('"').then(|| serde_json::from_str(json).ok()).flatten();
    string.unwrap_or_else(|| json.to_owned())
}
