//! A call, and the reasons not to run it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{EffectId, Received, UnknownTool};
use crate::control::Halt;
use crate::json::{Arguments, Json};
use crate::loops::Alarm;
use crate::reviews::Action;

pub(crate) const LOOP_BLOCKED: &str = "loop_blocked";
pub(crate) const DENIED: &str = "denied";
pub(crate) const DUPLICATE: &str = "duplicate";
pub(crate) const CONFLICT: &str = "conflict";

/// Whether the loop checks take a refusal with this code for a result. Any other is no call to them.
pub(crate) fn counts_as_a_turn(code: &str) -> bool {
    [DUPLICATE, CONFLICT, DENIED].contains(&code)
}

/// An agent's request to run a tool.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// The tool.
    pub tool: String,
    /// Its arguments.
    pub arguments: Arguments,
    /// The id that the model gave it. Delivered again with the same id and arguments, it is the
    /// same effect.
    pub id: Option<String>,
    /// The effect whose tool makes it.
    pub parent: Option<EffectId>,
    /// Who wants it, which decides whether it counts towards a loop.
    pub origin: Origin,
    /// What its tool will be given, if a binding converts the arguments.
    #[doc(hidden)]
    pub received: Option<Received>,
    /// Stands for its caller, who [gives it up](super::EffectGuard::give_up) on ceasing to wait.
    #[doc(hidden)]
    pub ticket: Option<u64>,
    /// Where it is made, unless that is in this process's folder.
    #[doc(hidden)]
    pub folders: Option<Arc<Folders>>,
}

/// Where an agent makes a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct Folders {
    /// The folder that the agent was started in.
    pub project: PathBuf,
    /// The folder that it has gone to since.
    pub current: PathBuf,
}

/// Who wants a call made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The model. Only its calls can go in circles.
    Model,
    /// Middleware, trying the model's call again after a failure. It counts only if it works.
    Retry,
    /// A tool, or other code. It is never counted or blocked.
    Program,
}

impl Call {
    /// A call with no id.
    pub fn new(tool: impl Into<String>, arguments: Arguments) -> Self {
        let (id, parent, received, ticket, folders) = Default::default();
        Self {
            tool: tool.into(),
            arguments,
            id,
            parent,
            origin: Origin::Model,
            received,
            ticket,
            folders,
        }
    }

    /// The same call, under the id that the model gave it.
    #[must_use]
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// What it was converted to, unless its arguments say the same.
    pub(super) fn conversion(&self) -> Option<Received> {
        self.received.clone().filter(|it| it.masked || it.values != self.arguments)
    }

    pub(crate) fn edited(&self, action: &Action) -> Self {
        let tool = action.name.clone();
        let arguments = action.args.clone();
        Self { tool, arguments, received: self.received_after(action), ..self.clone() }
    }

    /// An argument that an edit leaves alone is converted as before.
    fn received_after(&self, edit: &Action) -> Option<Received> {
        let received = self.received.as_ref().filter(|_| edit.name == self.tool)?;
        let mut values: BTreeMap<String, Json> = edit.args.json().parse().ok()?;
        let mut converted: BTreeMap<String, Json> = received.values.json().parse().ok()?;
        let before: BTreeMap<_, _> = self.arguments.members().collect();
        for (name, _) in edit.args.members().filter(|(name, it)| before.get(name) == Some(it)) {
            values.extend(converted.remove_entry(name));
        }
        Some(Received { values: Arguments::of(&values).ok()?, masked: received.masked })
    }
}

