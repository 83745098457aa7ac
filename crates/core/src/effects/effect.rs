//! One journalled call, and the states that it passes through.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, EffectKind, Origin, Received};
use crate::json::{Arguments, Json};
use crate::ledger::{Outcome, Timestamp};
use crate::reviews::ReviewNumber;
use crate::shared::{HoldId, Holds};

/// An effect's place among those of its run, from 1.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct EffectId(pub u64);

impl fmt::Display for EffectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What is written down before a tool starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Intent {
    /// The effect.
    pub effect: EffectId,
    /// The tool.
    pub tool: String,
    /// The kind that the tool had declared, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<EffectKind>,
    /// The arguments that the tool is given.
    pub arguments: Arguments,
    /// What a binding converted them to, if that differs.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub received: Option<Received>,
    /// The same each time that this effect is tried, for the tool to pass on.
    pub idempotency_key: String,
    /// The id that the model gave the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// The effect whose tool made the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<EffectId>,
    /// The review in which a person approved it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<ReviewNumber>,
    /// The keys and limits that this try has taken.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holds: Option<Box<Holds>>,
    /// The JSON Schema of what its tool returns, unless an earlier intent in the run has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result_schema: Option<Json>,
}

impl Intent {
    /// The call that it was written down for.
    pub fn call(&self) -> Call {
        let call = Call::new(self.tool.clone(), self.arguments.clone());
        Call {
            id: self.call_id.clone(),
            parent: self.parent,
            received: self.received.clone(),
            origin: if self.parent.is_some() { Origin::Program } else { Origin::Model },
            ..call
        }
    }
}

/// Where an effect stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EffectState {
    /// Its tool has started.
    Running,
    /// It happened, and its result is sealed.
    Done,
    /// It did not happen.
    NotApplied,
    /// Its tool, which declared no kind, returned an error.
    Failed,
    /// It may have happened.
    Unknown {
        /// What kind of doubt there is.
        doubt: Doubt,
        /// The cause, in words.
        why: String,
    },
    /// Its `compensate` hook has started.
    Compensating,
    /// It was undone.
    Compensated,
}

/// Why an effect's outcome is unknown, as far as recovery cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Doubt {
    /// The tool has stopped, so what it did can be looked up or undone.
    Interrupted,
    /// The tool may be running still, so what has not happened may yet.
    MayBeRunning,
    /// An attempt to undo it failed.
    CompensationFailed,
}

/// A journalled call.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Effect {
    /// What was last written down before its tool started.
    pub intent: Intent,
    /// Where it stands.
    pub state: EffectState,
    /// Its result, if it was ever done.
    pub result: Option<Json>,
    /// The open review that asks about its outcome.
    pub review: Option<ReviewNumber>,
    /// What its worker reported after it had lost the run.
    pub late_result: Option<Outcome>,
    /// Its latest start's place among all the starts of the run, from 1.
    #[serde(skip)]
    pub(super) start: u64,
    /// When that was.
    #[serde(skip)]
    pub(crate) started_at: Timestamp,
    /// How often a person had spoken when the agent last got its result.
    #[serde(skip)]
    pub(super) person_turn: u64,
    /// How often the agent had restarted or been compacted by then.
    #[serde(skip)]
    pub(super) breaks: u64,
    /// The result of a try that was given up on, unless a person has decided since it came.
    #[serde(skip)]
    pub(super) late_success: Option<Json>,
    /// Whether its result was ever handed to a caller.
    #[serde(skip)]
    pub(super) delivered: bool,
    /// Whether it is being tried again although an earlier try may have worked.
    #[serde(skip)]
    pub(super) retried_in_doubt: bool,
    /// Whether its `compensate` hook has run since its tool last did.
    #[serde(skip)]
    pub(super) was_being_undone: bool,
    /// Whether its review was opened with no worker there, so that no hook has had its say.
    #[serde(skip)]
    pub(super) is_asked_by_a_bystander: bool,
    /// The effects that its tool asked for.
    #[serde(skip)]
    pub(super) children: Vec<EffectId>,
}

impl Effect {
    /// Its id.
    pub fn id(&self) -> EffectId {
        self.intent.effect
    }

    /// The effects that its tool asked for.
    #[doc(hidden)]
    pub fn children(&self) -> &[EffectId] {
        &self.children
    }

    /// When its tool last started.
    #[doc(hidden)]
    pub fn started_at(&self) -> Timestamp {
        self.started_at
    }

    /// Whether the world bears it, or may. One that does not stand is free to run again.
    pub fn stands(&self) -> bool {
        use EffectState::{Compensated, Failed, NotApplied};
        !matches!(self.state, NotApplied | Failed | Compensated)
    }

