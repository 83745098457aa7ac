//! What names a run, who writes to it, and what a listing says of it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Timestamp;
use crate::activity::Activity;

const MAX_ID_BYTES: usize = 256;
/// A name tells a bystander, and no new event, so that a worker of any release can resume after one.
const BYSTANDER: &str = "Leeway's console";

/// What the ids of ledgers that all runs share begin with.
#[doc(hidden)]
pub const SHARED_PREFIX: &str = "leeway://";

/// What a run is about, by name: its tenant, its user or its repository.
pub type Labels = BTreeMap<String, String>;

/// A run's id: 1 to 256 bytes of text, with no control characters.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
pub struct RunId(Arc<str>);

/// The text cannot be a [`RunId`].
#[derive(Debug, thiserror::Error)]
#[error("a run's id must be 1 to {MAX_ID_BYTES} bytes long, with no control characters")]
pub struct InvalidRunId;

impl RunId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The id of a ledger that all runs share. `name` must be short and plain, as a digest is.
    #[doc(hidden)]
    pub fn shared(kind: &str, name: impl fmt::Display) -> Self {
        Self(format!("{SHARED_PREFIX}{kind}/{name}").into())
    }

    /// Whether it names such a ledger, and so no run.
    #[doc(hidden)]
    pub fn is_shared(&self) -> bool {
        self.0.starts_with(SHARED_PREFIX)
    }
}

impl FromStr for RunId {
    type Err = InvalidRunId;

    fn from_str(id: &str) -> Result<Self, InvalidRunId> {
        let valid = (1..=MAX_ID_BYTES).contains(&id.len()) && !id.contains(char::is_control);
        valid.then(|| Self(id.into())).ok_or(InvalidRunId)
    }
}

impl TryFrom<String> for RunId {
    type Error = InvalidRunId;

    fn try_from(id: String) -> Result<Self, InvalidRunId> {
        id.parse()
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Whoever makes an attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Worker {
    /// For people: the host and the process.
    pub name: String,
    /// Random, and new for each attempt.
    #[serde(with = "hex")]
    #[schemars(with = "String")]
    pub token: [u8; 16],
    /// The process that runs its tools, if another on its machine can tell when it has died.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<Process>,
}

impl Worker {
    /// One that runs no tool, and only records that the last worker is gone.
    #[doc(hidden)]
    pub fn bystander(token: [u8; 16]) -> Self {
        Self { name: BYSTANDER.into(), token, process: None }
    }

    /// Whether it is such a one.
    #[doc(hidden)]
    pub fn is_a_bystander(&self) -> bool {
        self.name == BYSTANDER
    }
}

/// A process, told apart from any that has its id elsewhere or later.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Process {
    /// Equal for two processes only if they see the same process ids.
    pub machine: String,
    /// Its id.
    pub pid: u32,
    /// When it started, in the system's own unit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<u64>,
}

/// A run at a glance. Stores keep it beside the events, so that a listing reads no ledger.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Summary {
    /// The first 200 characters of the latest goal.
    pub goal: Option<String>,
    /// When the first event happened.
    pub started_at: Timestamp,
    /// When the latest event happened.
    pub updated_at: Timestamp,
    /// How often the run was opened.
    pub attempts: u64,
    /// Whether the latest attempt was closed in good order.
    pub closed: bool,
    /// Tool calls that ran, were replayed or were refused.
    pub calls: u64,
    /// Journalled effects.
    pub effects: u64,
    /// Effects that have started and not ended. With no live worker, their outcome is unknown.
    pub in_flight: u64,
    /// Effects that ended with their outcome unknown, and are not yet settled.
    pub unknown: u64,
    /// Alarms raised.
    pub alarms: u64,
    /// Checks that found it drifting.
    #[serde(skip_serializing_if = "is_zero")]
    pub drifts: u64,
    /// How often a rule or a limit denied a call, asked about one, or was observed to match.
    #[serde(skip_serializing_if = "is_zero")]
    pub rule_matches: u64,
    /// Reviews that wait for a person.
    pub open_reviews: u64,
    /// Calls that were approved and have not been made.
    #[serde(skip_serializing_if = "is_zero")]
    pub unmade_calls: u64,
    /// Other answers to reviews, which the agent has yet to come for.
    #[serde(skip_serializing_if = "is_zero")]
    pub unread_answers: u64,
    /// Requests that the gateway took.
    pub turns: u64,
    /// The tokens of those requests and their replies.
    pub tokens: u64,
    /// Whether some of them are estimated, for want of the provider's count.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tokens_estimated: bool,
    /// The part of them from the start of each loop to its last looping turn.
    pub loop_tokens: u64,
    /// Its labels.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Whether its content was erased.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub erased: bool,
    /// What its agent is at, if that lives in another process and has hooks.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub activity: Option<Activity>,
}

impl Summary {
    /// Whether a review is open, the outcome of an effect is not known, or the agent has yet to act
    /// on an answer. A store keeps an index of such runs, and never deletes them.
    pub fn is_unsettled(&self) -> bool {
        self.needs_a_person() || self.unmade_calls + self.unread_answers > 0
    }

    /// Whether a review is open, or the outcome of an effect is not known.
    #[doc(hidden)]
    pub fn needs_a_person(&self) -> bool {
        self.open_reviews + self.in_flight + self.unknown > 0
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
