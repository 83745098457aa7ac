//! A user's JSON, opened up to be shown. No number is rounded, and no member is moved or dropped.

use std::fmt;

use leeway::Json;

/// Each level reads its text again, so what lies deeper stays as it is written.
const DEEPEST: usize = 8;

pub(crate) enum Value {
    Text(String),
    List(Vec<Value>),
    Object(Vec<(String, Value)>),
    /// As it is written.
    Other(Json),
}

impl Value {
    pub fn of(json: &Json) -> Self {
        Self::at(json, 0)
    }

    fn at(json: &Json, depth: usize) -> Self {
        let inner = |json: &Json| Self::at(json, depth + 1);
        let opened = match json.text().as_bytes().first() {
            Some(b'"') => json.parse().map(Self::Text).ok(),
            Some(b'[') if depth < DEEPEST => json
                .parse::<Vec<Json>>()
                .map(|items| Self::List(items.iter().map(inner).collect()))
                .ok(),
            Some(b'{') if depth < DEEPEST => json.members().map(|members| {
                Self::Object(members.into_iter().map(|(name, it)| (name, inner(&it))).collect())
            }),
            _ => None,
        };
        opened.unwrap_or_else(|| Self::Other(json.clone()))
    }

    /// Its members, if it is an object.
    pub fn members(&self) -> &[(String, Self)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    /// Adds its names and values as a person would type them.
    pub fn add_words_to(&self, words: &mut String) {
        match self {
            Self::Text(text) => words.extend(["\n", text]),
            Self::Other(json) => words.extend(["\n", json.text()]),
            Self::List(items) => items.iter().for_each(|item| item.add_words_to(words)),
            Self::Object(members) => members.iter().for_each(|(name, value)| {
                words.extend(["\n", name]);
                value.add_words_to(words);
            }),
        }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, indent: usize) -> fmt::Result {
        let (items, [open, close]): (Vec<_>, _) = match self {
            Self::Text(text) => return write!(f, "{}", Json::from(text.as_str())),
            // A carriage return can only lie between values, where it must not be spelt out.
            Self::Other(json) => return f.write_str(&json.text().replace('\r', "")),
            Self::List(items) => (items.iter().map(|it| (None, it)).collect(), ['[', ']']),
            Self::Object(members) => {
                (members.iter().map(|(name, it)| (Some(name), it)).collect(), ['{', '}'])
            }
        };
        write!(f, "{open}")?;
        for (place, (name, value)) in items.iter().enumerate() {
            write!(f, "{}\n{:2$}", if place == 0 { "" } else { "," }, "", indent + 2)?;
            name.map_or(Ok(()), |name| write!(f, "{}: ", Json::from(name.as_str())))?;
            value.write(f, indent + 2)?;
        }
        if items.is_empty() { write!(f, "{close}") } else { write!(f, "\n{:indent$}{close}", "") }
    }
}

/// As JSON, with a line for each item.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}
