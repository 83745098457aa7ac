//! Waiting for decisions. All that a waiter needs is in the store, so it may start at any time.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use leeway_core::ledger::RunId;
use leeway_core::reviews::{Awaited, DecisionError, Review, ReviewId};
use leeway_store::RunInfo;

use crate::{Error, Supervisor, host};

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_REMINDER: Duration = Duration::from_secs(3_600);

/// The reviews that were given out and have not been acted on: when, and how long they then rest.
#[derive(Default)]
pub(super) struct Reminders(HashMap<ReviewId, (Instant, Duration)>);

impl Reminders {
    fn is_due(&self, id: &ReviewId) -> bool {
        self.0.get(id).is_none_or(|(given_at, rest)| given_at.elapsed() >= *rest)
    }

    /// Whether it is the caller's to give out.
    fn take(&mut self, id: &ReviewId, first_rest: Duration) -> bool {
        let is_due = self.is_due(id);
        if is_due {
            let rest = self.0.get(id).map_or(first_rest, |(_, rest)| rest.saturating_mul(2));
            self.0.insert(id.clone(), (Instant::now(), rest.min(LONGEST_REMINDER)));
        }
        is_due
    }
}

impl Supervisor {
    /// Blocks until reviews are decided or have expired, and returns them. To act on one, open its
    /// run and make its call again.
    ///
    /// After `timeout` it returns what it has, which may be nothing. With none, it looks once.
    ///
    /// [`Awaited::Run`] and [`Awaited::AnyRun`] give each review until its agent has acted on it or
    /// it is [dismissed](Self::dismiss), so none is lost while no worker waits, or with one that
    /// dies. Every worker gets it. With `AnyRun`, one supervisor gives it again only after the term
    /// of a lease, and then after twice as long each time, up to an hour.
    pub fn wait_for_decisions(
        &self,
        awaited: &Awaited,
        timeout: Duration,
    ) -> Result<Vec<Review>, Error> {
        let started = Instant::now();
        loop {
            let round = Instant::now();
            let is_last = started.elapsed() >= timeout;
            let found = match awaited {
                Awaited::Reviews(ids) => self.ended_among(ids, is_last),
                Awaited::Run(run) => self.ended_in(run),
                _ => self.ended_anywhere(),
            };
            match found {
                Ok(Some(reviews)) => return Ok(reviews),
                _ if is_last => return found.map(Option::unwrap_or_default),
                // A person may take days, and a database may be restarted meanwhile.
                Err(error) if !error.is_an_outage() => return Err(error),
                Ok(None) | Err(_) => {}
            }
            // Short waits end promptly, and long ones cost little, even with a large store.
            let pause = (started.elapsed() / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            let pause = pause.max(round.elapsed());
            std::thread::sleep(pause.min(timeout.saturating_sub(started.elapsed())));
        }
    }

    /// Nothing while any of them waits, unless `some_will_do`.
    fn ended_among(
        &self,
        ids: &[ReviewId],
        some_will_do: bool,
    ) -> Result<Option<Vec<Review>>, Error> {
        let mut waiting = HashSet::new();
        for run in ids.iter().map(|id| &id.run).collect::<HashSet<_>>() {
            let info = self.store()?.run(run)?.ok_or_else(|| Error::RunNotFound(run.clone()))?;
            self.record_deadlines(&info)?;
            let outlook = self.outlook(&info)?;
            let is_unknown =
                |id: &&ReviewId| id.run == *run && !(1..=outlook.count).contains(&id.number.0);
            if let Some(id) = ids.iter().find(is_unknown) {
                return Err(DecisionError::NotFound(id.clone()).into());
            }
            let numbers = outlook.waiting(host::now());
            waiting.extend(numbers.map(|number| ReviewId { run: run.clone(), number }));
        }
        let ended = Vec::from_iter(ids.iter().filter(|id| !waiting.contains(id)).cloned());
        if ended.len() < ids.len() && !some_will_do {
            return Ok(None);
        }
        self.read_reviews(&ended).map(Some)
    }

    /// A run that does not exist yet has none.
    fn ended_in(&self, run: &RunId) -> Result<Option<Vec<Review>>, Error> {
        let Some(info) = self.store()?.run(run)? else { return Ok(None) };
        self.record_deadlines(&info)?;
        let outlook = self.outlook(&info)?;
        let now = host::now();
        if outlook.ended.is_empty() && outlook.waiting(now).count() == outlook.open.len() {
            return Ok(None);
        }
        let journal = self.journal(run)?;
        let reviews = journal.reviews().iter().map(|it| it.clone().as_of(now));
        Ok(Some(Vec::from_iter(reviews.filter(Review::awaits_its_call)))
            .filter(|it| !it.is_empty()))
    }

    fn ended_anywhere(&self) -> Result<Option<Vec<Review>>, Error> {
        let runs = self.keep_up_reviews()?;
        let listed: HashSet<_> = runs.iter().map(|run| &run.id).collect();
        self.with_known(|known| known.reminders.0.retain(|id, _| listed.contains(&id.run)));
        let answered =
            runs.iter().rev().filter(|it| it.summary.unmade_calls + it.summary.unread_answers > 0);
        // One ledger that is damaged, or too new, must not hold up the others.
        let mut reviews = Vec::from_iter(answered.flat_map(|run| self.due_in(run)).flatten());
        self.with_known(|known| reviews.retain(|it| known.reminders.take(&it.id, self.lease())));
        Ok(Some(reviews).filter(|it| !it.is_empty()))
    }

    fn due_in(&self, run: &RunInfo) -> Result<Vec<Review>, Error> {
        let outlook = self.outlook(run)?;
        let decided = outlook.ended.iter().filter(|(_, has_lapsed)| !has_lapsed);
        let mut ids =
            Vec::from_iter(decided.map(|&(number, _)| ReviewId { run: run.id.clone(), number }));
        self.with_known(|known| ids.retain(|id| known.reminders.is_due(id)));
        let mut reviews = self.read_reviews(&ids)?;
        reviews.retain(Review::awaits_its_call);
        Ok(reviews)
    }

    /// Each run's ledger is read once.
    fn read_reviews(&self, ids: &[ReviewId]) -> Result<Vec<Review>, Error> {
        let mut journals = HashMap::new();
        for id in ids {
            if !journals.contains_key(&id.run) {
                journals.insert(&id.run, self.journal(&id.run)?);
            }
        }
        let now = host::now();
        let read = |id: &ReviewId| match journals[&id.run].review(id.number) {
            Some(review) => Ok(review.clone().as_of(now)),
            None => Err(DecisionError::NotFound(id.clone()).into()),
        };
        ids.iter().map(read).collect()
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../../../docs/concepts/reviews.md")]
struct Manual;
