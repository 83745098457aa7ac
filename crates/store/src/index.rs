//! Questions about all runs at once.

use leeway_core::ledger::{RunId, Summary, Timestamp};

use crate::{Fault, Notice, RunInfo, StoreError, row};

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

    /// The ledgers, shared ones too, that have had an event since an earlier answer gave `cursor`.
    ///
    /// It may give more than those. An index that cannot tell need not have this method, and a
    /// console then lists every run for each page.
    fn changes(&self, _cursor: Option<&str>) -> Result<Changes, StoreError> {
        Ok(Changes::default())
    }

    /// Every shared ledger whose id begins with `prefix`. The console's limits and keys need it.
    fn shared(&self, _prefix: &str) -> Result<Vec<RunInfo>, StoreError> {
        let why = "its index does not list shared ledgers";
        Err(StoreError::new(Fault::Unsupported, std::any::type_name::<Self>(), why))
    }
}

/// What has changed in a store.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Changes {
    /// The ledgers as they are now. With none, any may have changed.
    pub ledgers: Option<Vec<RunInfo>>,
    /// Where the next question starts.
    pub cursor: Option<String>,
}

impl Changes {
    /// What has changed up to `cursor`.
    pub fn new(ledgers: Option<Vec<RunInfo>>, cursor: String) -> Self {
        Self { ledgers, cursor: Some(cursor) }
    }
}

/// Which runs to list.
#[derive(Clone, Debug)]
pub struct Listing {
    /// Only those with an open review, or an effect whose outcome is not known.
    pub unsettled: bool,
    /// Only those with an alarm.
    pub alarmed: bool,
    /// Only those whose id or goal holds each word of this text, in any letter case.
    pub search: String,
    /// The last run of the page before.
    pub after: Option<RunId>,
    /// How many at most.
    pub limit: u32,
}

impl Listing {
    /// A test of whether a run meets its conditions.
    pub(crate) fn admission(&self) -> impl Fn(&RunId, &Summary) -> bool {
        let sought = row::sought(self);
        move |run, summary| {
            let has_all = |words: String| sought.iter().all(|word| words.contains(word));
            (!self.unsettled || summary.is_unsettled())
                && (!self.alarmed || summary.alarms > 0)
                && (sought.is_empty() || has_all(row::words(run, summary)))
        }
    }
}

impl Default for Listing {
    fn default() -> Self {
        Self { unsettled: false, alarmed: false, search: String::new(), after: None, limit: 100 }
    }
}
