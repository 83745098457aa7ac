//! Effects: tool calls that must not happen twice without a person's word.
//!
//! A [`Journal`] is what a run's events add up to. An [`EffectGuard`] is the journal in the hands of
//! the run's one writer: it gives a [`Verdict`] on each call, and produces the events that must be
//! durable before the verdict is acted on. Nothing here judges loops or drift.

mod call;
mod claims;
mod clearance;
mod declaration;
mod effect;
mod emulated;
mod facts;
mod guard;
mod in_flight;
mod inference;
mod journal;
mod key_name;
mod likeness;
mod matching;
mod person_turns;
mod plan;
mod proposal;
mod reading;
mod recovery;
mod review_index;
mod rivals;
mod tickets;
mod toolset;
mod traces;
mod verdict;

pub(crate) use call::{CONFLICT, DENIED, DUPLICATE, LOOP_BLOCKED, counts_as_a_turn};
pub use call::{Call, CallError, Folders, Origin, Refusal};
pub use claims::Checkpoint;
pub use declaration::{Declaration, DeclarationError, EffectKind};
pub use effect::{Doubt, Effect, EffectId, EffectState, Intent};
pub use facts::Facts;
pub use guard::{EffectGuard, Fate, Opening};
pub use in_flight::may_be_in_flight;
pub use inference::Inference;
pub use journal::Journal;
pub use key_name::KeyName;
pub use proposal::Proposal;
pub use reading::Received;
pub use toolset::{Fit, Toolset, UnknownTool};
pub(crate) use traces::Traces;
pub use verdict::{Judgement, Notes, Source, Task, Verdict, Work};
