//! JSON that keeps every digit.
//!
//! A parsed value rounds large integers, and an account number that is off by one names somebody
//! else. So arguments and results travel as the text that they arrived in.

mod arguments;
mod canonical;
mod members;
mod rewriting;
mod shape;
mod typed;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use arguments::{Arguments, ArgumentsError};
pub(crate) use canonical::of as canonical_form;
pub(crate) use rewriting::{scalars, spliced, with_parts};
pub use shape::Shape;
pub(crate) use typed::{Age, respelled};

/// The most bytes that a call's arguments, or its result, may take as JSON.
pub const MAX_BYTES: usize = 16 << 20;

/// How deeply a call's arguments may nest.
pub const MAX_DEPTH: usize = 64;

/// One JSON value, as exact text. Cheap to clone; equal when the text is.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Json(Arc<RawValue>);

impl Json {
    /// Serialises `value`.
    pub fn of(value: &(impl Serialize + ?Sized)) -> serde_json::Result<Self> {
        serde_json::value::to_raw_value(value).map(|raw| Self(raw.into()))
    }

    /// Takes `text` as it is, once it is known to be JSON.
    pub fn from_text(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    /// Deserialises the value.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(self.text())
    }

    /// The value as a model reads it: a string without its quotes, and anything else as JSON.
    pub fn as_prose(&self) -> Cow<'_, str> {
        let string = self.text().starts_with('"').then(|| self.parse::<String>().ok()).flatten();
        string.map_or(Cow::Borrowed(self.text()), Cow::Owned)
    }

    /// The member called `name`, if this is an object that has one.
    pub fn member(&self, name: &str) -> Option<Self> {
        let mut found = None;
        members::each_member(self.text(), |(own, value)| {
            if own == name {
                found = Some(value);
            }
        })
        .ok()?;
        found.map(|raw| Self(raw.to_owned().into()))
    }

    /// The members as they are written, if this is an object. A name that has two values comes twice.
    #[doc(hidden)]
    pub fn members(&self) -> Option<Vec<(String, Self)>> {
        let mut all = Vec::new();
        members::each_member(self.text(), |(name, value)| {
            all.push((name.into_owned(), Self(value.to_owned().into())));
        })
        .ok()?;
        Some(all)
    }

    /// Orders two numbers, with nothing rounded. Nothing if either is not a number.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        canonical::compare(self.text(), other.text())
    }

    /// The JSON text.
    pub fn text(&self) -> &str {
        self.0.get()
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self::of(&value).expect("a JSON value always serialises")
    }
}

impl From<&str> for Json {
    /// The JSON string that holds `text`.
    fn from(text: &str) -> Self {
        Self::of(text).expect("a string always serialises")
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Json {}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}
