//! The one tool of a check, and how far the check goes.

use std::sync::Arc;

use leeway_core::effects::{Call, Declaration, EffectKind, Toolset};
use leeway_core::json::Arguments;
use leeway_core::reviews::{Ask, DecisionType, Gate};
use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    Keyed,
    Irreversible,
    Reconciled,
    ReadThenWrite,
    Compensatable,
    Idempotent,
    Undeclared,
    Gated,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostBug {
    RunsBeforeTheIntentIsStored,
    TakesAPausedWorkerForDead,
    KeepsACancelledCallsResult,
}

/// Something that must happen once, however it is worded.
pub type Operation = u8;

pub struct Setting {
    pub sort: Sort,
    pub tools: Arc<Toolset>,
    pub calls: u8,
    pub faults: u8,
    pub bug: Option<HostBug>,
}

impl Setting {
    pub fn new(sort: Sort, calls: u8, faults: u8) -> Self {
        let mut tool = Declaration::new("act");
        tool.effect = match sort {
            Sort::Keyed | Sort::Irreversible | Sort::Reconciled | Sort::Gated => {
                Some(EffectKind::Irreversible)
            }
            Sort::ReadThenWrite => Some(EffectKind::ReadThenWrite),
            Sort::Compensatable => Some(EffectKind::Compensatable),
            Sort::Idempotent => Some(EffectKind::Idempotent),
            Sort::Undeclared => None,
        };
        if matches!(sort, Sort::Keyed | Sort::Gated) {
            (tool.key, tool.volatile) = (vec!["order".into()], vec!["memo".into()]);
        }
        tool.reconciles = sort == Sort::Reconciled;
        tool.schema = Some(json!({"properties": {"order": {"type": "integer"}}}).into());
        // A gated call is made once to ask, and once more to run.
        let calls = calls + u8::from(sort == Sort::Gated);
        Self { sort, tools: Arc::new(Toolset::new([tool]).unwrap()), calls, faults, bug: None }
    }

    pub fn ask(&self) -> Option<Ask> {
        let allowed_decisions = DecisionType::ALL.to_vec();
        let gate = Ask::from(Gate { allowed_decisions, description: None, expires_after: None });
        (self.sort == Sort::Gated).then_some(gate)
    }

    pub fn is_keyed(&self) -> bool {
        matches!(self.sort, Sort::Keyed | Sort::Gated)
    }

    /// Whether asking again for a result that one has is promised to do nothing.
    pub fn runs_once(&self) -> bool {
        self.is_keyed() || matches!(self.sort, Sort::Irreversible | Sort::Reconciled)
    }

    /// The other wording spells the order anew, and has another memo where that is promised safe.
    pub fn call(&self, operation: Operation, is_reworded: bool) -> Call {
        let may_reword = self.runs_once() || self.sort == Sort::ReadThenWrite;
        let order = if is_reworded { json!(operation.to_string()) } else { json!(operation) };
        let memo = if is_reworded && may_reword { "rent for March" } else { "March rent" };
        Call::new("act", Arguments::of(&json!({"order": order, "memo": memo})).unwrap())
    }
}

pub fn operation_of(arguments: &Arguments) -> Operation {
    arguments.json().member("order").unwrap().as_prose().parse().unwrap()
}
