//! What a worker waits for.

use super::ReviewId;
use crate::ledger::RunId;

/// The decisions that a worker waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Awaited {
    /// All of these reviews, until none is open.
    Reviews(Vec<ReviewId>),
    /// Any review of this run that was decided or has expired, and that its agent has yet to act on.
    Run(RunId),
    /// The same for every run in the store, except requests that have only lapsed.
    AnyRun,
}
