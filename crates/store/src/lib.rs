//! Where Leeway keeps its ledgers: memory, SQLite and PostgreSQL.
//!
//! A store is a [`Log`] with leases, which appends to a run if the run is still at the expected
//! position and lease. It may also have an [`Index`] of all runs, an [`Outbox`] for alerts, and an
//! [`Eraser`]. The first two read each run's summary, and tell notices from other events.
//! Callers use all four through [`Store`].
//!
//! Every method blocks, needs no async runtime, and may be called from any thread.

mod eraser;
mod error;
mod facade;
pub mod fork;
mod index;
mod location;
mod log;
mod memory;
mod outbox;
mod postgres;
mod row;
mod sqlite;

pub use eraser::Eraser;
pub use error::{Fault, StoreError};
pub use facade::Store;
pub use index::{Changes, Index, Listing};
pub use location::Location;
pub use log::{Appended, Batch, Epoch, Lease, Log, RunInfo};
pub use outbox::{Claim, Notice, Outbox};

/// Every kind of store that a URL can name.
const SCHEMES: &[location::Scheme] = &[memory::SCHEME, sqlite::SCHEME, postgres::SCHEME];

#[cfg(doctest)]
#[doc = include_str!("../../../docs/stores.md")]
struct Manual;
