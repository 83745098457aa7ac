//! Questions about all runs at once.

use leeway_core::ledger::{RunId, Timestamp};

use crate::{Notice, RunInfo, StoreError};

/// Finds runs and alarms without reading every ledger. Listings, the inbox and retention need it.
pub trait Index {
    /// A page of runs, the most recently created first. Ledgers that all runs share, whose ids
    /// begin with `leeway://`, are left out.
    fn runs(&self, listing: &Listing) -> Result<Vec<RunInfo>, StoreError>;

    /// Up to `limit` of the alarms of all runs from `since` on, the latest first.
    fn alarms(&self, since: Timestamp, limit: u32) -> Result<Vec<Notice>, StoreError>;

    /// Deletes up to `limit` runs whose last event is older than `before`, and says how many.
    ///
    /// It never deletes one that is [unsettled](leeway_core::ledger::Summary::is_unsettled), or
    /// whose lease is running.
    fn forget(&self, before: Timestamp, limit: u32) -> Result<u64, StoreError>;
}

/// Which runs to list.
#[derive(Clone, Debug)]
pub struct Listing {
    /// Only those with an open review, or an effect whose outcome is not known.
    pub unsettled: bool,
    /// Only those with an alarm.
    pub alarmed: bool,
    /// Only those whose id or goal holds this text, in any letter case.
    pub search: String,
    /// The last run of the page before.
    pub after: Option<RunId>,
    /// How many at most.
    pub limit: u32,
}

impl Default for Listing {
    fn default() -> Self {
        Self { unsettled: false, alarmed: false, search: String::new(), after: None, limit: 100 }
    }
}
