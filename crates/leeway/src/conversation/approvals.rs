//! Answers that a person gave in a framework, where they were shown the call and not its review.

use leeway_core::effects::Call;
use leeway_core::reviews::{Action, Channel, Decision, DecisionType, Review};

use super::Conversation;
use crate::{Error, host};

impl Conversation {
    /// Records that `by` approved `call` as it is, and returns the call to make.
    ///
    /// With `may_edit`, arguments other than those that were asked about are the person's edit.
    /// Without it they may be forged, and only a request that is open already can be approved.
    ///
    /// The answer is marked as one from a [chat](Channel::Chat). That is an error for a request that
    /// needs a role or several people, or shows a limit, and where the settings refuse the channel.
    pub fn record_approval(&self, call: Call, by: &str, may_edit: bool) -> Result<Call, Error> {
        self.record_approval_via(Channel::Chat, call, by, may_edit)
    }

    /// The same, for an answer that came through another channel.
    #[doc(hidden)]
    pub fn record_approval_via(
        &self,
        channel: Channel,
        call: Call,
        by: &str,
        may_edit: bool,
    ) -> Result<Call, Error> {
        let Some(review) = self.request_behind(&call, may_edit)? else { return Ok(call) };
        let Some(asked) = review.approval() else { return Ok(call) };
        let is_own = asked.call_id == call.id;
        let masked = self.run.masked(&call)?;
        let fit = self.run.supervisor().rules().toolset.fit(&masked, asked);
        let edits = may_edit && (is_own || asked.allowed_decisions.contains(&DecisionType::Edit));
        let decision = if fit.is_exact || (fit.has_terms && !is_own && !edits) {
            Decision::Approve
        } else if edits {
            let action = Action { name: call.tool.clone(), args: masked.arguments };
            Decision::Edit { action }
        } else {
            return Ok(call);
        };
        // An approval that comes too late counts for nothing.
        if review.is_open() && !review.has_expired(host::now()) {
            self.run.supervisor().decide(&review.id, decision.by(by).via(channel))?;
        }
        let mut asked_about = call;
        if !fit.is_exact {
            asked_about.arguments = asked.action.args.clone();
            asked_about.received = asked.received.clone();
        }
        Ok(asked_about)
    }

    /// Records that `by` rejected a call. A framework never makes it, so its review would stay open.
    pub fn record_rejection(
        &self,
        call_id: &str,
        by: &str,
        why: Option<&str>,
    ) -> Result<(), Error> {
        for review in self.run.open_reviews()? {
            if review.approval().is_some_and(|it| it.call_id.as_deref() == Some(call_id)) {
                let decision = Decision::Reject { message: why.map(Into::into) };
                self.run.supervisor().decide(&review.id, decision.by(by).via(Channel::Chat))?;
            }
        }
        Ok(())
    }

    /// The request that was opened for this very call, or else the open one of its operation.
    fn request_behind(&self, call: &Call, may_open: bool) -> Result<Option<Review>, Error> {
        let reviews = self.run.reviews()?;
        let is_own = |review: &&Review| {
            // A follow-up is about what others have made of the call, which the framework never showed.
            let asked = review.approval().filter(|it| it.follows.is_none());
            asked.is_some_and(|it| it.call_id == call.id && it.action.name == call.tool)
        };
        // Some providers reuse ids.
        let mut own = reviews.iter().filter(is_own);
        if let Some(review) = own.clone().find(|it| it.is_open()).or_else(|| own.next()) {
            return Ok(Some(review.clone()));
        }
        let request = self.run.request_approvals(std::slice::from_ref(call))?;
        let is_its = |review: &Review| {
            request.reviews().contains(&review.id)
                && review.approval().is_some_and(|it| it.follows.is_none())
        };
        Ok((if may_open { self.run.reviews()? } else { reviews }).into_iter().find(is_its))
    }
}
