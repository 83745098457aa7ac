//! How an agent that stopped for people carries on, once they have decided.
//!
//! Nothing here carries a decision. A call is only made again, and meets what was decided in the
//! ledger as any call does. So resuming can neither approve a call nor make it twice.

use leeway_core::effects::{Call, Refusal};
use leeway_core::ledger::Labels;
use leeway_core::privacy::has_placeholder;
use leeway_core::reviews::{Review, ReviewId};

use super::notices;
use super::waiting::{StandIn, Standing, Waiting, follows, id_for_again};
use crate::Error;

/// What to add to a conversation, in this order, before its agent runs again.
#[derive(Clone, Debug, Default)]
pub struct Resumption {
    /// Results for calls that the framework has stopped at. With none, it makes those calls.
    pub stand_ins: Vec<StandIn>,
    /// News of calls that the conversation has gone past, as a message in the user's role.
    pub note: Option<String>,
    /// Such calls to make again, as a reply of the model.
    pub calls: Vec<Call>,
}

impl Waiting {
    /// How to carry on, unless nothing has been decided that the agent can act on.
    ///
    /// `stopped_for` are reviews that the framework is known to have stopped for.
    /// It fails if there is something to do while the run is paused or stopped.
    pub fn resumption(&self, stopped_for: &[ReviewId]) -> Result<Option<Resumption>, Error> {
        self.unless_halted(self.plan(stopped_for)?)
    }

    /// The same, for a framework to whose conversation nothing can be added.
    pub fn resumption_in_place(&self) -> Result<Option<Resumption>, Error> {
        let standings = self.standings()?;
        let current = self.current_reviews(&standings, &[])?;
        self.unless_halted(in_place(&standings, &current))
    }

    /// A call is made again only once, and that must not be spent on a refusal.
    fn unless_halted(&self, plan: Option<Resumption>) -> Result<Option<Resumption>, Error> {
        let Some(plan) = plan else { return Ok(None) };
        match self.supervisor.halt_of(self.journal.run(), &Labels::new())? {
            Some(halt) => Err(Refusal::Halted(halt.into()).into()),
            None => Ok(Some(plan)),
        }
    }

    fn plan(&self, stopped_for: &[ReviewId]) -> Result<Option<Resumption>, Error> {
        let standings = self.standings()?;
        let current = self.current_reviews(&standings, stopped_for)?;
        let mut news = self.news(&standings);
        if news.iter().all(|(review, _)| current.iter().any(|it| it.id == review.id)) {
            // Not every framework can make some of a turn's calls and leave out the others.
            let plan = in_place(&standings, &current);
            if plan.as_ref().is_none_or(|plan| plan.stand_ins.is_empty()) {
                return Ok(plan);
            }
        }
        news.sort_by_key(|(review, _)| review.opened_at);
        let mut lines = Vec::new();
        let mut calls = Vec::new();
        for (review, standing) in news {
            let again = self.call_again(review, standing);
            lines.push(match again {
                Some(_) => notices::carried_out(review),
                None => notices::reported(review, review.id.run == *self.journal.run()),
            });
            calls.extend(again);
        }
        let next = standings.iter().filter(|it| it.exchange.is_next());
        let stand_ins = next.map(|it| given_up(it).unwrap_or_else(|| it.stand_in())).collect();
        let note = (!lines.is_empty()).then(|| lines.join("\n"));
        Ok(Some(Resumption { stand_ins, note, calls }))
    }

