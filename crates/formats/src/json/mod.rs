//! Walks JSON one value at a time, keeping each value's place in the raw bytes.

mod object;
mod patch;
mod skim;

use std::borrow::Cow;
use std::ops::Range;

use serde::de::{Deserialize, IgnoredAny};
use serde_json::value::RawValue;

pub(crate) use self::object::Object;
pub(crate) use self::patch::{Patch, inside, joined, list};
use self::skim::{SkimError, Visit};
use crate::ReadError;

/// A position in a JSON document, from which reading can be resumed.
pub(crate) struct Cursor<'a> {
    rest: &'a str,
    length: usize,
}

impl<'a> Cursor<'a> {
    /// Starts at `offset`. The bytes before it are not looked at.
    pub fn new(document: &'a [u8], offset: usize) -> Result<Self, ReadError> {
        let rest = simdutf8::compat::from_utf8(document.get(offset..).unwrap_or_default())
            .map_err(|error| ReadError::Encoding(offset + error.valid_up_to()))?;
        Ok(Self { rest: rest.trim_start_matches('\u{FEFF}'), length: document.len() })
    }

    fn over(json: &'a str) -> Self {
        Self { rest: json, length: json.len() }
    }

    pub fn offset(&self) -> usize {
        self.length - self.rest.len()
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest.trim_ascii_start().bytes().next()
    }

    /// Moves past `mark` if it comes next.
    pub fn eat(&mut self, mark: char) -> bool {
        self.rest.trim_ascii_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, mark: char) -> Result<(), ReadError> {
        if self.eat(mark) { Ok(()) } else { Err(self.unexpected(&format!("`{mark}`"))) }
    }

    pub fn expect_end(&self) -> Result<(), ReadError> {
        self.peek().map_or(Ok(()), |_| Err(self.unexpected("the end")))
    }

    /// Reads the name of a field, and the colon after it.
    pub fn field_name(&mut self) -> Result<Cow<'a, str>, ReadError> {
        let name = unquote(self.skip()?).ok_or_else(|| self.unexpected("a name in quotes"))?;
        self.expect(':').map(|()| name)
    }

    /// Moves past the next value, and returns its text.
    pub fn skip(&mut self) -> Result<&'a str, ReadError> {
        self.skim(&mut |_, _| {})
    }

    fn skim(&mut self, visit: &mut Visit<'_>) -> Result<&'a str, ReadError> {
        self.rest = self.rest.trim_ascii_start();
        let length = skim::length(self.rest, visit).map_err(|fault| match fault {
            SkimError::TooDeep => ReadError::TooDeep,
            SkimError::Syntax => self.explain(),
        })?;
        let (text, rest) = self.rest.split_at(length);
        self.rest = rest;
        Ok(text)
    }

    /// Why no value comes next.
    fn explain(&self) -> ReadError {
        match serde_json::Deserializer::from_str(self.rest).into_iter::<IgnoredAny>().next() {
            Some(Err(error)) => self.syntax(&error),
            _ => self.unexpected("a value"),
        }
    }

    fn unexpected(&self, wanted: &str) -> ReadError {
        let problem = match self.peek() {
            Some(_) => format!("expected {wanted}"),
            None => "it ends too early".into(),
        };
        ReadError::Syntax { at: self.offset(), problem }
    }

    fn syntax(&self, error: &serde_json::Error) -> ReadError {
        let earlier = self.rest.split_inclusive('\n').take(error.line().saturating_sub(1));
        let at = self.offset() + earlier.map(str::len).sum::<usize>() + error.column();
        let described = error.to_string();
        let problem = match described.rsplit_once(" at line ") {
            _ if error.is_eof() => "it ends too early",
            parts => parts.map_or(described.as_str(), |(problem, _)| problem),
        };
        ReadError::Syntax { at, problem: problem.into() }
    }
}

/// A field that may be absent or null, not yet decoded.
pub(crate) type Raw<'a> = Option<&'a RawValue>;

/// The value, if it is present and has this type.
pub(crate) fn parse<'a, T: Deserialize<'a>>(raw: Raw<'a>) -> Option<T> {
    serde_json::from_str(raw?.get()).ok()
}

/// The value, if it is a string.
pub(crate) fn string(raw: Raw<'_>) -> Option<Cow<'_, str>> {
    unquote(raw?.get())
}

/// [`string`] for valid JSON that is held as text.
pub(crate) fn unquote(json: &str) -> Option<Cow<'_, str>> {
    Some(skim::unescape(json.strip_prefix('"')?.strip_suffix('"')?))
}

/// A string's content, or any other value's JSON.
pub(crate) fn as_text(json: Option<&str>) -> Cow<'_, str> {
    let json = json.unwrap_or_default();
    unquote(json).unwrap_or(json.into())
}

/// The JSON of each entry of a valid list.
pub(crate) fn entries(list: &str) -> Vec<&str> {
    let mut entries = Vec::new();
    let _ = skim::length(list, &mut |_, entry| entries.push(&list[entry]));
    entries
}

pub(crate) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Where `piece`, which was borrowed from `document`, lies in it.
pub(crate) fn span(document: &[u8], piece: &str) -> Range<usize> {
    let start = piece.as_ptr().addr() - document.as_ptr().addr();
    start..start + piece.len()
}
