//! How far a key reaches, and which differences do not count in it.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::json::{Arguments, Json};

/// Among which runs an operation happens once: `run` (the default), `store`, or the name of a label.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String", into = "String")]
#[schemars(inline, with = "String")]
#[non_exhaustive]
pub enum Scope {
    /// Each run has its own keys.
    #[default]
    Run,
    /// All runs share them.
    Store,
    /// Runs that have one value for this label share them.
    Label(String),
}

impl From<&str> for Scope {
    fn from(text: &str) -> Self {
        match text.trim().to_lowercase().as_str() {
            "run" => Self::Run,
            "store" => Self::Store,
            _ => Self::Label(text.trim().to_owned()),
        }
    }
}

impl From<String> for Scope {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Scope> for String {
    fn from(scope: Scope) -> Self {
        scope.to_string()
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Run => "run",
            Self::Store => "store",
            Self::Label(name) => name,
        })
    }
}

/// A difference that does not count in the text of a key.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Normalize {
    /// Letter case, and a character's width: `O-1` is `o-1`.
    Case,
    /// White space, wherever it is: `DE89 3704` is `DE893704`.
    Space,
    /// All but letters and digits, except where it parts two digits: `#O-1` is `O1`, and `1-12` is
    /// not `11-2`.
    Punctuation,
}

impl Normalize {
    /// `text`, without the differences in `ignored`.
    #[doc(hidden)]
    pub fn text(ignored: &[Self], text: &str) -> String {
        let mut text = text.to_owned();
        if ignored.contains(&Self::Case) {
            text = text.nfkc().collect::<String>().to_lowercase();
        }
        if ignored.contains(&Self::Space) {
            text.retain(|c| !c.is_whitespace());
        }
        if ignored.contains(&Self::Punctuation) {
            text = without_punctuation(&text);
        }
        text
    }

    /// `arguments`, with each of those in `key` that is a text or a number normalised.
    pub(crate) fn key(
        ignored: &[Self],
        key: &[String],
        arguments: &Arguments,
    ) -> Option<Arguments> {
        let mut members: BTreeMap<String, Json> = arguments.json().parse().ok()?;
        for (name, value) in arguments.members().filter(|(name, _)| key.iter().any(|it| it == name))
        {
            if let Some(text) = scalar_text(value) {
                members.insert(name.to_owned(), Self::text(ignored, &text).as_str().into());
            }
        }
        Arguments::of(&members).ok()
    }
}

fn without_punctuation(text: &str) -> String {
    let is_kept =
        |c: char| c.is_alphanumeric() || unicode_normalization::char::is_combining_mark(c);
    let mut joined = String::new();
    for part in text.split(|c| !is_kept(c)).filter(|part| !part.is_empty()) {
        if joined.ends_with(char::is_numeric) && part.starts_with(char::is_numeric) {
            joined.push('-');
        }
        joined.push_str(part);
    }
    joined
}

/// The text of a canonical string, or the plain digits of a canonical number.
pub(crate) fn scalar_text(canonical: &str) -> Option<String> {
    if canonical.starts_with('"') {
        return serde_json::from_str(canonical).ok();
    }
    canonical.parse::<super::Amount>().ok().map(String::from)
}
