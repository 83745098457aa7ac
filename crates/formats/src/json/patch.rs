//! An object with some of its fields changed. The others keep their very text.

use std::borrow::Cow;
use std::fmt::{self, Display};

use super::Object;

pub(crate) struct Patch<'a>(Vec<(&'a str, Cow<'a, str>)>);

impl<'a> Patch<'a> {
    /// `json` is a valid object. Anything else counts as an empty one.
    pub fn of(json: &'a str) -> Self {
        let mut fields = Vec::new();
        let object = Object::of(Some(json)).unwrap_or_default();
        object.for_each(|name, value| fields.push((name, value.into())));
        Self(fields)
    }

    pub fn set(mut self, name: &'a str, json: impl Display) -> Self {
        self.put(name, json);
        self
    }

    pub fn put(&mut self, name: &'a str, json: impl Display) {
        self.0.retain(|(known, _)| *known != name);
        self.0.push((name, json.to_string().into()));
    }

    /// Sets a field, or with no `json` takes it out.
    pub fn set_or_drop(self, name: &'a str, json: Option<impl Display>) -> Self {
        match json {
            Some(json) => self.set(name, json),
            None => self.without(&[name]),
        }
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        self.0.retain(|(name, _)| !names.contains(name));
        self
    }

    /// Adds to a field as a stream's delta does: a string or a list grows, and all else is replaced.
    pub fn grow(&mut self, name: &'a str, more: &str) {
        let Some((_, known)) = self.0.iter_mut().find(|(it, _)| *it == name) else {
            return self.0.push((name, more.to_owned().into()));
        };
        let known = known.to_mut();
        let is_empty = |list: &str| list[1..list.len() - 1].trim().is_empty();
        let comma = match (known.as_bytes()[0], more.as_bytes()[0]) {
            (b'"', b'"') => "",
            (b'[', b'[') if is_empty(known) || is_empty(more) => "",
            (b'[', b'[') => ",",
            _ if more == "null" => return,
            _ => return more.clone_into(known),
        };
        known.pop();
        known.extend([comma, &more[1..]]);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Display for Patch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{")?;
        for (place, (name, value)) in self.0.iter().enumerate() {
            write!(f, "{}\"{name}\":{value}", if place == 0 { "" } else { "," })?;
        }
        f.write_str("}")
    }
}

/// The entries of a list, with commas between them. Empty ones are left out.
pub(crate) fn joined(entries: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut joined = String::new();
    for entry in entries.into_iter().filter(|it| !it.as_ref().is_empty()) {
        joined.extend([if joined.is_empty() { "" } else { "," }, entry.as_ref()]);
    }
    joined
}

pub(crate) fn list(entries: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", joined(entries))
}

/// What a list has between its brackets, if `json` is one.
pub(crate) fn inside(json: &str) -> Option<&str> {
    Some(json.strip_prefix('[')?.strip_suffix(']')?.trim())
}
