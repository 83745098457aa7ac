//! An object whose fields are found but not yet decoded.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Cursor, unquote};
use crate::{MAX_ITEMS, ReadError};

/// How many of an object's fields are listed. One with more is searched anew for each field, so
/// that its memory does not grow with them.
const LISTED_FIELDS: usize = 64;

/// Fields stay raw, so that an odd type in one does not make the rest unreadable. A value that is
/// not an object has none.
#[derive(Default)]
pub(crate) struct Object<'a> {
    pub raw: &'a str,
    fields: Vec<(&'a str, &'a str)>,
}

impl<'a> Cursor<'a> {
    /// Reads the next value as an object.
    pub fn object(&mut self) -> Result<Object<'a>, ReadError> {
        let mut fields = Vec::with_capacity(8);
        let raw = self.fields(|name, value| {
            if fields.len() <= LISTED_FIELDS && value != "null" {
                fields.push((name, value));
            }
        })?;
        Ok(Object { raw, fields })
    }

    fn fields(&mut self, mut visit: impl FnMut(&'a str, &'a str)) -> Result<&'a str, ReadError> {
        let json = self.rest.trim_ascii_start();
        self.skim(&mut |name, value| {
            if !name.is_empty() {
                visit(&json[name.start + 1..name.end - 1], &json[value]);
            }
        })
    }
}

impl<'a> Object<'a> {
    /// `json` is a value that has already been found valid.
    pub fn of(json: Option<&'a str>) -> Result<Self, ReadError> {
        json.map_or_else(|| Ok(Self::default()), |json| Cursor::over(json).object())
    }

    /// The object that `bytes` open with, if they are JSON.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        Cursor::new(bytes, 0).ok()?.object().ok()
    }

    /// The entries of `json`, one at a time, if it is a list.
    pub fn list(json: Option<&'a str>) -> impl Iterator<Item = Result<Self, ReadError>> + use<'a> {
        let json = json.and_then(|json| json.strip_prefix('[')).unwrap_or_default();
        let mut cursor = Cursor::over(json);
        let mut count = 0;
        std::iter::from_fn(move || {
            cursor.peek().filter(|&next| next != b']')?;
            count += 1;
            let entry = if count > MAX_ITEMS { Err(ReadError::TooMany) } else { cursor.object() };
            if !cursor.eat(',') || entry.is_err() {
                cursor = Cursor::over("");
            }
            Some(entry)
        })
    }

    /// Tells `visit` of each field's name, as it is spelt, and its JSON.
    pub fn for_each(&self, visit: impl FnMut(&'a str, &'a str)) {
        // It has been read once, and can fail only if there is no value, and so no field.
        let _ = Cursor::over(self.raw).fields(visit);
    }

    /// A field's JSON, unless it is absent or null.
    #[inline]
    pub fn json(&self, name: &str) -> Option<&'a str> {
        if self.fields.len() > LISTED_FIELDS {
            return self.search(name);
        }
        self.fields.iter().rev().find(|(field, _)| *field == name).map(|(_, value)| *value)
    }

    #[cold]
    fn search(&self, name: &str) -> Option<&'a str> {
        memchr::memmem::find(self.raw.as_bytes(), format!("\"{name}\"").as_bytes())?;
        let mut found = None;
        self.for_each(|field, value| {
            if field == name && value != "null" {
                found = Some(value);
            }
        });
        found
    }

    /// The fields of a field.
    pub fn object(&self, name: &str) -> Self {
        Self::of(self.json(name)).unwrap_or_default()
    }

    /// The JSON of the first of these fields that is there.
    pub fn first(&self, names: &[&str]) -> Option<&'a str> {
        names.iter().find_map(|name| self.json(name))
    }

    /// A field, if it is a string.
    #[inline]
    pub fn string(&self, name: &str) -> Option<Cow<'a, str>> {
        unquote(self.json(name)?)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?;
        Self::of(Some(json.get())).map_err(serde::de::Error::custom)
    }
}