/// Why a call must not run. The message is fit to give to the model.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The call would only go on with a loop.
    #[error("{}", .0.advice)]
    LoopBlocked(Box<Alarm>),
    /// A person refused the call.
    #[error("`{tool}` was not run: a person rejected the call{}", .message.as_ref().map(|text| format!(": {text}")).unwrap_or_default())]
    Rejected {
        /// The tool.
        tool: String,
        /// What they want the model to know.
        message: Option<String>,
    },
    /// Nobody approved the call in time, and its rule takes that for a rejection.
    #[error("`{tool}` was not run: it was rejected, since nobody approved it in time")]
    Expired {
        /// The tool.
        tool: String,
    },
    /// The same irreversible call was already made, and no person has spoken since.
    #[error(
        "`{tool}` already ran with these arguments, and was not run again. It returned: {result}"
    )]
    Duplicate {
        /// The tool.
        tool: String,
        /// The first call.
        effect: EffectId,
        /// What that returned.
        result: Json,
    },
    /// A command in the call happens once, and has been run. So none of the call runs.
    #[error("`{command}` is already done, so {}. The first time, it returned: {}", match .is_alone {
        true => "it was not run again",
        false => "nothing in this call was run; make it again without that command",
    }, .result.as_prose())]
    AlreadyDone {
        /// The command, as the settings name it.
        command: String,
        /// Whether the call has no other command.
        is_alone: bool,
        /// What the call returned that ran it.
        result: Json,
    },
    /// The call's key names a recorded effect, and its other arguments differ.
    #[error(
        "`{tool}` was not run: it was already called for the same operation with other arguments, {recorded}"
    )]
    Conflict {
        /// The tool.
        tool: String,
        /// The recorded effect.
        effect: EffectId,
        /// Its arguments.
        recorded: Arguments,
    },
    /// Another run has the call's key, and there is no result to give.
    #[error("`{tool}` was not run: {} (key {key})", match .is_done {
        true => "it was already done in an earlier run, whose record is no longer kept",
        false => "another run has begun the same operation, and has yet to say how it ended",
    })]
    KeyHeld {
        /// The tool.
        tool: String,
        /// The key's id, by which a person can release it.
        key: String,
        /// Whether the operation was done.
        is_done: bool,
    },
    /// A rule denies the call, or it would pass a limit.
    #[error("`{tool}` was not run, since `{rule}` denies it: {why}")]
    Denied {
        /// The tool.
        tool: String,
        /// The name of the rule or the limit.
        rule: String,
        /// Its reason.
        why: String,
    },
    /// A person has paused or stopped the run.
    #[error(transparent)]
    Halted(Box<Halt>),
    /// A tool asked for the very effect that it is carrying out, and would wait for ever.
    #[error("`{tool}` was not run: the call comes from inside the same call")]
    Recursive {
        /// The tool.
        tool: String,
    },
}

impl Refusal {
    /// A name for it that is the same in every language and version.
    pub fn code(&self) -> &'static str {
        match self {
            Self::LoopBlocked(_) => LOOP_BLOCKED,
            Self::Rejected { .. } | Self::Expired { .. } => "rejected",
            Self::Duplicate { .. } | Self::AlreadyDone { .. } => DUPLICATE,
            Self::Conflict { .. } => CONFLICT,
            Self::KeyHeld { .. } => "key_held",
            Self::Denied { .. } => DENIED,
            Self::Halted(halt) => halt.code(),
            Self::Recursive { .. } => "recursive",
        }
    }
}

/// A call that cannot be judged. It did not run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// It names no tool.
    #[error(transparent)]
    UnknownTool(#[from] UnknownTool),
    /// It lacks part of its key, so which operation it is cannot be told.
    #[error("`{tool}` needs the argument `{argument}`, which is part of its key")]
    MissingKey {
        /// The tool.
        tool: String,
        /// The argument that is missing or null.
        argument: String,
    },
    /// Its run lacks the label that is its tool's scope.
    #[error("`{tool}` was not run: its scope is the label `{label}`, which this run does not have")]
    MissingLabel {
        /// The tool.
        tool: String,
        /// The label.
        label: String,
    },
    /// It has a placeholder in the place of a value, which is not known here or would be stored.
    #[error(
        "`{tool}` cannot be given a `[redacted:…]` placeholder, and its value was never stored; \
        make the call with the value itself"
    )]
    Redacted {
        /// The tool.
        tool: String,
    },
    /// It gives one name two values, so which operation it is cannot be told.
    #[error("`{tool}` was not run: its arguments give one name two different values")]
    Ambiguous {
        /// The tool.
        tool: String,
    },
}
