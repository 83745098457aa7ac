//! Picks tools by name, pattern or effect kind.

use std::fmt;

use leeway_core::effects::{Declaration, EffectKind};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::{Error as ValueError, StrDeserializer};
use wildmatch::WildMatch;

use crate::Error;
use crate::config::expected;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub(crate) enum Selector {
    Name(String),
    Pattern(String),
    Kind(EffectKind),
    Write,
}

impl Selector {
    pub(crate) fn matches(&self, tool: &Declaration) -> bool {
        match self {
            Self::Name(name) => *name == tool.name,
            // The call that a command stands in has been picked by these already.
            Self::Pattern(_) | Self::Write if tool.is_a_command => false,
            Self::Pattern(pattern) => WildMatch::new(pattern).matches(&tool.name),
            Self::Kind(kind) => tool.kind() == Some(*kind),
            Self::Write => !tool.is_read_only(),
        }
    }

    /// Whether it picks `tool` by its name, or part of that.
    pub(crate) fn names(&self, tool: &Declaration) -> bool {
        let is_specific = match self {
            Self::Name(_) => true,
            Self::Pattern(pattern) => pattern.chars().any(|c| c != '*'),
            Self::Kind(_) | Self::Write => false,
        };
        is_specific && self.matches(tool)
    }

    /// A name beats a pattern, a longer pattern a shorter, a pattern a kind, and anything `*`.
    pub(crate) fn specificity(&self) -> (u8, usize) {
        match self {
            Self::Name(_) => (4, 0),
            Self::Pattern(pattern) => match pattern.chars().filter(|&c| c != '*').count() {
                0 => (0, 0),
                length => (3, length),
            },
            Self::Kind(_) => (2, 0),
            Self::Write => (1, 0),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(text) | Self::Pattern(text) => f.write_str(text),
            Self::Kind(kind) => write!(f, "effect:{kind}"),
            Self::Write => f.write_str("effect:write"),
        }
    }
}

impl TryFrom<String> for Selector {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        match text.to_ascii_lowercase().strip_prefix("effect:").map(str::trim) {
            Some("write") => Ok(Self::Write),
            Some(kind) => EffectKind::deserialize(StrDeserializer::<ValueError>::new(kind))
                .map(Self::Kind)
                .map_err(|error| {
                    let kinds = error.to_string();
                    Error::Invalid(format!("`effect:` takes `write`, or {}", expected(&kinds)))
                }),
            None if text.contains(['*', '?']) => Ok(Self::Pattern(text)),
            None => Ok(Self::Name(text)),
        }
    }
}