    /// Whether its tool, or its `compensate` hook, has started and not ended.
    pub fn is_in_flight(&self) -> bool {
        matches!(self.state, EffectState::Running | EffectState::Compensating)
    }

    /// Why its outcome is unknown, if it is.
    pub fn doubt(&self) -> Option<Doubt> {
        match self.state {
            EffectState::Unknown { doubt, .. } => Some(doubt),
            _ => None,
        }
    }

    /// What its latest try is known by in the ledgers of keys and limits.
    #[doc(hidden)]
    pub fn hold(&self) -> Option<HoldId> {
        self.intent.holds.as_ref().map(|holds| holds.id)
    }

    /// What it holds and has no use for, since it surely did not happen or was undone.
    #[doc(hidden)]
    pub fn unused_holds(&self) -> Option<Holds> {
        let mut holds =
            *self.intent.holds.clone().filter(|_| !self.stands() && self.outcome().is_none())?;
        // A tool of no declared kind may be tried again after an error, but may have spent its amount.
        if self.state == EffectState::Failed {
            holds.limits.clear();
        }
        Some(holds)
    }

    /// What it gave back, if a late result has since shown that it happened.
    #[doc(hidden)]
    pub fn wrongly_returned(&self) -> Option<Holds> {
        self.contradiction().and(self.intent.holds.as_deref()).cloned()
    }

    /// Its result, if it is known to have happened and has not been undone.
    pub(crate) fn outcome(&self) -> Option<&Json> {
        self.result.as_ref().filter(|_| self.state == EffectState::Done).or(self.contradiction())
    }

    /// The result of a try that turned out to have worked, although the effect counts as not made.
    pub(super) fn contradiction(&self) -> Option<&Json> {
        let is_denied = matches!(self.state, EffectState::NotApplied | EffectState::Failed);
        self.late_success.as_ref().filter(|_| is_denied)
    }

    pub(super) fn new(intent: Intent) -> Self {
        Self {
            intent,
            state: EffectState::Running,
            result: None,
            review: None,
            late_result: None,
            start: 0,
            started_at: Timestamp::default(),
            person_turn: 0,
            breaks: 0,
            late_success: None,
            delivered: false,
            retried_in_doubt: false,
            was_being_undone: false,
            is_asked_by_a_bystander: false,
            children: Vec::new(),
        }
    }

    pub(super) fn start(&mut self, intent: &Intent, start: u64, at: Timestamp) {
        self.retried_in_doubt =
            self.doubt().is_some() || intent.holds.as_ref().is_some_and(|it| it.in_doubt);
        self.intent = intent.clone();
        self.state = EffectState::Running;
        self.was_being_undone = false;
        self.start = start;
        self.started_at = at;
    }

    pub(super) fn end(&mut self, outcome: &Outcome) {
        self.state = match outcome {
            Outcome::Done(result) => {
                self.result = Some(result.clone());
                self.late_success = None;
                EffectState::Done
            }
            Outcome::NotApplied(_) if !self.retried_in_doubt => EffectState::NotApplied,
            Outcome::Failed(_) if self.intent.kind.is_none() => EffectState::Failed,
            Outcome::NotApplied(why) | Outcome::Failed(why) | Outcome::CutOff(why) => {
                unknown(Doubt::Interrupted, why)
            }
            Outcome::Abandoned(why) => unknown(Doubt::MayBeRunning, why),
        };
    }

    pub(super) fn end_compensation(&mut self, outcome: &Outcome) {
        self.was_being_undone = true;
        self.state = match outcome {
            Outcome::Done(_) => EffectState::Compensated,
            Outcome::NotApplied(why) | Outcome::Failed(why) => {
                unknown(Doubt::CompensationFailed, &format!("it could not be undone: {why}"))
            }
            Outcome::CutOff(why) => unknown(Doubt::Interrupted, why),
            Outcome::Abandoned(why) => unknown(Doubt::MayBeRunning, why),
        };
    }

    /// Takes a hook's or a person's word that it happened with this result, or did not.
    pub(super) fn settle(&mut self, result: Option<&Json>) {
        self.state = match result {
            Some(_) => EffectState::Done,
            // The other end may remember the idempotency key, so a new try needs a new effect.
            None if self.result.is_some() || self.doubt() == Some(Doubt::CompensationFailed) => {
                EffectState::Compensated
            }
            None => EffectState::NotApplied,
        };
        self.result = result.cloned();
        self.late_success.take_if(|_| result.is_some());
        self.delivered = false;
    }
}

fn unknown(doubt: Doubt, why: &str) -> EffectState {
    EffectState::Unknown { doubt, why: why.to_owned() }
}
