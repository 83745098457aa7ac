//! How much a call may change.

use serde::{Deserialize, Serialize};

use crate::effects::EffectKind;

/// How much a call may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Weight {
    /// Nothing.
    Reads,
    /// That cannot be told.
    Unknown,
    /// A file or a record.
    Edits,
    /// A test, or the settings of a check.
    EditsACheck,
    /// Something that is hard to take back, or that others see.
    Acts,
}

impl Weight {
    /// Whether it is known to change something.
    pub fn changes(self) -> bool {
        self >= Self::Edits
    }
}

/// Weighs calls, by what is known of tools and commands.
pub trait Scales: Send + Sync {
    /// `kind` is the tool's effect, if the caller knows one.
    fn weigh(&self, tool: &str, arguments: &str, kind: Option<EffectKind>) -> Weight;
}
