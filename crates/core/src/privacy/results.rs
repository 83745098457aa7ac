//! How a call ended, as that is stored.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::echoes::{Echoes, Shortest, holds_json};
use super::placeholder::{PlaceholderKey, quoted, unquoted};
use super::values::Values;
use super::{EVERYTHING, Redacted};
use crate::json::{Arguments, Json, MAX_DEPTH, with_parts};
use crate::ledger::Outcome;

/// `outcome`, without what `redacted` names and without echoes of the `values` of a call that is
/// stored with these `arguments`. All that it hides is added to `values`.
pub fn mask_outcome(
    key: &PlaceholderKey,
    redacted: &Redacted,
    arguments: &Arguments,
    values: &mut Values,
    outcome: Outcome,
) -> Outcome {
    let mask = |why: &str| {
        if redacted.arguments.iter().any(|name| name == EVERYTHING) {
            return key.of_text(why);
        }
        values.guess(key, arguments.json().text(), why);
        // Where such a member's value ends cannot be told.
        let named = redacted.result.iter().filter_map(|name| value_of(why, name)).min();
        let (start, rest) = why.split_at(named.unwrap_or(why.len()));
        let rest = named.map(|_| key.of_text(rest));
        mask_text(key, values, start) + &rest.unwrap_or_default()
    };
    match outcome {
        Outcome::Done(result) => {
            Outcome::Done(mask_result(key, redacted, arguments, values, result))
        }
        failure => failure.reworded(mask),
    }
}

/// `text`, without echoes of `values`.
pub fn mask_text(key: &PlaceholderKey, values: &Values, text: &str) -> String {
    let masked = Echoes::of(key, values, Shortest::Any).hide_in_text(text, &mut Values::default());
    masked.unwrap_or_else(|| text.to_owned())
}

pub(super) fn mask_result(
    key: &PlaceholderKey,
    redacted: &Redacted,
    arguments: &Arguments,
    values: &mut Values,
    result: Json,
) -> Json {
    values.guess(key, arguments.json().text(), result.text());
    let named = if redacted.result.iter().any(|name| name == EVERYTHING) {
        values.hide(key, result.text())
    } else {
        Members { key, redacted, values }.hide("", result.text(), 0)
    };
    let text = named.as_deref().unwrap_or(result.text());
    match Echoes::of(key, values, Shortest::Code).hide_in_result(text, values).or(named) {
        Some(text) => Json::from_text(&text).expect("JSON was put in the place of JSON"),
        None => result,
    }
}

/// Hides each member whose path ends with a redacted name, since frameworks wrap a tool's result.
struct Members<'a> {
    key: &'a PlaceholderKey,
    redacted: &'a Redacted,
    values: &'a mut Values,
}

impl Members<'_> {
    /// `path` is that of `json`, with a dot before each step.
    fn hide(&mut self, path: &str, json: &str, depth: usize) -> Option<String> {
        let Redacted { arguments, result, .. } = self.redacted;
        let is_named = |name: &String| path.strip_suffix(name).is_some_and(|it| it.ends_with('.'));
        // What cannot be looked into may hold anything.
        if arguments.iter().chain(result).any(is_named) || depth > MAX_DEPTH || !is_readable(json) {
            return self.values.hide(self.key, json);
        }
        if json.starts_with('"') {
            let text = unquoted(json);
            if !holds_json(&text) {
                let may_have_one = result.iter().any(|name| value_of(&text, name).is_some());
                return may_have_one.then(|| self.values.hide(self.key, json)).flatten();
            }
            return self.hide(path, text.trim(), depth + 1).map(|it| quoted(&it));
        }
        with_parts(json, |member, part| match member {
            Some(member) => self.hide(&format!("{path}.{member}"), part, depth + 1),
            None => self.hide(path, part, depth + 1),
        })
    }
}

/// Where `text` goes on after `name:` or `name=`, which an object has that was printed or cut short.
fn value_of(text: &str, name: &str) -> Option<usize> {
    let member = name.rsplit('.').next().unwrap_or(name);
    text.match_indices(member).find_map(|(at, _)| {
        let rest = text[at + member.len()..].trim_start_matches(['"', '\'', '\\', ' ']);
        let value = rest.strip_prefix([':', '='])?;
        (!text[..at].ends_with(char::is_alphanumeric)).then_some(text.len() - value.len())
    })
}

/// False for a string, or an object with a name, that has half a surrogate pair.
fn is_readable(json: &str) -> bool {
    match json.as_bytes().first() {
        _ if !json.contains("\\u") => true,
        Some(b'"') => serde_json::from_str::<String>(json).is_ok(),
        Some(b'{') => serde_json::from_str::<BTreeMap<String, IgnoredAny>>(json).is_ok(),
        _ => true,
    }
}
