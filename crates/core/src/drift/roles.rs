//! A team's roles: what each tolerates, and what it says when it will not.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Reason;

/// The teams that have names.
pub const PRESETS: [&str; 3] = ["deep-search", "iterative-refinement", "adversarial-deliberation"];
const NOTE: &str = "Return to the shared goal, and take the step that serves it most directly.";

/// How far a role may wander before it calls the team back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Depth {
    /// Only when the goal is lost.
    Deep,
    /// On an echo spiral as well.
    #[default]
    Balanced,
    /// On anything amiss.
    Tight,
}

/// One member of a team.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Role {
    /// Its name.
    #[serde(rename = "role")]
    pub name: String,
    /// How far it may wander.
    #[serde(rename = "recurse", default)]
    pub depth: Depth,
    /// The reasons on which it calls the team back, in place of those of its depth.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modes: Vec<Reason>,
    /// What the next speaker is then told.
    #[serde(rename = "return", default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl Role {
    /// A role with the usual note.
    pub fn new(name: impl Into<String>, depth: Depth) -> Self {
        Self { name: name.into(), depth, modes: Vec::new(), note: None }
    }

    /// Sets the reasons on which it calls the team back.
    #[must_use]
    pub fn modes(self, modes: impl Into<Vec<Reason>>) -> Self {
        Self { modes: modes.into(), ..self }
    }

    /// Sets what the next speaker is then told.
    #[must_use]
    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..self }
    }

    /// The roles of one of the [`PRESETS`].
    pub fn preset(name: &str) -> Option<Vec<Self>> {
        Some(match name {
            "deep-search" => vec![
                Self::new("explorer", Depth::Deep),
                Self::new("checker", Depth::Tight)
                    .note("Say what the goal is, and check the last step against it."),
            ],
            "iterative-refinement" => vec![
                Self::new("drafter", Depth::Balanced),
                Self::new("critic", Depth::Balanced)
                    .modes([Reason::EchoSpiral, Reason::TopicDrift, Reason::Ungrammatical])
                    .note("Agreement is not improvement. Find one real flaw, and fix it."),
            ],
            "adversarial-deliberation" => vec![
                Self::new("advocate-a", Depth::Deep),
                Self::new("advocate-b", Depth::Deep),
                Self::new("synthesizer", Depth::Tight).note(
                    "This debate is going round. Name the one decision that settles the goal.",
                ),
            ],
            _ => return None,
        })
    }

    /// What the next speaker is told, if this role acts on `reason`.
    pub(super) fn answer(&self, reason: Reason) -> Option<String> {
        let acts = match reason {
            Reason::Grounded | Reason::Advancing => false,
            _ if !self.modes.is_empty() => self.modes.contains(&reason),
            Reason::Ungrammatical | Reason::TopicDrift | Reason::GoalDrift => true,
            Reason::EchoSpiral | Reason::Stuck | Reason::Circling => self.depth != Depth::Deep,
            Reason::Stalled | Reason::DeliberationStall => self.depth == Depth::Tight,
        };
        acts.then(|| self.note.as_deref().unwrap_or(NOTE).into())
    }
}
