//! Asking people about a turn's calls before any of them is made.

use leeway_core::effects::Call;
use leeway_core::reviews::{ApprovalRequest, Ask, Review};

use super::{Begin, Run};
use crate::privacy::Redaction;
use crate::{Error, host};

impl Run {
    /// Asks a person about all of a turn's calls that need approval, at once and before any runs.
    /// Answer with [`Supervisor::decide_all`](crate::Supervisor::decide_all), then make the calls.
    pub fn request_approvals(&self, calls: &[Call]) -> Result<ApprovalRequest, Error> {
        // Each call of a halted run is refused when it is made.
        if self.halted()?.is_some() {
            return Ok(ApprovalRequest::of([]));
        }
        let asked = calls.iter().map(|call| self.asks_of(call)).collect::<Result<Vec<_>, _>>()?;
        // Reading goes on whatever becomes of the store. A write meets the failure when it is made.
        let is_ungated = asked.iter().all(|(_, asks)| asks.is_empty());
        if is_ungated && self.open.state()?.is_failing {
            return Ok(ApprovalRequest::of([]));
        }
        let mut edits = Vec::new();
        for (call, (masked, asks)) in calls.iter().zip(&asked).filter(|(_, it)| !it.1.is_empty()) {
            edits.extend(self.asks_of_edit(call, masked, asks)?);
        }
        let mut state = self.whole_state()?;
        let reviews = state.attempt.effects.request_approvals(&asked, &edits, host::now())?;
        let journal = state.attempt.journal();
        let request = ApprovalRequest::of(reviews.into_iter().filter_map(|it| journal.review(it)));
        drop(state);
        if !request.reviews().is_empty() {
            self.open.flush()?;
        }
        Ok(request)
    }

    /// Takes back a call whose approval was dismissed just before its intent was stored.
    pub(super) fn unless_dismissed(&self, begin: Begin, review: Option<&Review>) -> Option<Begin> {
        let is_dismissed = |review: &Review| {
            let Ok(state) = self.open.last_state() else { return false };
            state.attempt.journal().review(review.id.number).is_some_and(Review::is_dismissed)
        };
        match begin {
            Begin::Run(permit) if review.is_some_and(is_dismissed) => {
                permit.withdraw("it was not started, since its approval was dismissed".into());
                None
            }
            begin => Some(begin),
        }
    }

    /// What people have made of `call`, if they have changed it, with what that would stop to ask.
    fn asks_of_edit(
        &self,
        call: &Call,
        masked: &Call,
        asks: &[Ask],
    ) -> Result<Option<(Call, Vec<Ask>)>, Error> {
        let proposal = self.whole_state()?.attempt.propose(masked, host::now())?;
        let edit = proposal.call();
        if !proposal.would_run() || edit == masked {
            return Ok(None);
        }
        let (_, redaction) = Redaction::mask(self, call)?;
        let revealed = redaction.reveal(self, edit)?;
        let mut findings = self.rule_on(&revealed, edit)?;
        findings.asks.extend(Ask::outlasting_an_edit(asks));
        Ok(findings.denial.is_none().then(|| (edit.clone(), findings.asks)))
    }
}
