//! Why a call did not give a result.

use std::fmt;

use leeway_core::drift::{InvalidCalibration, InvalidTeam, TreeError};
use leeway_core::effects::{CallError, DeclarationError, Notes, Refusal, UnknownTool};
use leeway_core::json::ArgumentsError;
use leeway_core::ledger::audit::AuditError;
use leeway_core::ledger::{InvalidRunId, Outcome, RunId};
use leeway_core::reviews::{DecisionError, InvalidReviewId, Review};
use leeway_embed::EmbedError;
use leeway_store::StoreError;

use crate::config::{ConfigError, SettingError};

/// Any error, as a tool, a model or an emulator may return it.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why something was not done. Each has a stable [`code`](Self::code), and a message that is fit
/// to give to the model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The call must not run.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A person must answer first. Make the call again once they have.
    #[error("review {} waits for a person: {}", .0.id, .0.question)]
    NeedsReview(Box<Review>),
    /// The tool, or one of its hooks, failed.
    #[error(transparent)]
    Tool(Box<Failure>),
    /// The model failed.
    #[error("the model call failed: {0}")]
    Model(Cause),
    /// No result could be made up. The real tool did not run.
    #[error("`{tool}` could not be emulated, and was not run: {cause}")]
    Emulation {
        /// The tool.
        tool: String,
        /// What went wrong.
        cause: Cause,
    },
    /// A callable of `interrupt_on` failed. The tool did not run.
    #[error("`{tool}` was not run, since its approval rule failed: {cause}")]
    Policy {
        /// The tool.
        tool: String,
        /// What went wrong.
        cause: Cause,
    },
    /// A [`CallLimit`](crate::middleware::CallLimit) is used up.
    #[error("the limit of {limit} calls to {what} is reached")]
    CallLimit {
        /// What is limited.
        what: String,
        /// The limit.
        limit: u64,
    },
    /// Another worker has the run.
    #[error("run `{run}` is held by {holder}; close it there, or wait for its lease to end")]
    RunBusy {
        /// The run.
        run: RunId,
        /// The worker's name.
        holder: String,
    },
    /// Another worker has taken the run over.
    #[error("another worker has taken over run `{0}`, so this one must stop")]
    LeaseLost(RunId),
    /// The run was closed, is at rest, or was opened before this process was forked.
    #[error("run `{0}` is not open in this process; open it again")]
    RunClosed(RunId),
    /// The run was erased. It no longer knows its effects, so it can never go on.
    #[error("run `{0}` was erased, and cannot be used again; start a run with another id")]
    RunErased(RunId),
    /// The run cannot be erased yet.
    #[error(
        "run `{0}` has an effect whose outcome is not known; resume the run, or answer its review \
        (see `leeway review list`), and try again"
    )]
    RunUnsettled(RunId),
    /// There is no such run.
    #[error("there is no run `{0}` in this store")]
    RunNotFound(RunId),
    /// The call names no tool, or lacks part of its key.
    #[error(transparent)]
    Call(#[from] CallError),
    /// The arguments are not a JSON object within the limits.
    #[error(transparent)]
    Arguments(#[from] ArgumentsError),
    /// A decision was not taken.
    #[error(transparent)]
    Decision(#[from] DecisionError),
    /// A setting, a declaration or an id is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The store failed. No write runs until it works again.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// An audit export is not to be trusted.
    #[error(transparent)]
    Audit(#[from] AuditError),
    /// A file other than the store could not be read or written.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was to be done.
        action: String,
        /// What the system reported.
        cause: std::io::Error,
    },
}

impl Error {
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }

    /// Whether the store cannot be used just now, so that a wait may go on.
    #[doc(hidden)]
    pub fn is_an_outage(&self) -> bool {
        matches!(self.code(), "store_unavailable" | "store_locked")
    }

    /// A name for it that is the same in every language and version.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Refused(refusal) => refusal.code(),
            Self::NeedsReview(_) => "needs_review",
            Self::Tool(_) => "tool_failed",
            Self::Model(_) => "model_failed",
            Self::Emulation { .. } => "emulation_failed",
            Self::Policy { .. } => "policy_failed",
            Self::CallLimit { .. } => "call_limit",
            Self::RunBusy { .. } => "run_busy",
            Self::LeaseLost(_) => "lease_lost",
            Self::RunClosed(_) => "run_closed",
            Self::RunErased(_) => "run_erased",
            Self::RunUnsettled(_) => "run_unsettled",
            Self::RunNotFound(_) => "run_not_found",
            Self::Call(CallError::UnknownTool(_)) => "unknown_tool",
            Self::Call(_) | Self::Arguments(_) => "invalid_arguments",
            Self::Decision(error) => error.code(),
            Self::Invalid(_) => "invalid_setting",
            Self::Store(error) => error.code(),
            Self::Audit(_) => "audit_failed",
            Self::Io { .. } => "io_failed",
        }
    }
}

impl From<UnknownTool> for Error {
    fn from(error: UnknownTool) -> Self {
        Self::Call(error.into())
    }
}

macro_rules! invalid_from {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::Invalid(error.to_string())
            }
        }
    )*};
}

invalid_from!(DeclarationError, InvalidRunId, InvalidReviewId, SettingError);
invalid_from!(InvalidCalibration, InvalidTeam, TreeError, EmbedError);

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        let cause = std::error::Error::source(&error).map(|cause| format!(": {cause}"));
        Self::Invalid(format!("{error}{}", cause.unwrap_or_default()))
    }
}

/// A tool that ran, and gave no result.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The tool.
    pub tool: String,
    /// How it ended.
    pub outcome: Outcome,
    /// The error that it returned, if it returned.
    pub cause: Option<Cause>,
    /// What the model is to be told beside the error.
    pub notes: Notes,
    /// Whether making the call again cannot repeat an effect. False only for a tool of no declared
    /// kind, whose failures the journal does not guard.
    pub safe_to_retry: bool,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let error = format!("`{}` failed: {}", self.tool, self.outcome.error().unwrap_or_default());
        f.write_str(&self.notes.around(&error))
    }
}

impl std::error::Error for Failure {}
