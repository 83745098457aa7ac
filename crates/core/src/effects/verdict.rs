//! What is to be done about a call.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Call, EffectId, Refusal};
use crate::json::Json;
use crate::ledger::{RunId, Timestamp};
use crate::loops::Alarm;
use crate::reviews::{Action, ReviewNumber};

const REPLAY: &str = "\n\n[This call had already run, and was not run again. Nothing new was done: that is its first result.]";
const REPLAY_OF_ANOTHER_RUN: &str = "\n\n[This call had already run, in another conversation or task, and was not run again. Nothing new was done: that is its first result.]";

/// A verdict, with what goes with it.
#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    /// What to do.
    pub verdict: Verdict,
    /// What the model is to be told beside the result.
    pub notes: Notes,
    /// Whether the events so far must be durable before the verdict is acted on.
    pub needs_sync: bool,
    /// The request for approval that governed the call.
    pub review: Option<ReviewNumber>,
}

/// What to do about a call.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// Do this, and report how it ended.
    Perform(Task),
    /// Give the caller this result, and run nothing.
    Answer(Json, Source),
    /// Another call is at work on this effect. Ask again when that ends.
    Busy(EffectId),
    /// A person must answer first.
    Wait(ReviewNumber),
    /// The call must not run.
    Refuse(Refusal),
}

/// Where a result comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// The tool ran.
    Tool,
    /// It is the sealed result of this effect. The [notes](Notes::first_run) say if it is another run's.
    Replayed(EffectId),
    /// A person answered in the tool's place.
    Person,
    /// It is made up, and the tool did not run.
    Emulated,
    /// Middleware answered in the tool's place.
    Middleware,
}

/// What the model is to be told beside a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Notes {
    /// The alarm that the call raised.
    pub alarm: Option<Alarm>,
    /// What ran instead, if a person edited the call.
    pub edited: Option<Action>,
    /// The run that made the call, if this is its result and that is another run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_run: Option<RunId>,
    /// What people have told the agent since its last result, each in words for the model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<String>,
    /// Whether that is only an earlier wording of the call, which a person approved.
    #[serde(skip)]
    pub(super) is_as_approved: bool,
    /// Whether the call is one that ran before, and this is its first result.
    #[serde(skip)]
    pub(super) is_replay: bool,
}

impl Notes {
    /// `result`, with the notes put in words around it.
    pub fn around(&self, result: &str) -> String {
        format!("{}{result}{}", self.before(), self.after())
    }

    /// The words that go before the result.
    #[doc(hidden)]
    pub fn before(&self) -> String {
        let Some(Action { name, args }) = &self.edited else { return String::new() };
        let did = if self.is_as_approved { "approved another wording of" } else { "edited" };
        format!("[A person {did} this call. What ran was `{name}` with {args}.]\n\n")
    }

    /// The words that go after it.
    #[doc(hidden)]
    pub fn after(&self) -> String {
        let replay = match (&self.first_run, self.is_replay) {
            (Some(_), _) => REPLAY_OF_ANOTHER_RUN,
            (None, true) => REPLAY,
            (None, false) => "",
        };
        let advice = self.alarm.as_ref().map(|alarm| format!("\n\n{}", alarm.advice));
        let messages: String = self.messages.iter().map(|it| format!("\n\n{it}")).collect();
        format!("{replay}{}{messages}", advice.unwrap_or_default())
    }
}

/// Work that the core leaves to its caller.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    /// What kind of work it is.
    pub work: Work,
    /// The tool and the arguments to do it with.
    pub call: Call,
    /// When its tool was let run, if that is known.
    pub(crate) began: Option<Timestamp>,
}

impl Task {
    /// That of an effect whose tool has started.
    #[doc(hidden)]
    pub fn of(effect: &super::Effect) -> Self {
        Self::new(Work::Execute(effect.id()), effect.intent.call(), Some(effect.started_at))
    }

    pub(super) fn new(work: Work, call: Call, began: Option<Timestamp>) -> Self {
        Self { work, call, began }
    }
}

/// A kind of task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Run a tool that changes nothing.
    Read,
    /// Make up a result. The tool must not run.
    Emulate,
    /// Run the effect's tool.
    Execute(EffectId),
    /// Run the effect's `compensate` hook, then ask again.
    Compensate(EffectId),
    /// Run the effect's `reconcile` hook, then ask again.
    Reconcile(EffectId),
}

impl Work {
    /// The effect that it is done on.
    pub fn effect(self) -> Option<EffectId> {
        match self {
            Self::Read | Self::Emulate => None,
            Self::Execute(id) | Self::Compensate(id) | Self::Reconcile(id) => Some(id),
        }
    }
}
