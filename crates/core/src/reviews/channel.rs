//! The ways in which an answer can come through the agent's side, where nobody has signed in.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Requirement, Review};

/// A way for an answer to arrive that does not show who gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Channel {
    /// The messages that a chat client sends to a framework.
    Chat,
    /// A coding agent's permission prompt.
    Prompt,
    /// A form that an MCP client shows.
    Elicitation,
}

impl Channel {
    /// A chat shows the call and not its review, so nobody there has been told of a limit.
    pub(super) fn can_meet(self, requirement: &Requirement) -> bool {
        !(requirement.needs_authority() || (requirement.is_limit && self == Self::Chat))
    }

    /// Whether an answer to `review` may come this way. The error says why not.
    #[doc(hidden)]
    pub fn check(self, review: &Review) -> Result<(), String> {
        match review.requirements().iter().find(|it| !self.can_meet(it)) {
            None => Ok(()),
            Some(it) if it.needs_authority() => Err(format!(
                "it needs {it}, and an answer through {self} does not show who gave it"
            )),
            Some(_) => Err(format!("the call would pass a limit, which {self} does not show")),
        }
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Chat => "a chat",
            Self::Prompt => "the agent's prompt",
            Self::Elicitation => "an MCP client's form",
        })
    }
}
