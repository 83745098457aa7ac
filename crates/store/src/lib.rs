//! Where Leeway keeps its ledgers: memory, SQLite, PostgreSQL, S3, Restate and RocksDB.
//!
//! A store is a [`Log`] with leases, which appends to a run if the run is still at the expected
//! position and lease. It may also have an [`Index`] of all runs, an [`Outbox`] for alerts, and an
//! [`Eraser`]. The first two read each run's summary, and tell notices from other events.
//! Callers use all four through [`Store`].
//!
//! Every method blocks, needs no async runtime, and may be called from any thread.
#![expect(unexpected_cfgs, reason = "`scripts/fuzz` sets `fuzzing`")]

#[doc(hidden)]
pub mod copy;
mod eraser;
mod error;
mod facade;
pub mod fork;
#[cfg(any(test, fuzzing))]
pub mod fuzzed;
mod index;
mod location;
mod log;
mod memory;
mod objects;
mod outbox;
mod path;
mod postgres;
mod restate;
mod rocksdb;
mod row;
mod s3;
mod settings;
mod sqlite;
mod threads;

pub use eraser::Eraser;
pub use error::{Fault, StoreError};
pub use facade::Store;
pub use index::{Changes, Index, Listing};
pub use location::Location;
pub use log::{Appended, Batch, Epoch, Lease, Log, RunInfo};
#[doc(hidden)]
pub use outbox::Delivered;
pub use outbox::{Claim, Notice, Outbox};
#[cfg(feature = "restate-service")]
#[doc(hidden)]
pub use restate::serve_restate;

/// Every kind of store that a URL can name.
const SCHEMES: &[location::Scheme] = &[
    memory::SCHEME,
    sqlite::SCHEME,
    postgres::SCHEME,
    s3::SCHEME,
    restate::SCHEME,
    rocksdb::SCHEME,
];

#[cfg(doctest)]
#[doc = include_str!("../../../docs/concepts/stores.md")]
struct Manual;
