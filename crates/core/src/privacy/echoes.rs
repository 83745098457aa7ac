//! Finding redacted values where something repeats them.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::placeholder::{self, PlaceholderKey, quoted, unquoted};
use super::values::{Values, is_a_name};
use crate::json::{Json, scalars, spliced};

/// With this many letters and digits, a value is not met by chance. It is then found anywhere, in
/// any letter case and with any spaces or punctuation. A shorter one is found only as a whole word.
const DISTINCT: usize = 6;

/// How many times over JSON may have been put into a string.
const MAX_NESTING: usize = 4;

/// How short a value may be, and still be looked for.
#[derive(Clone, Copy)]
pub(super) enum Shortest {
    /// For an error or a remark, on which nothing rests.
    Any = 1,
    /// For a result, whose counts and flags a replay must keep.
    Code = 3,
    /// For arguments, which a person may have to judge.
    Distinct = DISTINCT as isize,
}

/// Hides the echoes of some values.
pub(super) struct Echoes<'a> {
    key: &'a PlaceholderKey,
    exact: AhoCorasick,
    skeletons: AhoCorasick,
}

impl<'a> Echoes<'a> {
    pub(super) fn of(key: &'a PlaceholderKey, values: &Values, shortest: Shortest) -> Self {
        let is_long_enough = |text: &String| text.trim().chars().count() >= shortest as usize;
        let texts: Vec<_> = values.texts().filter(is_long_enough).collect();
        let skeletons = texts.iter().map(|text| Skeleton::of(text).text);
        let skeletons = skeletons.filter(|it| it.chars().count() >= DISTINCT).collect();
        Self { key, exact: searcher(texts), skeletons: searcher(skeletons) }
    }

    /// `text` with placeholders, whose values are added to `hidden`. Nothing if it has no echo.
    pub(super) fn hide_in_text(&self, text: &str, hidden: &mut Values) -> Option<String> {
        let hide = |place: Range<usize>| (place.clone(), hidden.hide_text(self.key, &text[place]));
        spliced(text, self.find(text).into_iter().map(hide))
    }

    /// The same for JSON. A number that has an echo becomes a string.
    pub(super) fn hide_in_json(&self, json: &str, hidden: &mut Values) -> Option<String> {
        self.hide_in_nested(json, hidden, 0)
    }

    /// The same for a result, whose strings may hold JSON that must still be JSON afterwards.
    pub(super) fn hide_in_result(&self, json: &str, hidden: &mut Values) -> Option<String> {
        self.hide_in_nested(json, hidden, MAX_NESTING)
    }

    fn hide_in_nested(&self, json: &str, hidden: &mut Values, nesting: usize) -> Option<String> {
        let changes = scalars(json).filter_map(|place| {
            let scalar = &json[place.clone()];
            let text = unquoted(scalar);
            let new = if !scalar.starts_with('"') {
                let is_an_echo = !self.find(&text).is_empty();
                is_an_echo.then(|| hidden.hide(self.key, scalar)).flatten()?
            } else if is_a_name(json, &place) && text.chars().count() < DISTINCT {
                return None;
            } else if nesting > 0 && holds_json(&text) {
                quoted(&self.hide_in_nested(&text, hidden, nesting - 1)?)
            } else {
                quoted(&self.hide_in_text(&text, hidden)?)
            };
            Some((place, new))
        });
        spliced(json, changes)
    }

    /// Where the echoes in `text` lie, in order, apart from each other and from any placeholder.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut echoes = Vec::<Range<usize>>::new();
        let mut start = 0;
        for placeholder in placeholder::places(text).chain(std::iter::once(text.len()..text.len()))
        {
            let mut found = self.find_between_placeholders(&text[start..placeholder.start]);
            found.sort_by_key(|place| place.start);
            for place in found.into_iter().map(|it| start + it.start..start + it.end) {
                match echoes.last_mut() {
                    Some(last) if place.start < last.end => last.end = last.end.max(place.end),
                    _ => echoes.push(place),
                }
            }
            start = placeholder.end;
        }
        echoes
    }

    fn find_between_placeholders(&self, text: &str) -> Vec<Range<usize>> {
        let is_an_echo = |place: &Range<usize>| {
            let goes_on = |c: char| c.is_ascii_alphanumeric();
            text[place.clone()].chars().nth(DISTINCT - 1).is_some()
                || !(text[..place.start].ends_with(goes_on)
                    || text[place.end..].starts_with(goes_on))
        };
        let mut found: Vec<_> =
            self.exact.find_iter(text).map(|it| it.range()).filter(is_an_echo).collect();
        if self.skeletons.patterns_len() > 0 {
            let Skeleton { text: skeleton, sources } = Skeleton::of(text);
            found.extend(self.skeletons.find_iter(&skeleton).map(|it| {
                let last = sources[it.end() - 1] as usize;
                sources[it.start()] as usize..text.ceil_char_boundary(last + 1)
            }));
        }
        found
    }
}

/// A text's letters and digits, in lower case.
struct Skeleton {
    text: String,
    /// For each byte, where its character begins in the text.
    sources: Vec<u32>,
}

impl Skeleton {
    fn of(text: &str) -> Self {
        let mut skeleton = Self { text: String::new(), sources: Vec::new() };
        for (at, letter) in text.char_indices().filter(|(_, it)| it.is_alphanumeric()) {
            skeleton.text.extend(letter.to_lowercase());
            skeleton.sources.resize(skeleton.text.len(), at as u32);
        }
        skeleton
    }
}

/// Whether `text` is a JSON object or array, as the text of an MCP server's result often is.
pub(super) fn holds_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[']) && Json::from_text(text).is_ok()
}

fn searcher(patterns: Vec<String>) -> AhoCorasick {
    let mut builder = AhoCorasick::builder();
    // It is used once, so this kind is the one that is quickest to build.
    builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).prefilter(false);
    let built = builder.match_kind(MatchKind::LeftmostLongest).build(patterns);
    built.expect("values take far fewer bytes than the states that it can count")
}
