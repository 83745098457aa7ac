//! One call, and how it ended.

use crate::effects::{Effect, EffectId, EffectState};
use crate::json::Json;
use crate::ledger::{Outcome, RelayedCall, RunId};

/// A call, with all that is known of it by now.
#[derive(Clone, Debug)]
pub struct ToldCall {
    /// From 1.
    pub number: usize,
    /// Its tool. It is empty if the gateway saw only the result.
    pub tool: String,
    /// Its arguments, if they were kept. An excerpt is a string.
    pub arguments: Option<Json>,
    /// Its result, if it has one that was kept.
    pub result: Option<Json>,
    /// Its error, the code of its refusal, or the cause of the doubt that there is or was.
    pub why: Option<String>,
    /// How it ended.
    pub ending: Ending,
    /// The effect that it was a try of, or that it was answered with.
    pub effect: Option<EffectId>,
    /// The other run, and the effect there, whose result it was given.
    pub made_in: Option<(RunId, EffectId)>,
    /// Whether it lies between the start of a loop and that loop's last call.
    pub is_in_loop: bool,
    /// The earlier call with its tool, its arguments and its result.
    pub repeats: Option<usize>,
    /// The latest earlier call with its tool and its arguments.
    pub(super) earlier: Option<usize>,
}

/// How a call ended, or where it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It gave a result, or has been found to have happened.
    Done,
    /// It has started.
    Running,
    /// It gave an error, and nothing is in doubt.
    Failed,
    /// It surely did not happen.
    NotApplied,
    /// It may have happened.
    Unknown,
    /// Its `compensate` hook has started.
    BeingUndone,
    /// It happened, or may have, and was undone.
    Undone,
    /// It was not let through.
    Refused,
    /// It did not run, and got an earlier result.
    Replayed,
    /// It did not run, and got a result that was made up.
    Emulated,
}

impl Ending {
    /// That of an effect's latest try.
    pub fn of(effect: &Effect) -> Self {
        match effect.state {
            _ if effect.outcome().is_some() => Self::Done,
            EffectState::Done => Self::Done,
            EffectState::Running => Self::Running,
            EffectState::NotApplied => Self::NotApplied,
            EffectState::Failed => Self::Failed,
            EffectState::Unknown { .. } => Self::Unknown,
            EffectState::Compensating => Self::BeingUndone,
            EffectState::Compensated => Self::Undone,
        }
    }
}

impl ToldCall {
    pub(super) fn new(number: usize, tool: &str, arguments: Option<Json>) -> Self {
        Self {
            number,
            tool: tool.into(),
            arguments,
            result: None,
            why: None,
            ending: Ending::Done,
            effect: None,
            made_in: None,
            is_in_loop: false,
            repeats: None,
            earlier: None,
        }
    }

    pub(super) fn relayed(number: usize, seen: &RelayedCall) -> Self {
        let arguments = seen.arguments.as_deref().filter(|text| !text.is_empty());
        let arguments = arguments.map(|text| Json::from_text(text).unwrap_or_else(|_| text.into()));
        Self {
            result: seen.result.as_deref().map(Json::from),
            ending: if seen.failed { Ending::Failed } else { Ending::Done },
            ..Self::new(number, &seen.tool, arguments)
        }
    }

    pub(super) fn end(&mut self, outcome: &Outcome, is_emulated: bool) {
        self.why = outcome.error().map(Into::into);
        self.ending = match outcome {
            _ if is_emulated => Ending::Emulated,
            Outcome::Done(_) => Ending::Done,
            _ => Ending::Failed,
        };
        if let Outcome::Done(result) = outcome {
            self.result = Some(result.clone());
        }
    }

    pub(super) fn take_state_of(&mut self, effect: &Effect) {
        self.effect = Some(effect.id());
        self.ending = Ending::of(effect);
        self.result = effect.outcome().or(effect.result.as_ref()).cloned().or(self.result.take());
        if let EffectState::Unknown { why, .. } = &effect.state {
            self.why = Some(why.clone());
        }
    }
}
