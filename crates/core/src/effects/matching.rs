//! Which recorded effect a call is, if any.
//!
//! A restarted model repeats itself neither in order nor word for word, so position plays no part
//! here. Nothing in this file changes any state.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::claims::Claims;
use super::{Call, Declaration, Effect, EffectId, EffectKind, EffectState, Journal};
use crate::json::Arguments;
use crate::ledger::Digest;
use crate::reviews::{Candidate, Decision, Review, ReviewNumber};

/// How many recorded effects a diverged call is shown beside.
const CANDIDATES: usize = 5;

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
    pub(super) tool: &'a Declaration,
    pub(super) call: &'a Call,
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
        match self.namesakes().find(|effect| effect.stands()) {
            Some(effect) if self.has_terms_of(effect) => Match::Same(effect, None),
            Some(effect) => Match::Conflict(effect),
            None => {
                self.retry().filter(|it| self.has_terms_of(it)).map_or(Match::New, Match::Retry)
            }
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
        if let Some(effect) = unclaimed.chain(aliases).find(|effect| awaits_a_claim(effect)) {
            return Match::Same(effect, None);
        }

        if self.tool.effect == Some(EffectKind::Irreversible)
            && !self.tool.repeatable
            && let Some(first) = self.namesakes().find(|effect| effect.stands())
            && (first.is_in_flight() || first.person_turn == self.journal.person_turn())
        {
            return Match::Duplicate(first);
        }

        let retry = self.retry();
        self.divergence(retry).unwrap_or_else(|| retry.map_or(Match::New, Match::Retry))
    }

    fn divergence(&self, retry: Option<&Effect>) -> Option<Match<'a>> {
        if !matches!(self.tool.effect, Some(EffectKind::Irreversible | EffectKind::ReadThenWrite)) {
            return None;
        }
        if let Some(review) = self.reviews().find(|review| review.is_open()) {
            return Some(Match::Asked(review.id.number));
        }
        // The call is known to differ from all that had started when it was last let through, or
        // when a person was asked and called it new. What started later may be it in other words.
        let called_new = self.reviews().filter(|review| decision(review) == Some(&Decision::New));
        let cleared = called_new.map(|it| it.starts_seen).chain(retry.map(|it| it.start)).max();
        let rivals: Vec<_> = self
            .effects(self.claims.unclaimed_of(&self.tool.name))
            .filter(|effect| awaits_a_claim(effect) && Some(effect.start) > cleared)
            .collect();
        (!rivals.is_empty()).then(|| Match::Diverged(closest(rivals, &self.call.arguments)))
    }

    fn retry(&self) -> Option<&'a Effect> {
        let latest = self.namesakes().next()?;
        matches!(latest.state, EffectState::NotApplied | EffectState::Failed).then_some(latest)
    }

    /// The effects of this identity, newest first, then those that a person has equated with it.
    fn namesakes(&self) -> impl Iterator<Item = &'a Effect> {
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
        self.tool.terms(&effect.intent.arguments) == self.tool.terms(&self.call.arguments)
    }

    fn reviews(&self) -> impl Iterator<Item = &'a Review> {
        self.divergences.iter().rev().filter_map(|&number| self.journal.review(number))
    }

    fn effects(&self, ids: impl Iterator<Item = EffectId>) -> impl Iterator<Item = &'a Effect> {
        ids.filter_map(|id| self.journal.effect(id))
    }
}

/// A running effect is spoken for: its result will go to the call that started it.
fn awaits_a_claim(unclaimed: &Effect) -> bool {
    unclaimed.stands() && unclaimed.state != EffectState::Running
}

fn decision(review: &Review) -> Option<&Decision> {
    review.ruling().map(|ruling| &ruling.decision)
}

/// The effects that share the most words with `arguments`.
fn closest(mut rivals: Vec<&Effect>, arguments: &Arguments) -> Vec<Candidate> {
    let wanted = words(arguments);
    rivals.sort_by_cached_key(|rival| {
        (Reverse(words(&rival.intent.arguments).intersection(&wanted).count()), rival.id())
    });
    let candidate =
        |it: &Effect| Candidate { effect: it.id(), arguments: it.intent.arguments.clone() };
    rivals.into_iter().take(CANDIDATES).map(candidate).collect()
}

fn words(arguments: &Arguments) -> HashSet<&str> {
    arguments.members().flat_map(|(_, value)| value.split(|c: char| !c.is_alphanumeric())).collect()
}
