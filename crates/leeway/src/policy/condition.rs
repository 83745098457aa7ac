//! A condition on a call's arguments, such as `amount > 500`.
//!
//! It fails closed: an argument that is missing, or cannot be compared, meets the condition.

use std::cmp::Ordering;

use leeway_core::json::{Arguments, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::Error;

const FORMS: &str = "`when` takes a condition such as `amount > 500`, `env == 'prod'` or \
    `path matches '/etc/*'`";

const OPERATORS: [(&str, Operator); 7] = [
    (">=", Operator::Order(Ordering::is_ge)),
    ("<=", Operator::Order(Ordering::is_le)),
    ("==", Operator::Equals(true)),
    ("!=", Operator::Equals(false)),
    (">", Operator::Order(Ordering::is_gt)),
    ("<", Operator::Order(Ordering::is_lt)),
    ("matches", Operator::Matches),
];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub(super) struct Condition {
    /// An argument's name, with dots to reach inside it.
    pub(super) path: String,
    operator: Operator,
    operand: Json,
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Order(fn(Ordering) -> bool),
    Equals(bool),
    Matches,
}

impl Condition {
    /// `meant` are the same arguments as the tool takes them, such as a decimal as a number.
    pub(super) fn holds(&self, spelled: &Arguments, meant: &Arguments) -> bool {
        let test = |arguments: &Arguments| {
            let json = arguments.json().clone();
            self.test(&self.path.split('.').try_fold(json, |it, name| it.member(name))?)
        };
        spelled.is_ambiguous()
            || match (test(spelled), self.operator) {
                // A bound is in the caller's unit, which a converter may change.
                (Some(holds), Operator::Order(_)) => holds,
                (Some(holds), _) => holds || test(meant) == Some(true),
                (None, _) => test(meant).unwrap_or(true),
            }
    }

    fn test(&self, value: &Json) -> Option<bool> {
        match self.operator {
            Operator::Order(accepts) => value.compare(&self.operand).map(accepts),
            Operator::Equals(wanted) => {
                let numbers = || value.compare(&self.operand).map(Ordering::is_eq);
                let is_equal = numbers().or_else(|| self.equals::<String>(value));
                is_equal.or_else(|| self.equals::<bool>(value)).map(|is_equal| is_equal == wanted)
            }
            Operator::Matches => {
                let pattern = WildMatch::new_case_insensitive(&self.operand.as_prose());
                let text = value.parse::<String>().ok()?;
                Some(pattern.matches(&text) || as_paths(&text).iter().any(|it| pattern.matches(it)))
            }
        }
    }

    fn equals<T: PartialEq + serde::de::DeserializeOwned>(&self, value: &Json) -> Option<bool> {
        Some(value.parse::<T>().ok()? == self.operand.parse::<T>().ok()?)
    }
}

/// `text` as a path with no `.`, `..` or doubled slash. One that climbs out of the working folder
/// may reach the root, so it is also given from there.
fn as_paths(text: &str) -> Vec<String> {
    let mut parts = Vec::new();
    let mut climbs_out = false;
    for part in text.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match part {
            ".." => climbs_out |= parts.pop().is_none(),
            part => parts.push(part),
        }
    }
    let path = parts.join("/");
    let from_root = format!("/{path}");
    match (text.starts_with('/'), climbs_out) {
        (true, _) => vec![from_root],
        (false, true) => vec![from_root, path],
        (false, false) => vec![path],
    }
}

impl TryFrom<String> for Condition {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let text = text.trim();
        let end =
            text.find(|c: char| c.is_whitespace() || "<>=!".contains(c)).unwrap_or(text.len());
        let (path, rest) = text.split_at(end);
        let parsed = OPERATORS.into_iter().find_map(|(sign, operator)| {
            let operand = rest.trim_start().strip_prefix(sign)?.trim();
            let quoted = operand.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
            let quoted = quoted.filter(|inside| !inside.contains('\''));
            let operand = quoted.map(Json::from).or_else(|| Json::from_text(operand).ok())?;
            let is_number = operand.compare(&operand).is_some();
            let is_text = operand.text().starts_with('"');
            let fits = match operator {
                Operator::Order(_) => is_number,
                Operator::Equals(_) => is_number || is_text || operand.parse::<bool>().is_ok(),
                Operator::Matches => is_text,
            };
            (fits && !path.is_empty()).then(|| Self { path: path.to_owned(), operator, operand })
        });
        // The text is not quoted, since it may compare an argument with a secret.
        parsed.ok_or_else(|| Error::Invalid(FORMS.into()))
    }
}
