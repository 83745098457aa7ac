//! Finding the runs that a label stands for.

use leeway_core::ledger::Labels;
use leeway_store::{Listing, RunInfo};

use crate::{Error, Supervisor};

const PAGE: u32 = 1_000;

impl Supervisor {
    /// A page of the runs that have all of `labels`, the most recently created first.
    ///
    /// No store indexes labels, so it reads summaries until the page is full.
    #[doc(hidden)]
    pub fn runs_with_labels(
        &self,
        listing: &Listing,
        labels: &Labels,
    ) -> Result<Vec<RunInfo>, Error> {
        if labels.is_empty() {
            return self.runs(listing);
        }
        let has_all = |run: &RunInfo| {
            labels.iter().all(|(name, value)| run.summary.labels.get(name) == Some(value))
        };
        let wanted = listing.limit as usize;
        let mut rest = Listing { limit: PAGE, ..listing.clone() };
        let mut found = Vec::new();
        loop {
            let page = self.runs(&rest)?;
            let is_last = page.len() < PAGE as usize;
            rest.after = page.last().map(|run| run.id.clone());
            found.extend(page.into_iter().filter(has_all));
            if is_last || found.len() >= wanted {
                found.truncate(wanted);
                return Ok(found);
            }
        }
    }
}
