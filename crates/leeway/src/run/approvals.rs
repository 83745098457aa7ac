//! Asking people about a turn's calls before any of them is made.

use leeway_core::effects::Call;
use leeway_core::reviews::ApprovalRequest;

use super::Run;
use crate::{Error, host};

impl Run {
    /// Asks a person about all of a turn's calls that need approval, at once and before any runs.
    /// Answer with [`Supervisor::decide_all`](crate::Supervisor::decide_all), then make the calls.
    pub fn request_approvals(&self, calls: &[Call]) -> Result<ApprovalRequest, Error> {
        let calls = calls.iter().map(|call| self.asks_of(call)).collect::<Result<Vec<_>, _>>()?;
        // Reading goes on whatever becomes of the store. A write meets the failure when it is made.
        let is_ungated = calls.iter().all(|(_, asks)| asks.is_empty());
        if is_ungated && self.open.state()?.is_failing {
            return Ok(ApprovalRequest::of([]));
        }
        let mut state = self.whole_state()?;
        let reviews = state.attempt.effects.request_approvals(&calls, host::now())?;
        let journal = state.attempt.journal();
        let request = ApprovalRequest::of(reviews.into_iter().filter_map(|it| journal.review(it)));
        drop(state);
        if !request.reviews().is_empty() {
            self.open.flush()?;
        }
        Ok(request)
    }
}
