//! What a tool says of itself, and the identity that this gives its calls.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CallError, Inference};
use crate::json::{Arguments, Json};
use crate::ledger::Digest;
use crate::reviews::Offer;
use crate::shared::{Normalize, Scope};

/// What running a tool does to the world.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    /// Nothing. It always runs again.
    ReadOnly,
    /// A write that is safe to repeat with the same arguments and idempotency key.
    Idempotent,
    /// A write that its `compensate` hook can undo.
    Compensatable,
    /// A write that cannot be taken back.
    Irreversible,
    /// A write that depends on what the tool has just read, so that a second run may do more.
    ReadThenWrite,
}

impl EffectKind {
    pub(super) fn is_unsafe_to_repeat(self) -> bool {
        !matches!(self, Self::ReadOnly | Self::Idempotent)
    }
}

impl fmt::Display for EffectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a tool says of itself.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Declaration {
    /// The name that calls use.
    pub name: String,
    /// What it does. With none, it is journalled as a write whose repeats run and whose errors are
    /// plain failures.
    pub effect: Option<EffectKind>,
    /// What it seems to do. This counts only where `effect` is not set.
    pub inferred: Option<Inference>,
    /// What it is for, as the model is told.
    pub description: Option<String>,
    /// The JSON Schema of its arguments.
    pub schema: Option<Json>,
    /// A more exact schema, by which calls are told apart. It is never stored or shown, so it may
    /// have defaults that are secret.
    #[doc(hidden)]
    pub types: Option<Json>,
    /// The JSON Schema of what it returns.
    pub result_schema: Option<Json>,
    /// The arguments that name the operation. With none, all of them do.
    pub key: Vec<String>,
    /// The arguments that may differ between two calls for the same operation.
    pub volatile: Vec<String>,
    /// Among which runs an operation happens once. With none, it is the run.
    pub scope: Option<Scope>,
    /// The operation's name, which other tools may share. With none, it is the tool's.
    pub operation: Option<String>,
    /// The differences that do not count in its key.
    pub normalize: Vec<Normalize>,
    /// How long a key holds across runs once its call is made. With none, it always does.
    pub keep_key: Option<Duration>,
    /// The arguments that are never stored.
    pub redact: Vec<String>,
    /// The parts of its result that are never stored.
    pub redact_result: Vec<String>,
    /// Whether the same irreversible call may be made twice on purpose while the run is open.
    pub repeatable: bool,
    /// Whether it has a `reconcile` hook.
    pub reconciles: bool,
    /// Whether its results are made up. Then neither it nor its hooks ever run.
    pub emulated: bool,
    /// Whether a person may edit a call to another tool into a call to this one.
    pub editable: bool,
    /// Whether it stands for a command inside other tools' calls, which no model calls by itself.
    #[doc(hidden)]
    pub is_a_command: bool,
}

