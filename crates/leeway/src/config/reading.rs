//! Reads JSON or TOML into a type, with errors that name the setting and say what it must be.
//!
//! A parser's own error quotes the value or its line, where a password may stand. So only what it
//! expected is passed on, and the error itself is not kept as a source.

use std::fmt;

use serde::Deserialize;
use serde_path_to_error::Path;
use toml::de::DeTable;

use super::nearest;

/// How the parsers begin to say that a value is not of the kind that was asked for.
const MISMATCHES: [&str; 4] =
    ["invalid type", "invalid value", "invalid length", "unknown variant"];

/// A setting or an argument that is wrong.
#[derive(Debug, thiserror::Error)]
pub struct SettingError {
    /// The keys that lead to it, outermost first. A place in a list is written `[0]`.
    pub path: Vec<String>,
    /// What is wrong, in words that follow its name: "must be a number".
    pub problem: String,
    line: Option<usize>,
}

/// Reads a value that a program has sent as JSON.
pub fn read_json<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, SettingError> {
    // Keeping track of the path takes time, so only a faulty text is read in that way.
    serde_json::from_slice(json).map_err(|error| {
        let mut again = serde_json::Deserializer::from_slice(json);
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut again).err();
        let position = format!(" at line {} column {}", error.line(), error.column());
        let message = error.to_string();
        SettingError::new(tracked.as_ref().map(|it| it.path()), message.trim_end_matches(&position))
    })
}

/// `amend` is shown the file's tables first.
pub(super) fn read_toml<'a, T: Deserialize<'a>>(
    text: &'a str,
    amend: impl FnOnce(&mut DeTable<'a>),
) -> Result<T, SettingError> {
    let explain = |path: Option<&Path>, error: &toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = Some(before.matches('\n').count() + 1);
        SettingError { line, ..SettingError::new(path, error.message()) }
    };
    let mut tables = DeTable::parse(text).map_err(|error| explain(None, &error))?;
    amend(tables.get_mut());
    let document = toml::Deserializer::from(tables);
    serde_path_to_error::deserialize(document).map_err(|it| explain(Some(it.path()), it.inner()))
}

impl SettingError {
    fn new(path: Option<&Path>, message: &str) -> Self {
        let mut path: Vec<_> = path.into_iter().flatten().map(ToString::to_string).collect();
        let name = message.split('`').nth(1).unwrap_or_default();
        let choices = expected(message).split('`').skip(1).step_by(2);
        let hint = nearest(name, choices).map(|name| format!(". Did you mean `{name}`?"));
        let hint = hint.filter(|_| message.starts_with("unknown ")).unwrap_or_default();
        let problem = if message.starts_with("missing field") {
            path.push(name.into());
            "must be set".into()
        } else if message.starts_with("unknown field") {
            if path.last().is_none_or(|last| last != name) {
                path.push(name.into());
            }
            format!("is unknown: expected {}{hint}", expected(message))
        } else if MISMATCHES.iter().any(|start| message.starts_with(start)) {
            format!("must be {}{hint}", in_plain_words(expected(message)))
        } else if !path.is_empty() && matches!(message, "wanted string or table" | "expected value")
        {
            // This is all that TOML and JSON say when a choice among words is not a string.
            "must be a string".into()
        } else if message.starts_with("must ") {
            message.into()
        } else {
            format!("is not valid: {message}")
        };
        Self { path, problem, line: None }
    }
}

/// The end of a message such as "invalid type: string "3", expected u64". It quotes no value.
pub(crate) fn expected(message: &str) -> &str {
    message.rsplit_once(", expected ").map_or("nothing", |(_, expected)| expected)
}

fn in_plain_words(expected: &str) -> &str {
    match expected {
        "a boolean" => "true or false",
        "f32" | "f64" => "a number",
        "u8" => "a whole number from 0 to 255",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number that is not negative",
        "a nonzero u32" => "a whole number from 1 to 4294967295",
        "a nonzero u64" | "a nonzero usize" => "a whole number above zero",
        "path string" => "a path",
        "a sequence" => "a list",
        _ if expected == "a map" || expected.starts_with("struct ") => "a table of keys and values",
        _ => expected,
    }
}

impl fmt::Display for SettingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        match self.path.join(".").replace(".[", "[").as_str() {
            "" => write!(f, "this {}", self.problem),
            setting => write!(f, "`{setting}` {}", self.problem),
        }
    }
}
