//! The values that placeholders stand for. They are only ever in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::placeholder::{self, PlaceholderKey, is_placeholder, quoted, unquoted};
use crate::json::{Json, scalars, spliced};

/// How much of a text is searched for values that are not known.
const GUESSED_BYTES: usize = 64 << 10;
/// The most words that such a value may have.
const GUESSED_WORDS: usize = 10;

/// Values, by their placeholders.
#[derive(Clone, Default)]
pub struct Values(BTreeMap<String, Json>);

impl Values {
    /// Each placeholder, with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Json)> {
        self.0.iter()
    }

    /// Adds the value of each placeholder in `text` that it lacks, if `look_up` has that.
    pub fn complete(&mut self, text: &str, mut look_up: impl FnMut(&str) -> Option<Json>) {
        for placeholder in placeholder::all_in(text) {
            if !self.0.contains_key(placeholder) {
                self.0.extend(look_up(placeholder).map(|value| (placeholder.to_owned(), value)));
            }
        }
    }

    /// Adds all of `more`.
    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// Whether each placeholder in `before` is in `after` too.
    pub fn stay_hidden(before: &str, after: &str) -> bool {
        let hidden: BTreeSet<_> = placeholder::all_in(after).collect();
        placeholder::all_in(before).all(|it| hidden.contains(it))
    }

    /// `json`, with each placeholder's value in its place. Nothing if one is not known.
    pub fn reveal(&self, json: &Json) -> Option<Json> {
        let json = json.text();
        let mut changes = Vec::new();
        for place in scalars(json).filter(|it| placeholder::has_placeholder(&json[it.clone()])) {
            let text = unquoted(&json[place.clone()]);
            let new = if is_placeholder(&text) {
                self.0.get(&text)?.text().to_owned()
            } else {
                let revealed = |place: Range<usize>| {
                    Some((place.clone(), self.0.get(&text[place])?.as_prose().into_owned()))
                };
                let parts: Option<Vec<_>> = placeholder::places(&text).map(revealed).collect();
                quoted(&spliced(&text, parts?)?)
            };
            changes.push((place, new));
        }
        Json::from_text(spliced(json, changes).as_deref().unwrap_or(json)).ok()
    }

    /// Keeps the value `json`, and gives the JSON that takes its place. Nothing if it stays: a null
    /// shows nothing, and tells a key that is missing from one that is there.
    pub(super) fn hide(&mut self, key: &PlaceholderKey, json: &str) -> Option<String> {
        if json == "null" || is_placeholder(json.trim_matches('"')) {
            return None;
        }
        let placeholder = key.of_json(json);
        let new = quoted(&placeholder);
        if let Ok(value) = Json::from_text(json) {
            self.0.entry(placeholder).or_insert(value);
        }
        Some(new)
    }

    /// Keeps the string `text`, and gives its placeholder.
    pub(super) fn hide_text(&mut self, key: &PlaceholderKey, text: &str) -> String {
        let placeholder = key.of_text(text);
        self.0.entry(placeholder.clone()).or_insert_with(|| text.into());
        placeholder
    }

    /// Looks in `text` for the values that it lacks of the placeholders in `masked`, by trying each
    /// few words in a row. That is all that can be done in a process that never had the call.
    pub fn guess(&mut self, key: &PlaceholderKey, masked: &str, text: &str) {
        let lacked: BTreeSet<_> =
            placeholder::all_in(masked).filter(|it| !self.0.contains_key(*it)).collect();
        if lacked.is_empty() {
            return;
        }
        let text = &text[..text.floor_char_boundary(GUESSED_BYTES)];
        let words = super::personal::runs(text, char::is_alphanumeric);
        for (at, first) in words.iter().enumerate() {
            let mut joined = String::new();
            for last in words[at..].iter().take(GUESSED_WORDS) {
                joined.push_str(&text[last.clone()]);
                let written = &text[first.start..last.end];
                let number =
                    written.starts_with(|c: char| c.is_ascii_digit()).then(|| written.into());
                for json in [Some(quoted(written)), Some(quoted(&joined)), number].iter().flatten()
                {
                    if lacked.contains(key.of_json(json).as_str()) {
                        self.hide(key, json);
                    }
                }
            }
        }
    }

    /// Each string and number in the values.
    pub(super) fn texts(&self) -> impl Iterator<Item = String> {
        self.0.values().flat_map(|value| {
            let json = value.text();
            let leaves = scalars(json).filter(|place| !is_a_name(json, place));
            leaves.map(|place| unquoted(&json[place]))
        })
    }
}

/// Whether the scalar at `place` names a member.
pub(super) fn is_a_name(json: &str, place: &Range<usize>) -> bool {
    json[place.end..].trim_start().starts_with(':')
}
