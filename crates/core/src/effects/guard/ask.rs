//! Opening reviews, and noting that they have expired.

use std::collections::HashSet;

use super::EffectGuard;
use crate::effects::plan::Plan;
use crate::effects::proposal::{Proposal, requests_for, requests_with_terms_of};
use crate::effects::{Call, CallError, Declaration, Effect, EffectId, EffectState, Refusal};
use crate::ledger::{Event, Timestamp};
use crate::reviews::terms::{Terms, brought_up_to_date, distinct};
use crate::reviews::{Action, Approval, Ask, Offer, Question, Review, ReviewNumber};

impl EffectGuard {
    /// Puts to a person, all at once, those of a turn's calls that would each stop to ask. Returns
    /// the reviews that are open for them.
    ///
    /// `edits` are the asks of what people have made of the calls. An edit that is not among them is
    /// checked when its call is made.
    pub fn request_approvals(
        &mut self,
        calls: &[(Call, Vec<Ask>)],
        edits: &[(Call, Vec<Ask>)],
        now: Timestamp,
    ) -> Result<Vec<ReviewNumber>, CallError> {
        self.apply_late_results(now);
        calls.iter().try_for_each(|(call, _)| Plan::of(call, &self.facts).map(drop))?;
        let mut reviews = Vec::new();
        for (call, asks) in calls {
            let mut proposal = Proposal::of(&self.facts, call, &reviews, now)?;
            reviews.extend(proposal.approval);
            let asks = match proposal.change {
                Some(_) => edits.iter().find(|(it, _)| *it == proposal.call).map(|(_, asks)| asks),
                None => Some(asks),
            };
            if let Some(asks) = asks {
                self.put_to_people(&mut proposal, asks, now);
            }
            if let Plan::Wait(review) = proposal.plan {
                reviews.push(review);
            }
        }
        let mut listed = HashSet::new();
        reviews.retain(|&it| {
            let review = self.facts.journal.review(it).filter(|it| it.approval().is_some());
            review.is_some_and(Review::is_open) && listed.insert(it)
        });
        Ok(reviews)
    }

    /// Makes a proposal wait for the people of `asks`, unless it is cleared or would not run.
    pub(super) fn put_to_people(&mut self, proposal: &mut Proposal, asks: &[Ask], now: Timestamp) {
        if proposal.would_run() && !proposal.is_cleared_by(&self.facts, asks) {
            let asks = [asks, &proposal.inherited_asks(&self.facts, asks)].concat();
            let review = self.ask_approval(&proposal.call, &asks, proposal.approval, now);
            proposal.plan = Plan::Wait(review);
        } else if let Plan::Wait(review) = proposal.plan {
            self.update_requirements(review, asks, now);
        } else if let Plan::Refuse(Refusal::Expired { .. }) = proposal.plan {
            self.expire_requests(now);
        }
    }

    /// `follows` is the review whose answer is not enough.
    fn ask_approval(
        &mut self,
        call: &Call,
        asks: &[Ask],
        follows: Option<ReviewNumber>,
        now: Timestamp,
    ) -> ReviewNumber {
        self.expire_requests(now);
        let is_keyed = self.facts.tools.get(&call.tool).is_some_and(|tool| !tool.key.is_empty());
        if let Some(open) =
            requests_for(&self.facts, call).find(|review| is_keyed && review.is_open())
        {
            return open.id.number;
        }
        self.retire_lapsed_requests(call, now);
        self.offer_tools(now);
        let tool = self.facts.tools.get(&call.tool);
        let terms = Terms::of(asks, now);
        let approval = Approval {
            action: Action { name: call.tool.clone(), args: call.arguments.clone() },
            received: call.conversion(),
            call_id: call.id.clone(),
            description: terms.description,
            allowed_decisions: terms.allowed_decisions,
            args_schema: tool.and_then(|tool| tool.schema.clone()),
            expires_at: terms.expires_at,
            rejects_on_expiry: terms.rejects_on_expiry,
            anyone_records_expiry: terms.expires_at.is_some(),
            emulated: tool.is_some_and(|tool| tool.emulated),
            requirements: terms.requirements,
            follows,
            redacted: tool.map(redacted_arguments).unwrap_or_default(),
        };
        self.ask(Question::Approval(approval), now)
    }

    /// The call is being asked about anew, so nobody need come back to these.
    fn retire_lapsed_requests(&mut self, call: &Call, now: Timestamp) {
        let is_lapsed = |it: &&Review| {
            (it.has_lapsed() && it.awaits_its_call()) || (it.is_unmade() && it.has_expired(now))
        };
        let reviews = requests_with_terms_of(&self.facts, call).into_iter().map(|it| it.review);
        for review in distinct(reviews.filter(is_lapsed).map(|it| it.id.number)) {
            self.record(Event::DecisionUsed { review, call_id: None }, now);
        }
    }

    fn offer_tools(&mut self, now: Timestamp) {
        // An edit that named such a tool would have to spell its redacted values out.
        let offer = |tool: &Declaration| Offer {
            editable: tool.editable && tool.redact.is_empty(),
            ..tool.offer()
        };
        let tools: Vec<Offer> = self.facts.tools.iter().map(offer).collect();
        if self.facts.journal.offers() != tools {
            self.record(Event::ToolsOffered { tools }, now);
        }
    }

    /// Whoever decides may not have the settings, so an open request is kept in step with them.
    fn update_requirements(&mut self, review: ReviewNumber, asks: &[Ask], now: Timestamp) {
        let Some(open) = self.facts.journal.review(review).filter(|it| it.approval().is_some())
        else {
            return;
        };
        let requirements = brought_up_to_date(open.requirements(), asks, open.opened_at);
        if requirements != open.requirements() {
            self.record(Event::RequirementsChanged { review, requirements }, now);
        }
    }

    pub(super) fn expire_requests(&mut self, now: Timestamp) {
        let due = self.facts.journal.open_reviews().flat_map(|review| review.events_due(now));
        for event in due.collect::<Vec<_>>() {
            self.record(event, now);
        }
    }

    /// The review of an unknown effect, which is opened if there is none. `more` adds to its cause.
    pub(super) fn ask_about(
        &mut self,
        id: EffectId,
        more: Option<&str>,
        now: Timestamp,
    ) -> Option<ReviewNumber> {
        let Effect { intent, state, review, .. } = self.facts.journal.effect(id)?;
        let (EffectState::Unknown { why, .. }, None) = (state, review) else { return *review };
        let question = Question::UnknownOutcome {
            effect: id,
            tool: intent.tool.clone(),
            arguments: intent.arguments.clone(),
            idempotency_key: intent.idempotency_key.clone(),
            why: more.map_or_else(|| why.clone(), |more| format!("{why}; {more}")),
        };
        Some(self.ask(question, now))
    }

    pub(crate) fn ask(&mut self, question: Question, now: Timestamp) -> ReviewNumber {
        let review = ReviewNumber(self.facts.journal.reviews().len() as u64 + 1);
        self.record(Event::ReviewOpened { review, question }, now);
        review
    }
}

/// The arguments that are redacted, whole or in part.
fn redacted_arguments(tool: &Declaration) -> Vec<String> {
    distinct(tool.redact.iter().filter_map(|path| path.split('.').next()).map(String::from))
}
