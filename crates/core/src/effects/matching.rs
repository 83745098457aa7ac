//! Which recorded effect a call is, if any.
//!
//! A restarted model repeats itself neither in order nor word for word, so position plays no part
//! here. Nothing in this file changes any state.

use std::collections::HashSet;

use super::claims::Claims;
use super::reading::Reading;
use super::tickets::Tickets;
use super::{Call, Declaration, Effect, EffectId, EffectState, Journal, Toolset};
use crate::ledger::Digest;
use crate::reviews::{Candidate, Decision, Review, ReviewNumber};

/// How a call relates to what is recorded.
pub(super) enum Match<'a> {
    /// It is this effect, by the word of this review if there is one.
    Same(&'a Effect, Option<ReviewNumber>),
    /// It repeats this effect, and its tool allows no repeats.
    Duplicate(&'a Effect),
    /// It has this effect's key, and other terms.
    Conflict(&'a Effect),
    /// It may be one of these in other words.
    Diverged(Vec<Candidate>),
    /// It has diverged before, and a person has yet to answer.
    Asked(ReviewNumber),
    /// It is another try of this effect, which came to nothing.
    Retry(&'a Effect),
    /// It is none of them.
    New,
}

pub(super) struct Matcher<'a> {
    pub(super) journal: &'a Journal,
    pub(super) claims: &'a Claims,
    pub(super) tickets: &'a Tickets,
    pub(super) let_go: &'a HashSet<EffectId>,
    pub(super) tools: &'a Toolset,
    pub(super) tool: &'a Declaration,
    pub(super) call: &'a Call,
    pub(super) reading: Reading,
    pub(super) identity: Digest,
    /// The reviews in which a call of this identity diverged, oldest first.
    pub(super) divergences: &'a [ReviewNumber],
}

impl<'a> Matcher<'a> {
    pub(super) fn find(&self) -> Match<'a> {
        match self.redelivered() {
            Some(effect) => Match::Same(effect, None),
            None if self.tool.key.is_empty() => self.by_arguments(),
            None => self.by_key(),
        }
    }

    fn redelivered(&self) -> Option<&'a Effect> {
        let recorded = self.claims.with_call_id(self.call.id.as_deref()?);
        self.effects(recorded.iter().rev().copied()).find(|effect| {
            effect.stands() && effect.intent.tool == self.call.tool && self.has_terms_of(effect)
        })
    }

    fn by_key(&self) -> Match<'a> {
        let recorded = self.claims.with_identity(&self.identity).iter().rev().copied();
        match self.effects(recorded).find(|effect| effect.stands()) {
            // A result that the agent is still owed is given, whatever has become of the key.
            Some(effect)
                if self.let_go.contains(&effect.id())
                    && !(self.has_terms_of(effect) && self.claims.is_unclaimed(effect)) =>
            {
                self.unmatched(self.retry().filter(|it| self.has_terms_of(it)))
            }
            Some(effect) if self.has_terms_of(effect) => Match::Same(effect, None),
            Some(effect) => Match::Conflict(effect),
            None => match self.aliases().find(|(_, effect)| effect.stands()) {
                Some((review, effect)) => Match::Same(effect, Some(review.id.number)),
                None => self.unmatched(self.retry().filter(|it| self.has_terms_of(it))),
            },
        }
    }

    fn by_arguments(&self) -> Match<'a> {
        // A person's "the same" holds even if the first wording has claimed the effect meanwhile.
        let vouched_for = self.aliases().find(|(review, effect)| {
            let restarted_since = effect.start > review.starts_seen;
            effect.stands() && !review.used && !restarted_since
        });
        if let Some((review, effect)) = vouched_for {
            return Match::Same(effect, Some(review.id.number));
        }

        let aliases = self.aliases().map(|(_, it)| it).filter(|it| self.claims.is_unclaimed(it));
        let unclaimed = self.effects(self.claims.unclaimed_as(&self.tool.name, self.identity));
        if let Some(effect) = unclaimed.chain(aliases).find(|effect| self.awaits_a_claim(effect)) {
            return Match::Same(effect, None);
        }

        if self.tool.runs_once()
            && let Some(first) = self.with_identity().find(|effect| effect.stands())
            && !self.let_go.contains(&first.id())
            && (first.is_in_flight() || self.journal.is_since_the_person_spoke(first.person_turn))
        {
            return Match::Duplicate(first);
        }
        self.unmatched(self.retry())
    }

    /// The call is no effect that stands, unless it is one in other words.
    fn unmatched(&self, retry: Option<&'a Effect>) -> Match<'a> {
        if let Some(review) = self.reviews().find(|review| review.is_open()) {
            return Match::Asked(review.id.number);
        }
        // The call is known to differ from all that had started when it was last let through, or
        // when a person was asked and called it new. What started later may be it in other words.
        let called_new = self.reviews().filter(|review| decision(review) == Some(&Decision::New));
        let cleared = called_new.map(|it| it.starts_seen).chain(retry.map(|it| it.start)).max();
        match self.candidates(cleared) {
            candidates if candidates.is_empty() => retry.map_or(Match::New, Match::Retry),
            candidates => Match::Diverged(candidates),
        }
    }

    fn retry(&self) -> Option<&'a Effect> {
        let latest = self.with_identity().next()?;
        let came_to_nothing = matches!(latest.state, EffectState::NotApplied | EffectState::Failed);
        (came_to_nothing && latest.intent.tool == self.tool.name).then_some(latest)
    }

    /// The effects of this identity, newest first, then those that a person has equated with it.
    fn with_identity(&self) -> impl Iterator<Item = &'a Effect> {
        let recorded = self.claims.with_identity(&self.identity).iter().rev().copied();
        self.effects(recorded).chain(self.aliases().map(|(_, effect)| effect))
    }

    fn aliases(&self) -> impl Iterator<Item = (&'a Review, &'a Effect)> {
        self.reviews().filter_map(|review| match decision(review)? {
            Decision::Same { effect } => Some((review, self.journal.effect(*effect)?)),
            _ => None,
        })
    }

    fn has_terms_of(&self, effect: &Effect) -> bool {
        self.reading.has_terms_of(&self.tools.read_intent(&effect.intent), self.tool)
    }

    fn reviews(&self) -> impl Iterator<Item = &'a Review> {
        self.divergences.iter().rev().filter_map(|&number| self.journal.review(number))
    }

    pub(super) fn effects(
        &self,
        ids: impl Iterator<Item = EffectId>,
    ) -> impl Iterator<Item = &'a Effect> {
        ids.filter_map(|id| self.journal.effect(id))
    }

    /// A running effect is spoken for, for as long as the call that started it waits for its result.
    pub(super) fn awaits_a_claim(&self, unclaimed: &Effect) -> bool {
        let is_spoken_for =
            unclaimed.state == EffectState::Running && !self.tickets.is_given_up(unclaimed.id());
        unclaimed.stands() && !is_spoken_for
    }
}

fn decision(review: &Review) -> Option<&Decision> {
    review.ruling().map(|ruling| &ruling.decision)
}
