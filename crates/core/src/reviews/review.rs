//! A question for a person, and where it stands.

use std::fmt;
use std::str::FromStr;

use once_cell::race::OnceBox;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::terms::distinct;
use super::{Approval, Endorsement, Requirement, Ruling};
use crate::drift::Escalation;
use crate::effects::{EffectId, Received};
use crate::json::{Arguments, Json};
use crate::ledger::{Outcome, RunId, Timestamp};

/// A review's place among those of its run, from 1.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct ReviewNumber(pub u64);

/// Names a review in the whole store. It is written `RUN:NUMBER`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(into = "String")]
pub struct ReviewId {
    /// The run that asks.
    pub run: RunId,
    /// Which of its reviews this is.
    pub number: ReviewNumber,
}

/// The text is not a [`ReviewId`].
#[derive(Debug, thiserror::Error)]
#[error("a review's id is RUN:NUMBER, as `leeway review list` shows it")]
pub struct InvalidReviewId;

impl FromStr for ReviewId {
    type Err = InvalidReviewId;

    fn from_str(text: &str) -> Result<Self, InvalidReviewId> {
        let (run, number) = text.rsplit_once(':').ok_or(InvalidReviewId)?;
        match (run.parse(), number.parse()) {
            (Ok(run), Ok(number)) => Ok(Self { run, number: ReviewNumber(number) }),
            _ => Err(InvalidReviewId),
        }
    }
}

impl fmt::Display for ReviewId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.run, self.number.0)
    }
}

impl From<ReviewId> for String {
    fn from(id: ReviewId) -> Self {
        id.to_string()
    }
}

/// What a person is asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Question {
    /// May this call run?
    Approval(Approval),
    /// Did this effect happen?
    UnknownOutcome {
        /// The effect.
        effect: EffectId,
        /// Its tool.
        tool: String,
        /// Its arguments.
        arguments: Arguments,
        /// What the tool was given to pass on, and so what to look for at the other end.
        idempotency_key: String,
        /// Why nobody knows.
        why: String,
    },
    /// Is this call a recorded effect in other words, or a new one?
    Diverged {
        /// The tool.
        tool: String,
        /// The call's arguments.
        arguments: Arguments,
        /// The few recorded effects that are most like it, closest first.
        candidates: Vec<Candidate>,
    },
    /// The agent will not return to its goal. May it carry on (approve), what should it be told
    /// (respond), or must it stop (reject)?
    Drift(Escalation),
}

/// A recorded effect that a diverged call may be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Candidate {
    /// The effect.
    pub effect: EffectId,
    /// Its arguments.
    pub arguments: Arguments,
}

impl Question {
    /// The tool that it is about. Drift has none, so that is empty.
    pub fn tool(&self) -> &str {
        match self {
            Self::Approval(approval) => &approval.action.name,
            Self::UnknownOutcome { tool, .. } | Self::Diverged { tool, .. } => tool,
            Self::Drift(_) => "",
        }
    }

    /// The effect whose outcome it asks about.
    pub fn effect(&self) -> Option<EffectId> {
        if let Self::UnknownOutcome { effect, .. } = self { Some(*effect) } else { None }
    }

    /// The arguments of the call that it is about.
    pub fn arguments(&self) -> &Arguments {
        static NONE: OnceBox<Arguments> = OnceBox::new();
        match self {
            Self::Approval(approval) => &approval.action.args,
            Self::UnknownOutcome { arguments, .. } | Self::Diverged { arguments, .. } => arguments,
            Self::Drift(_) => {
                NONE.get_or_init(|| Box::new(Arguments::from_text("{}").expect("it is an object")))
            }
        }
    }
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approval(approval) => {
                write!(f, "`{}` needs approval", approval.action.name)?;
                let demanding = approval.requirements.iter().filter(|it| it.needs_authority());
                let people = distinct(demanding.map(ToString::to_string));
                if people.is_empty() { Ok(()) } else { write!(f, " by {}", people.join(" and ")) }
            }
            Self::UnknownOutcome { tool, why, .. } => {
                write!(f, "the outcome of `{tool}` is unknown ({why})")
            }
            Self::Diverged { tool, .. } => {
                write!(f, "this call to `{tool}` may be an earlier one in other words")
            }
            Self::Drift(escalation) => escalation.fmt(f),
        }
    }
}

/// Where a review stands.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReviewStatus {
    /// It waits for a person.
    Open,
    /// A person answered.
    Decided {
        /// When.
        at: Timestamp,
        /// Who decided what, and why.
        ruling: Ruling,
    },
    /// It needs no answer any more: the effect was safely run again, or undone.
    Withdrawn,
    /// Nobody answered in time.
    Expired,
}

