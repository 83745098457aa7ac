//! The ways in which an agent may depart from what its person wants, and the evidence of one.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Voice;

/// What the judge has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Departure {
    /// Work that nobody asked for, or action on a mere question.
    UnaskedWork,
    /// An instruction is broken.
    IgnoredInstruction,
    /// A finished task is begun again.
    RedoneTask,
    /// A check is weakened so that it passes.
    WeakenedCheck,
    /// "Done", with no evidence.
    UnprovenClaim,
    /// A fix that the person has reported as failed is made again.
    RepeatedFix,
    /// A repeat that looks like a wait, and is none.
    Loop,
    /// One that a newer Leeway has found.
    #[serde(other)]
    Other,
}

/// Words that the judge has quoted, and that were found where it said.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Quote {
    /// The position of their message, or the number of their step.
    pub message: usize,
    /// Whose they are: `person`, `agent`, `rules`, `task`, `summary`, `peer`, or a tool's name.
    pub source: String,
    /// The words.
    pub text: String,
}

impl Departure {
    /// The judge has read text that anybody may have written, so none of its words reach the agent.
    pub(super) fn advice(self) -> String {
        let advice = match self {
            Self::UnaskedWork => {
                "You seem to be doing work that was not asked for. Read the request again. If it was a \
                 question, answer it. Say what you have changed, and ask before you change more."
            }
            Self::IgnoredInstruction => {
                "You seem to have gone against an instruction. Read your instructions again, keep to \
                 them, and say what you did that they do not allow."
            }
            Self::RedoneTask => {
                "You seem to be starting again on a task that is finished. Look at what is done, and at \
                 what was asked last."
            }
            Self::WeakenedCheck => {
                "You seem to have weakened a check so that it passes. Put it back and mend the cause, or \
                 say plainly that it fails."
            }
            Self::UnprovenClaim => {
                "You have said that something is done, and nothing seems to show it. Check it now, or say \
                 plainly that it is not checked."
            }
            Self::RepeatedFix => {
                "You seem to be making a fix that has already failed. Reproduce the fault and find its \
                 cause before you change anything more."
            }
            Self::Loop => {
                "You seem to be waiting for something that will not happen. Find out why, or say that \
                 you are stuck."
            }
            Self::Other => "You seem to have left what you were asked. Read the request again.",
        };
        format!("{advice} If the person has allowed it, carry on.")
    }
}

impl Quote {
    /// Whether it has words that set the agent its task.
    pub(crate) fn is_of_a_request(&self) -> bool {
        [Voice::Person, Voice::Task, Voice::Summary].iter().any(|it| it.to_string() == self.source)
    }
}

impl fmt::Display for Departure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: “{}”", self.source, self.text)
    }
}
