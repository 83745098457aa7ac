//! The ledger: a run's append-only, hash-chained events.
//!
//! Everything that Leeway knows of a run is derived from these. The serialised form of the types
//! here is the stored format, so a change to it is a change of [`FORMAT_VERSION`].

pub mod audit;
mod chain;
mod digest;
mod event;
mod relayed;
mod run;

pub use chain::{Chain, ChainError, FORMAT_VERSION, Record};
pub use digest::Digest;
pub use event::{Entry, Event, Outcome, Step, Timestamp};
pub(crate) use relayed::Spending;
pub use relayed::{Fingerprint, Relayed, RelayedCall};
pub use run::{InvalidRunId, Process, RunId, Summary, Worker};
