//! Whether two calls that differ may be one operation, for when asking about every call would
//! interrupt healthy work.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Declaration;
use crate::json::Arguments;
use crate::privacy::has_placeholder;

/// A text of more words than this is prose, which may be put in wholly other words.
const NAME_WORDS: usize = 3;

/// Whether nothing shows that the calls are about different things: no number, id or name differs.
pub(super) fn may_be_reworded(a: &Arguments, b: &Arguments, tool: &Declaration) -> bool {
    let a = leaves(a, tool);
    let b = leaves(b, tool);
    let pairs: Vec<_> = a.iter().filter_map(|(path, it)| Some((it, b.get(path)?))).collect();
    let may_be_an_id = |text: &str| is_an_id(text) || has_placeholder(text);
    let share_an_id = pairs.iter().any(|(a, b)| a == b && a.as_str().is_some_and(may_be_an_id));
    !pairs.into_iter().any(|pair| match pair {
        (Value::Number(a), Value::Number(b)) => a.as_f64() != b.as_f64(),
        // Other words for the same thing have another placeholder.
        (Value::String(a), Value::String(b)) if has_placeholder(a) || has_placeholder(b) => false,
        (Value::String(a), Value::String(b)) => name_different_things(a, b, share_an_id),
        _ => false,
    })
}

/// Beside an id that is the same, a few plain words are taken for a remark and not for a name.
fn name_different_things(a: &str, b: &str, share_an_id: bool) -> bool {
    let in_a = words(a);
    let in_b = words(b);
    if in_a.concat() == in_b.concat() {
        return false;
    }
    let is_short = in_a.len().max(in_b.len()) <= NAME_WORDS;
    let in_a = BTreeSet::from_iter(in_a);
    let in_b = BTreeSet::from_iter(in_b);
    if is_an_id(a) && is_an_id(b) {
        return !in_a.is_subset(&in_b) && !in_b.is_subset(&in_a);
    }
    is_short && !share_an_id && in_a.is_disjoint(&in_b)
}

fn is_an_id(text: &str) -> bool {
    text.is_ascii()
        && !text.contains(char::is_whitespace)
        && text.contains(|c: char| c.is_ascii_digit() || "@/".contains(c))
}

/// A script that has no spaces has a word in each character.
fn words(text: &str) -> Vec<String> {
    use unicode_segmentation::UnicodeSegmentation;
    let parts = text.split(|c: char| !c.is_alphanumeric());
    parts.flat_map(UnicodeSegmentation::unicode_words).map(str::to_lowercase).collect()
}

/// Each plain value that is not volatile, by its path.
fn leaves(arguments: &Arguments, tool: &Declaration) -> BTreeMap<String, Value> {
    let mut members: BTreeMap<String, Value> = arguments.json().parse().unwrap_or_default();
    members.retain(|name, _| !tool.volatile.contains(name));
    let mut pending = Vec::from_iter(members);
    let mut leaves = BTreeMap::new();
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Object(members) => {
                pending
                    .extend(members.into_iter().map(|(name, it)| (format!("{path}/{name}"), it)));
            }
            // A list may come in another order, so its items are not compared by their places.
            Value::Array(mut items) => {
                items.sort_by_cached_key(Value::to_string);
                pending.extend((0..).zip(items).map(|(place, it)| (format!("{path}/{place}"), it)));
            }
            leaf => drop(leaves.insert(path, leaf)),
        }
    }
    leaves
}

/// Whether `recorded`, a call to a tool that is gone, may be `call` to `tool` under its old name.
pub(super) fn may_be_renamed(recorded: &Arguments, call: &Arguments, tool: &Declaration) -> bool {
    let is_alike = || match tool.key.is_empty() {
        true => may_be_reworded(recorded, call, tool),
        false => tool.identity(recorded) == tool.identity(call),
    };
    values(recorded) == values(call) || (recorded.has_the_names_of(call) && is_alike())
}

/// Whether `recorded`, which lacks part of what is now its tool's key, has a value of `call`'s key.
pub(super) fn may_be_rekeyed(recorded: &Arguments, call: &Arguments, tool: &Declaration) -> bool {
    let mut key = call.members().filter(|(name, _)| tool.key.iter().any(|it| it == name));
    key.any(|(_, value)| values(recorded).contains(value))
}

fn values(arguments: &Arguments) -> BTreeSet<&str> {
    arguments.members().map(|(_, value)| value).filter(|&value| value != "null").collect()
}
