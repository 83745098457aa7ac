//! A person's answer.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Channel, DecisionType};
use crate::effects::EffectId;
use crate::json::Json;

/// An answer to a review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// The call may run, once, as it is.
    Approve,
    /// This call may run, once, in its place.
    Edit {
        /// The tool and arguments to run.
        action: Action,
    },
    /// The call must not run.
    Reject {
        /// What the model is told.
        message: Option<String>,
    },
    /// The call does not run, and the model gets this as its result.
    Respond {
        /// The result.
        message: String,
    },
    /// The effect happened. The agent gets this result.
    Happened {
        /// What the tool would have returned. Null stands for the result that it gave, if it gave one.
        result: Json,
    },
    /// The effect did not happen, and will not. It runs when the agent next asks for it.
    DidNotHappen,
    /// The diverged call is this recorded effect, in other words.
    Same {
        /// The recorded effect.
        effect: EffectId,
    },
    /// The diverged call is none of the effects that were recorded when the review was opened.
    New,
}

impl Decision {
    /// This decision, as made by `person`.
    pub fn by(self, person: impl Into<String>) -> Ruling {
        Ruling { decision: self, by: person.into(), why: None, channel: None, revision: None }
    }

    pub(super) fn approval_type(&self) -> Option<DecisionType> {
        match self {
            Self::Approve => Some(DecisionType::Approve),
            Self::Edit { .. } => Some(DecisionType::Edit),
            Self::Reject { .. } => Some(DecisionType::Reject),
            Self::Respond { .. } => Some(DecisionType::Respond),
            Self::Happened { .. } | Self::DidNotHappen | Self::Same { .. } | Self::New => None,
        }
    }

    /// What the person wants the model to be told.
    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Reject { message } => message.as_deref(),
            Self::Respond { message } => Some(message),
            _ => None,
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approve => f.write_str("approved"),
            Self::Edit { action } => write!(f, "edited to `{}` with {}", action.name, action.args),
            Self::Reject { .. } => f.write_str("rejected"),
            Self::Respond { .. } => f.write_str("answered with a message"),
            Self::Happened { .. } => f.write_str("it happened"),
            Self::DidNotHappen => f.write_str("it did not happen"),
            Self::Same { effect } => write!(f, "it is the same call as effect {effect}"),
            Self::New => f.write_str("it is a new call"),
        }
    }
}

/// A decision, with who made it and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Ruling {
    /// What was decided.
    pub decision: Decision,
    /// Who decided.
    pub by: String,
    /// Their reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// How it came, if that was through the agent's side. `by` is then only what that side said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub channel: Option<Channel>,
    /// The revision of the review that they saw. It is checked, and not stored.
    #[serde(skip)]
    pub revision: Option<u64>,
}

impl Ruling {
    /// Adds a reason, for the ledger.
    #[must_use]
    pub fn because(self, why: impl Into<String>) -> Self {
        Self { why: Some(why.into()), ..self }
    }

    /// Names the [revision](super::Review::revision) that its person saw, so that it is refused if
    /// the review has changed since.
    #[must_use]
    pub fn on_revision(self, revision: u64) -> Self {
        Self { revision: Some(revision), ..self }
    }

    /// Says that it came through the agent's side, so that it meets no role and counts as nobody's
    /// among several people.
    #[must_use]
    pub fn via(self, channel: Channel) -> Self {
        Self { channel: Some(channel), ..self }
    }
}
