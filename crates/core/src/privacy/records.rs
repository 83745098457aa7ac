//! What ledgers keep about redaction and erasure.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::effects::Declaration;
use crate::ledger::{Chain, Digest, Timestamp};

/// As a name that is redacted: every argument, or the whole result.
pub const EVERYTHING: &str = "*";

/// What is left of a run whose content was erased.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Erasure {
    /// Who erased it.
    pub by: String,
    /// Their reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// When.
    pub at: Timestamp,
    /// How many events it had.
    pub length: u64,
    /// The last one's hash, which is that in the head of an export made just before.
    #[schemars(with = "String")]
    pub hash: Digest,
}

impl Erasure {
    /// The erasure of `chain`.
    #[doc(hidden)]
    pub fn of(chain: &Chain, by: &str, why: Option<&str>, at: Timestamp) -> Self {
        let why = why.map(String::from);
        Self { by: by.to_owned(), why, at, length: chain.length(), hash: chain.head() }
    }
}

impl fmt::Display for Erasure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "by {}", self.by)?;
        if let Some(why) = &self.why {
            write!(f, " ({why})")?;
        }
        let plural = if self.length == 1 { "" } else { "s" };
        write!(f, ", {} event{plural} that ended with the hash {}", self.length, self.hash)
    }
}

/// What a tool redacts. A run keeps this, so that whoever decides its reviews needs no tool's code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Redacted {
    /// The tool.
    pub tool: String,
    /// The arguments that are not stored.
    pub arguments: Vec<String>,
    /// The parts of its result that are not stored.
    pub result: Vec<String>,
    /// Whether the run has earlier effects of the tool, which were stored otherwise.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_effects: bool,
}

impl Redacted {
    /// What `tool` declares.
    #[doc(hidden)]
    pub fn of(tool: &Declaration) -> Self {
        let arguments = tool.redact.clone();
        let result = tool.redact_result.clone();
        Self { tool: tool.name.clone(), arguments, result, follows_effects: false }
    }

    /// What `tool` redacts of its key, under the name of its operation.
    #[doc(hidden)]
    pub fn of_key(tool: &Declaration) -> Self {
        let is_in_the_key = |name: &&String| {
            *name == EVERYTHING
                || tool.is_named_by(name)
                || name.split_once('.').is_some_and(|it| tool.is_named_by(it.0))
        };
        let names: BTreeSet<_> = tool.redact.iter().filter(is_in_the_key).cloned().collect();
        let arguments = names.into_iter().collect();
        Self { tool: tool.operation().to_owned(), arguments, ..Self::default() }
    }

    /// Whether `tool` hides the same.
    #[doc(hidden)]
    pub fn hides_as(&self, tool: &Declaration) -> bool {
        self.arguments == tool.redact && self.result == tool.redact_result
    }
}

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of_results = self.result.iter().map(|name| format!("its result's {name}"));
        let names: Vec<_> = self.arguments.iter().cloned().chain(of_results).collect();
        write!(
            f,
            "{}: {}",
            self.tool,
            if names.is_empty() { "nothing".into() } else { names.join(", ") }
        )
    }
}

/// The key of a store's placeholders. Whoever first needs one chooses it, for good.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum KeyChoice {
    /// A random one, which is this text.
    Stored {
        /// The key.
        key: String,
    },
    /// The user's own, which is kept outside the store.
    External {
        /// Tells it from any other, and does not give it away.
        check: String,
    },
}
