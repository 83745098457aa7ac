//! Effects: tool calls that must not happen twice without a person's word.
//!
//! A [`Journal`] is what a run's events add up to. An [`Attempt`] is the journal in the hands of
//! the run's one writer: it gives a [`Verdict`] on each call, and produces the events that must be
//! durable before the verdict is acted on.

mod attempt;
mod call;
mod claims;
mod declaration;
mod effect;
mod handovers;
mod in_flight;
mod inference;
mod journal;
mod likeness;
mod matching;
mod reading;
mod recall;
mod recovery;
mod rehearsals;
mod rivals;
mod snapshot;
mod spoken;
mod toolset;
mod traces;
mod verdict;
mod watch;

pub use attempt::{Attempt, Fate, Opening};
pub use call::{Call, CallError, Origin, Refusal};
pub use claims::Checkpoint;
pub use declaration::{Declaration, DeclarationError, EffectKind};
pub use effect::{Doubt, Effect, EffectId, EffectState, Intent};
pub use inference::Inference;
pub use journal::Journal;
pub use reading::Received;
pub use snapshot::Snapshot;
pub use toolset::{Fit, Toolset, UnknownTool};
pub use verdict::{Judgement, Notes, Source, Task, Verdict, Work};