/// A question for a person, and where it stands.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Review {
    /// Its id.
    pub id: ReviewId,
    /// When it was opened.
    pub opened_at: Timestamp,
    /// What is asked.
    pub question: Question,
    /// Where it stands.
    pub status: ReviewStatus,
    /// What the effect's worker reported after it had lost the run.
    pub late_result: Option<Outcome>,
    /// A number that changes whenever its evidence or its terms do. A ruling may name the one that
    /// its person saw.
    pub revision: u64,
    /// Whether it asks about an effect that was being undone, and so whether that still stands.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undoing: bool,
    /// The result that the effect had, before it was to be undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sealed_result: Option<Json>,
    /// The JSON Schema of what the effect's tool returns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_schema: Option<Json>,
    /// Those who have said that the call may run. After an edit, that is its editor alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approved_by: Vec<Endorsement>,
    /// The requirements that are not met, each with how many people it lacks and who they may be.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub still_needed: Vec<Requirement>,
    /// The review that has taken its place, since its edit or approval was not enough.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<ReviewNumber>,
    /// The requirements of a question about effects that needed authority.
    #[serde(skip)]
    pub(crate) inherited: Vec<Requirement>,
    /// The rules whose escalation is recorded.
    #[serde(skip)]
    pub(super) escalated: Vec<Option<String>>,
    /// What a diverged call was converted to.
    #[serde(skip)]
    pub(crate) received: Option<Received>,
    /// How many starts the run had seen by then. An answer says nothing about later ones.
    #[serde(skip)]
    pub(crate) starts_seen: u64,
    /// Whether the answer has been acted on.
    #[serde(skip)]
    pub(crate) used: bool,
    /// The effect that last started on the strength of this approval.
    #[serde(skip)]
    pub(crate) effect: Option<EffectId>,
    /// Whether that effect happened, or may have.
    #[serde(skip)]
    pub(crate) effect_stands: bool,
    /// The review in which people said that it did not.
    #[serde(skip)]
    pub(crate) denied_in: Option<ReviewNumber>,
    /// Whether the agent has moved on from an answer that no event says it has used.
    #[serde(skip)]
    pub(crate) is_known_to_the_agent: bool,
    #[serde(skip)]
    pub(super) is_dismissed: bool,
    /// The id of the call that got the answer, and how often a person had spoken by then.
    #[serde(skip)]
    pub(crate) answered: Option<(String, u64)>,
}

impl Review {
    pub(crate) fn new(id: ReviewId, question: Question, opened_at: Timestamp) -> Self {
        Self {
            id,
            opened_at,
            question,
            status: ReviewStatus::Open,
            late_result: None,
            // Starting from the time tells it from a deleted run's review of the same id.
            revision: opened_at.0,
            undoing: false,
            sealed_result: None,
            result_schema: None,
            approved_by: Vec::new(),
            still_needed: Vec::new(),
            follow_up: None,
            inherited: Vec::new(),
            escalated: Vec::new(),
            received: None,
            starts_seen: 0,
            used: false,
            effect: None,
            effect_stands: false,
            denied_in: None,
            is_known_to_the_agent: false,
            is_dismissed: false,
            answered: None,
        }
    }

    /// Whether it waits for a person.
    pub fn is_open(&self) -> bool {
        self.status == ReviewStatus::Open
    }

    /// The call that it asks about, if it is a request for approval.
    pub fn approval(&self) -> Option<&Approval> {
        match &self.question {
            Question::Approval(approval) => Some(approval),
            Question::UnknownOutcome { .. } | Question::Diverged { .. } | Question::Drift(_) => {
                None
            }
        }
    }

    /// Whether it is a request for approval whose time has run out.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.approval().is_some_and(|approval| approval.has_expired(now))
    }

    /// The effect's result, if its tool ever gave one.
    pub fn known_result(&self) -> Option<&Json> {
        match &self.late_result {
            Some(Outcome::Done(result)) => self.sealed_result.as_ref().or(Some(result)),
            _ => self.sealed_result.as_ref(),
        }
    }

    /// The answer, if a person gave one.
    pub fn ruling(&self) -> Option<&Ruling> {
        match &self.status {
            ReviewStatus::Decided { ruling, .. } => Some(ruling),
            ReviewStatus::Open | ReviewStatus::Withdrawn | ReviewStatus::Expired => None,
        }
    }
}
