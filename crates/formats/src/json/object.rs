//! An object whose fields are found but not yet decoded.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Cursor, unquote};
use crate::{MAX_ITEMS, ReadError};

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
        let (json, mut fields) = (self.rest.trim_ascii_start(), Vec::new());
        let raw = self.skim(&mut |name, value| {
            if !name.is_empty() && fields.len() <= MAX_ITEMS && &json[value.clone()] != "null" {
                fields.push((&json[name.start + 1..name.end - 1], &json[value]));
            }
        })?;
        if fields.len() > MAX_ITEMS { Err(ReadError::TooMany) } else { Ok(Object { raw, fields }) }
    }
}

impl<'a> Object<'a> {
    /// `json` is a value that has already been found valid.
    pub fn of(json: Option<&'a str>) -> Result<Self, ReadError> {
        json.map_or_else(|| Ok(Self::default()), |json| Cursor::over(json).object())
    }

    /// The entries of `json`, if it is a list.
    pub fn list(json: Option<&'a str>) -> Result<Vec<Self>, ReadError> {
        let (mut cursor, mut entries) = (Cursor::over(json.unwrap_or_default()), Vec::new());
        if !cursor.eat('[') {
            return Ok(entries);
        }
        while !cursor.eat(']') {
            if entries.len() == MAX_ITEMS {
                return Err(ReadError::TooMany);
            }
            entries.push(cursor.object()?);
            cursor.eat(',');
        }
        Ok(entries)
    }

    /// A field's JSON, unless it is absent or null.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.fields.iter().rev().find(|(field, _)| *field == name).map(|(_, value)| *value)
    }

    /// The JSON of the first of these fields that is there.
    pub fn first(&self, names: &[&str]) -> Option<&'a str> {
        names.iter().find_map(|name| self.get(name))
    }

    /// A field, if it is a string.
    #[inline]
    pub fn string(&self, name: &str) -> Option<Cow<'a, str>> {
        unquote(self.get(name)?)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?;
        Self::of(Some(json.get())).map_err(serde::de::Error::custom)
    }
}
