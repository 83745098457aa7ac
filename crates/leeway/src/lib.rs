//! Leeway supervises AI agents.

mod archive;
pub mod audit;
pub mod config;
pub mod conversation;
pub mod drift;
pub mod emulation;
mod error;
mod host;
pub mod judge;
pub mod middleware;
mod model;
#[doc(hidden)]
pub mod oversight;
pub mod policy;
mod privacy;
#[doc(hidden)]
pub mod relay;
mod repository;
mod run;
mod schema;
mod shared;
mod supervisor;
mod template;
mod tool;
#[doc(hidden)]
pub mod trace;
mod writer;

pub use error::{Cause, Error, Failure};
#[doc(hidden)]
pub use host::{day_of, now};
pub use leeway_core::effects::{Call, EffectKind, Inference, Notes, Origin, Refusal, Source};
pub use leeway_core::json::{Arguments, Json};
pub use leeway_core::ledger::{Labels, Outcome, RunId};
pub use leeway_core::reviews::{Decision, Review, ReviewId};
pub use leeway_core::shared::{Normalize, Scope};
pub use leeway_core::{control, json, ledger, loops, reviews, rules};
pub use leeway_embed as embeddings;
pub use leeway_formats::{ReadError, prune as prune_context};
pub use leeway_store as store;
#[doc(hidden)]
pub use repository::repository_name;
pub use run::{Begin, Context, Permit, Reply, Rollback, Run, RunOptions, Wait};
#[doc(hidden)]
pub use run::{Begun, check_labels, driver, ticket};
#[doc(hidden)]
pub use schema::ArgumentCheck;
pub use supervisor::{Builder, RunState, Supervisor};
pub use template::{Template, mustache_schema};
pub use tool::{Tool, ToolError};

pub mod erasure {
    //! What is left of a run that was erased.

    pub use leeway_core::privacy::Erasure;

    pub use crate::supervisor::erase::Erasures;
}

pub mod effects {
    //! Journalled tool calls, and where each stands.

    pub use leeway_core::effects::{
        CallError, Checkpoint, Declaration, Doubt, Effect, EffectId, EffectState, Intent, Journal,
        UnknownTool,
    };
}
