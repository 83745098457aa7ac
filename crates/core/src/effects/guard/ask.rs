//! Opening reviews, and noting that they have expired.

use std::collections::HashSet;

use super::EffectGuard;
use crate::effects::plan::Plan;
use crate::effects::proposal::{Proposal, requests_for};
use crate::effects::{Call, CallError, Effect, EffectId, EffectState};
use crate::ledger::{Event, Timestamp};
use crate::reviews::{Action, Approval, Ask, Gate, Offer, Question, Review, ReviewNumber};

impl EffectGuard {
    /// Puts to a person, all at once, those of a turn's calls that would each stop to ask. Returns
    /// the reviews that are open for them.
    pub fn request_approvals(
        &mut self,
        calls: &[(Call, Vec<Ask>)],
        now: Timestamp,
    ) -> Result<Vec<ReviewNumber>, CallError> {
        self.apply_late_results(now);
        calls.iter().try_for_each(|(call, _)| Plan::of(call, &self.facts).map(drop))?;
        let mut reviews = Vec::new();
        for (call, asks) in calls {
            let proposal = Proposal::of(&self.facts, call, &reviews, now)?;
            reviews.extend(match (proposal.approval, asks.first()) {
                (None, Some(ask)) if proposal.plan.runs() => {
                    Some(self.ask_approval(&proposal.call, &ask.gate, now))
                }
                (approval, _) => approval,
            });
        }
        let mut listed = HashSet::new();
        reviews.retain(|&it| {
            self.facts.journal.review(it).is_some_and(Review::is_open) && listed.insert(it)
        });
        Ok(reviews)
    }

    /// Makes a proposal that is not cleared wait for the people of `asks`. SEAM: approvals
    pub(super) fn put_to_people(&mut self, proposal: &mut Proposal, asks: &[Ask], now: Timestamp) {
        proposal.plan = Plan::Wait(self.ask_approval(&proposal.call, &asks[0].gate, now));
    }

    fn ask_approval(&mut self, call: &Call, gate: &Gate, now: Timestamp) -> ReviewNumber {
        self.expire_requests(now);
        let is_keyed = self.facts.tools.get(&call.tool).is_some_and(|tool| !tool.key.is_empty());
        if let Some(open) =
            requests_for(&self.facts, call).find(|review| is_keyed && review.is_open())
        {
            return open.id.number;
        }
        let tools: Vec<Offer> = self.facts.tools.iter().map(|tool| tool.offer()).collect();
        if self.facts.journal.offers() != tools {
            self.record(Event::ToolsOffered { tools }, now);
        }
        let tool = self.facts.tools.get(&call.tool);
        let approval = Approval {
            action: Action { name: call.tool.clone(), args: call.arguments.clone() },
            received: call.conversion(),
            call_id: call.id.clone(),
            description: gate.description.clone(),
            allowed_decisions: gate.allowed_decisions.clone(),
            args_schema: tool.and_then(|tool| tool.schema.clone()),
            expires_at: gate.expires_after.map(|duration| now.after(duration)),
            emulated: tool.is_some_and(|tool| tool.emulated),
        };
        self.ask(Question::Approval(approval), now)
    }

    pub(super) fn expire_requests(&mut self, now: Timestamp) {
        let lapsed = self.facts.journal.open_reviews().filter(|review| review.has_expired(now));
        for review in lapsed.map(|review| review.id.number).collect::<Vec<_>>() {
            self.record(Event::ReviewExpired { review }, now);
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
