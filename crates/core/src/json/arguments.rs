//! A call's arguments.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::canonical::CanonicalWriter;
use super::{Json, MAX_BYTES, MAX_DEPTH, members};

/// A JSON object within [`MAX_BYTES`] and [`MAX_DEPTH`].
///
/// Two are equal when they hold the same values: key order, spacing, escapes, how an accent is
/// composed and the spelling of a number do not count. Letter case and every digit do.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Json", into = "Json")]
pub struct Arguments {
    json: Json,
    members: Arc<CanonicalMembers>,
    is_ambiguous: bool,
}

/// Each name followed by its value in canonical form, sorted by name. They share one text, since
/// there may be a million.
#[derive(PartialEq, Eq)]
struct CanonicalMembers {
    text: String,
    /// Where each name ends, and where its value does.
    ends: Vec<(usize, usize)>,
}

/// Why a value cannot be a call's arguments.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ArgumentsError {
    /// It is an array, a string or the like.
    #[error("arguments must be a JSON object")]
    NotAnObject,
    /// It is longer than [`MAX_BYTES`].
    #[error("the arguments take {0} bytes, and the limit is {MAX_BYTES}")]
    TooLarge(usize),
    /// It nests deeper than [`MAX_DEPTH`].
    #[error("the arguments nest more than {MAX_DEPTH} deep")]
    TooDeep,
    /// A number's exponent does not fit 32 bits.
    #[error("a number in the arguments has an exponent out of range")]
    Exponent,
    /// It is not JSON, or a string in it is not Unicode.
    #[error("the arguments are not valid JSON: {0}")]
    Invalid(#[from] serde_json::Error),
}

impl Arguments {
    /// Serialises `value`, which must be a struct or a map.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Result<Self, ArgumentsError> {
        Json::of(value)?.try_into()
    }

    /// Reads JSON text, as a model sends it.
    pub fn from_text(text: &str) -> Result<Self, ArgumentsError> {
        Json::from_text(text)?.try_into()
    }

    /// The arguments, exactly as they were given.
    pub fn json(&self) -> &Json {
        &self.json
    }

    /// Whether an object in them gives one name two values, of which a tool may take either.
    #[doc(hidden)]
    pub fn is_ambiguous(&self) -> bool {
        self.is_ambiguous
    }

    /// Each name with its value in canonical form, sorted by name.
    pub(crate) fn members(&self) -> impl Iterator<Item = (&str, &str)> {
        let CanonicalMembers { text, ends } = &*self.members;
        ends.iter().scan(0, move |start, &(name_end, end)| {
            Some((&text[std::mem::replace(start, end)..name_end], &text[name_end..end]))
        })
    }

    pub(crate) fn has_the_names_of(&self, other: &Self) -> bool {
        self.members().map(|it| it.0).eq(other.members().map(|it| it.0))
    }

    /// Whether `name` is there, and not null.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.members().any(|(member, value)| member == name && value != "null")
    }
}

impl TryFrom<Json> for Arguments {
    type Error = ArgumentsError;

    fn try_from(json: Json) -> Result<Self, ArgumentsError> {
        if json.text().len() > MAX_BYTES {
            return Err(ArgumentsError::TooLarge(json.text().len()));
        }
        if !json.text().starts_with('{') {
            return Err(ArgumentsError::NotAnObject);
        }
        let object = members::sorted(json.text())?;
        let mut writer = CanonicalWriter::default();
        let mut ends = Vec::new();
        for (name, value) in object.members {
            writer.text.push_str(&name);
            let name_end = writer.text.len();
            writer.write(value, 1)?;
            ends.push((name_end, writer.text.len()));
        }
        let is_ambiguous = object.is_ambiguous || writer.is_ambiguous;
        Ok(Self {
            members: CanonicalMembers { text: writer.text, ends }.into(),
            json,
            is_ambiguous,
        })
    }
}

impl From<Arguments> for Json {
    fn from(arguments: Arguments) -> Self {
        arguments.json
    }
}

impl PartialEq for Arguments {
    fn eq(&self, other: &Self) -> bool {
        self.members == other.members
    }
}

impl Eq for Arguments {}

impl fmt::Display for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.json, f)
    }
}

impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.json, f)
    }
}
