//! Ledgers that all runs share, and the keys and limits that are kept in them.

mod ledger;

pub(crate) use self::ledger::SharedLedger;

/// SEAM: lead
#[derive(Default)]
pub(crate) struct Tallies {}