    /// Those of the calls that the framework has stopped at.
    fn current_reviews(
        &self,
        standings: &[Standing<'_>],
        stopped_for: &[ReviewId],
    ) -> Result<Vec<Review>, Error> {
        let next = standings.iter().filter(|it| it.exchange.is_next());
        let mut reviews: Vec<_> = next.filter_map(|it| it.review.clone()).collect();
        for id in stopped_for {
            reviews.extend(self.review(id)?);
        }
        Ok(reviews)
    }

    /// The reviews that are over and that the model has not heard of, each with its latest call.
    fn news<'a>(
        &'a self,
        standings: &'a [Standing<'a>],
    ) -> Vec<(&'a Review, Option<&'a Standing<'a>>)> {
        let mut news: Vec<(&Review, _)> = Vec::new();
        for standing in standings.iter().rev().filter(|it| !self.is_superseded(it)) {
            if let Some(review) = &standing.review
                && news.iter().all(|(known, _)| known.id != review.id)
            {
                news.push((review, Some(standing)));
            }
        }
        // A framework may have trimmed the call away, or may keep no history at all.
        let is_shown = |review: &Review| {
            let mut calls = self.history.exchanges().iter();
            calls.any(|it| Self::is_asked_in(review, &it.call))
        };
        for review in
            self.reviews.iter().filter(|it| it.approval().is_some() && it.awaits_its_call())
        {
            let is_stale = is_shown(review) || self.is_asked_anew(review);
            if !is_stale && news.iter().all(|(known, _)| known.id != review.id) {
                news.push((review, None));
            }
        }
        news.retain(|(review, standing)| {
            let is_the_subject = standing.is_none_or(|it| it.is_the_subject);
            let is_spent = review.approval().is_some() && !review.awaits_its_call();
            let is_told = self.history.messages().any(|it| notices::has_told(it, review));
            !(review.is_open() || (is_the_subject && is_spent) || is_told)
        });
        news
    }

    /// Whether the model has made the same call again since, so that this one is of no more account.
    fn is_superseded(&self, standing: &Standing<'_>) -> bool {
        let own = standing.exchange;
        let mut later =
            self.history.exchanges().iter().rev().take_while(|it| !std::ptr::eq(*it, own));
        let is_due = |review: &Review| {
            review.approval().is_some() && review.awaits_its_call() && !review.has_lapsed()
        };
        !standing.review.as_ref().is_some_and(is_due)
            && later
                .any(|it| it.call.tool == own.call.tool && it.call.arguments == own.call.arguments)
    }

    fn is_asked_anew(&self, review: &Review) -> bool {
        let mut later = self.reviews.iter().filter(|it| it.id.number > review.id.number);
        let action = review.approval().map(|asked| &asked.action);
        review.has_lapsed() && later.any(|it| it.approval().map(|it| &it.action) == action)
    }

    /// The call that carries out a decision, if it is known in full.
    fn call_again(&self, review: &Review, standing: Option<&Standing<'_>>) -> Option<Call> {
        // After an edit, it is still the model's own call that meets the decision.
        let earlier = |later: &&Review| self.reviews.iter().find(|it| follows(later, it));
        let first = std::iter::successors(Some(review), earlier).last()?;
        let asked = first.approval().filter(|_| !review.has_lapsed())?;
        let call = match standing {
            Some(standing) if standing.is_the_subject => standing.exchange.call.clone(),
            Some(_) => return None,
            None if has_placeholder(asked.action.args.json().text()) => return None,
            None => Call::new(&asked.action.name, asked.action.args.clone()),
        };
        Some(call.with_id(id_for_again(&review.id)))
    }
}

/// Carries on with the calls that the framework has stopped at, once none of them waits.
fn in_place(standings: &[Standing<'_>], current: &[Review]) -> Option<Resumption> {
    if current.is_empty() || current.iter().any(Review::is_open) {
        return None;
    }
    let next = standings.iter().filter(|it| it.exchange.is_next());
    let stand_ins = next.filter_map(given_up).collect();
    Some(Resumption { stand_ins, ..Resumption::default() })
}

/// Words for a call which, if it were made, would only ask the same people again.
fn given_up(standing: &Standing<'_>) -> Option<StandIn> {
    match standing.review.as_ref()? {
        review if review.has_lapsed() => Some(standing.told(notices::expired())),
        review if review.is_dismissed() => Some(standing.told(notices::dismissed())),
        _ => None,
    }
}
