//! The ledger: a run's append-only, hash-chained events.
//!
//! Everything that Leeway knows of a run is derived from these. The serialised form of the types
//! here is the stored format, so each addition names the [version](FORMAT_VERSION) that it needs.

#[doc(hidden)]
pub mod audit;
mod chain;
mod digest;
mod event;
mod relayed;
mod run;
mod version;

pub use chain::Record;
#[doc(hidden)]
pub use chain::{Chain, ChainError};
pub use digest::Digest;
pub use event::{Entry, Event, Outcome, Step, Timestamp};
pub(crate) use relayed::Spending;
pub use relayed::{Fingerprint, Relayed, RelayedCall};
pub use run::{InvalidRunId, Labels, Process, RunId, SHARED_PREFIX, Summary, Worker};
pub use version::FORMAT_VERSION;