impl Declaration {
    /// A tool that has declared nothing yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            effect: None,
            inferred: None,
            description: None,
            schema: None,
            types: None,
            result_schema: None,
            key: Vec::new(),
            volatile: Vec::new(),
            scope: None,
            operation: None,
            normalize: Vec::new(),
            keep_key: None,
            redact: Vec::new(),
            redact_result: Vec::new(),
            repeatable: false,
            reconciles: false,
            emulated: false,
            editable: true,
            is_a_command: false,
        }
    }

    /// Whether its calls change nothing, and so are not journalled.
    pub fn is_read_only(&self) -> bool {
        self.kind() == Some(EffectKind::ReadOnly)
    }

    /// Its declared kind, or else its inferred one.
    pub fn kind(&self) -> Option<EffectKind> {
        // A guess that it only reads must not switch off a scope that the user has set.
        let inferred = self.inferred.as_ref().map(|inferred| inferred.kind);
        self.effect.or(inferred.filter(|&kind| kind != EffectKind::ReadOnly || !self.is_shared()))
    }

    /// Whether its keys hold beyond one run.
    #[doc(hidden)]
    pub fn is_shared(&self) -> bool {
        self.scope.as_ref().is_some_and(|scope| *scope != Scope::Run)
    }

    /// The name of what its calls do.
    pub(crate) fn operation(&self) -> &str {
        self.operation.as_deref().unwrap_or(&self.name)
    }

    /// Whether it names operations as `other` does, which tools that share them must.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        fn set<T: Ord>(items: &[T]) -> BTreeSet<&T> {
            items.iter().collect()
        }
        set(&self.key) == set(&other.key)
            && set(&self.normalize) == set(&other.normalize)
            && self.scope.clone().unwrap_or_default() == other.scope.clone().unwrap_or_default()
    }

    /// Whether a repeat of a call is that same operation, and never one more.
    pub(super) fn runs_once(&self) -> bool {
        !self.key.is_empty()
            || self.is_shared()
            || (self.effect == Some(EffectKind::Irreversible) && !self.repeatable)
    }

    /// Whether a call that matches no effect may yet be an earlier one in other words: it is unsafe
    /// to repeat, cannot be undone, and has no key to tell.
    #[doc(hidden)]
    pub fn may_diverge(&self) -> bool {
        self.key.is_empty()
            && matches!(self.effect, Some(EffectKind::Irreversible | EffectKind::ReadThenWrite))
    }

    /// Whether any argument, or any part of its result, is never stored.
    #[doc(hidden)]
    pub fn redacts(&self) -> bool {
        !(self.redact.is_empty() && self.redact_result.is_empty())
    }

    pub(super) fn offer(&self) -> Offer {
        let name = self.name.clone();
        let args_schema = self.schema.clone();
        let key = self.key.clone();
        Offer { name, args_schema, key, editable: self.editable, emulated: self.emulated }
    }

    /// Which operation a call is: its key, or else its terms.
    ///
    /// This is worked out afresh in each attempt and never stored, so that a tool which gains or
    /// loses a `key` still recognises its recorded calls.
    pub(super) fn identity(&self, arguments: &Arguments) -> Digest {
        self.digest(arguments, |name| self.is_named_by(name))
    }

    /// Whether this argument says which operation a call is.
    #[doc(hidden)]
    pub fn is_named_by(&self, argument: &str) -> bool {
        if self.key.is_empty() {
            return !self.is_volatile(argument);
        }
        self.key.iter().any(|key| key == argument)
    }

    pub(super) fn is_volatile(&self, argument: &str) -> bool {
        self.volatile.iter().any(|volatile| volatile == argument)
    }

    pub(super) fn check_key(&self, arguments: &Arguments) -> Result<(), CallError> {
        let Some(argument) = self.key.iter().find(|key| !arguments.has(key)) else { return Ok(()) };
        Err(CallError::MissingKey { tool: self.name.clone(), argument: argument.clone() })
    }

    /// All that a call asks for, apart from its volatile arguments.
    pub fn terms(&self, arguments: &Arguments) -> Digest {
        self.digest(arguments, |name| !self.is_volatile(name))
    }

    fn digest(&self, arguments: &Arguments, counts: impl Fn(&str) -> bool) -> Digest {
        let members = arguments.members().filter(|(name, _)| counts(name));
        Digest::of_fields([self.operation()].into_iter().chain(members.flat_map(<[_; 2]>::from)))
    }

    pub(super) fn contradiction(&self) -> Option<&'static str> {
        use EffectKind::{Compensatable, Idempotent, ReadOnly};

        if self.name.is_empty() || self.name.contains(char::is_control) {
            Some("its name is empty or has a control character")
        } else if self.key.iter().any(|key| self.volatile.contains(key)) {
            Some("an argument cannot be both in `key` and `volatile`")
        } else if self.repeatable && !self.key.is_empty() {
            Some("a call with a `key` runs once, so it cannot be `repeatable`")
        } else if self.key.is_empty() && (self.operation.is_some() || !self.normalize.is_empty()) {
            Some("`operation` and `normalize` need a `key`")
        } else if self.operation().is_empty() || self.scope == Some(Scope::Label(String::new())) {
            Some("its `operation` or its `scope` is empty")
        } else if self.is_shared() && (self.repeatable || self.effect == Some(ReadOnly)) {
            Some("a call with a `scope` runs once, so it cannot be `repeatable` or read-only")
        } else if self.keep_key.is_some() && !self.is_shared() {
            Some("only a key with a `scope` beyond its run can be kept for a set time")
        } else if self.reconciles
            && matches!(self.effect, Some(ReadOnly | Idempotent | Compensatable))
        {
            Some("its kind recovers without `reconcile`, so the hook would never be asked")
        } else {
            None
        }
    }
}

/// A tool's declaration contradicts itself, or another's.
#[derive(Debug, thiserror::Error)]
#[error("tool `{tool}`: {why}")]
pub struct DeclarationError {
    /// The tool.
    pub tool: String,
    /// What is wrong.
    pub why: String,
}
