//! What a person is shown when a call needs their word.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Requirement, ReviewNumber};
use crate::effects::Received;
use crate::json::{Arguments, Json};
use crate::ledger::Timestamp;

/// A tool and its arguments. It has LangChain's shape, and reads `arguments` as well as `args`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    /// The tool.
    pub name: String,
    /// Its arguments.
    #[serde(alias = "arguments")]
    pub args: Arguments,
}

/// A way to answer a request for approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecisionType {
    /// Run the call as it is.
    Approve,
    /// Run another call in its place.
    Edit,
    /// Refuse the call.
    Reject,
    /// Answer in the tool's place.
    Respond,
}

impl DecisionType {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Approve, Self::Edit, Self::Reject, Self::Respond];
}

impl fmt::Display for DecisionType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The terms on which one call is put to a person.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct Gate {
    /// How they may answer.
    pub allowed_decisions: Vec<DecisionType>,
    /// What they are told.
    pub description: Option<String>,
    /// How long the request, and an approval of it, hold.
    pub expires_after: Option<Duration>,
}

/// A call that waits for a person's word.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Approval {
    /// The call. An approval holds for these arguments and no others.
    pub action: Action,
    /// What a binding converted them to, if that differs.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub received: Option<Received>,
    /// The id that the model gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// What the person is told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// How they may answer.
    pub allowed_decisions: Vec<DecisionType>,
    /// The JSON Schema of the tool's arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub args_schema: Option<Json>,
    /// When the request, and an approval of it, lapse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// Whether the call is refused if the request expires. If not, it is asked about anew.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rejects_on_expiry: bool,
    /// Whether its worker expects others to record its expiry. An earlier release would take that
    /// for the loss of its lease.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub anyone_records_expiry: bool,
    /// Whether the tool is emulated. Such an approval never lets the real tool run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub emulated: bool,
    /// What each rule and limit demands. With none, any one person decides.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<Requirement>,
    /// The review whose edit or approval was not enough, and whose place this takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<ReviewNumber>,
    /// The arguments that hold redacted values, which an edit must leave as they are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub redacted: Vec<String>,
}

impl Approval {
    /// The names of the rules and limits that ask for it.
    #[doc(hidden)]
    pub fn rules(&self) -> impl Iterator<Item = &str> {
        self.requirements.iter().filter_map(|it| it.rule.as_deref())
    }

    /// Whether its time has run out.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|deadline| now >= deadline)
    }
}

/// A tool as an edit may name it. The ledger keeps these, so that whoever decides can check an
/// edit without the agent's code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Offer {
    /// The tool.
    pub name: String,
    /// The JSON Schema of its arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub args_schema: Option<Json>,
    /// The arguments that every call must have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<String>,
    /// Whether its own policy lets a person choose its arguments.
    pub editable: bool,
    /// Whether it is emulated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub emulated: bool,
}
