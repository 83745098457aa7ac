//! The journal's reviews, and what their answers do to its effects.

use std::collections::BTreeMap;

use super::{Journal, effect_mut, index};
use crate::effects::{Doubt, Effect, EffectId};
use crate::ledger::{Entry, Event, Summary, Timestamp, Worker};
use crate::reviews::terms::distinct;
use crate::reviews::{Decision, Question, Requirement, Review, ReviewId, ReviewNumber};

impl Journal {
    /// The summary as it would be after `entries`, which are events that need no lease.
    ///
    /// It copies no effects, so that whoever decides in a long, busy run is quick enough
    /// to get a word in.
    pub fn summary_after(&self, entries: &[Entry]) -> Summary {
        let mut summary = self.summary.clone();
        let mut changed = BTreeMap::new();
        for entry in entries {
            summary.updated_at = summary.updated_at.max(entry.at);
            let Some(review) = entry.event.changed_review().and_then(|it| self.review(it)) else {
                continue;
            };
            let review = changed.entry(review.id.number).or_insert_with(|| review.clone());
            let was_open = review.is_open();
            counting(&mut summary, review, |review| review.apply(&entry.event, entry.at));
            if was_open && let Some((effect, decision)) = finding(review) {
                let is_owed_again = *decision == Decision::DidNotHappen
                    && self.approval_of(effect).is_some_and(Review::would_be_unmade);
                summary.unknown -= 1;
                summary.unmade_calls += u64::from(is_owed_again);
            }
        }
        summary
    }

    /// `review` and its follow-ups, oldest first.
    pub(crate) fn line_of<'a>(&'a self, review: &'a Review) -> impl Iterator<Item = &'a Review> {
        std::iter::successors(Some(review), |it| self.review(it.follow_up?))
    }

    pub(super) fn open_review(&mut self, number: ReviewNumber, question: &Question, at: Timestamp) {
        let id = ReviewId { run: self.run.clone(), number };
        let mut review = Review::new(id, question.clone(), at);
        review.received = self.conversion.take();
        review.starts_seen = self.starts;
        match question {
            Question::Approval(approval) => {
                self.summary.rule_matches += approval.rules().count() as u64;
                if let Some(earlier) = approval.follows.filter(|&earlier| earlier < number) {
                    self.follow_up(earlier, &mut review);
                }
            }
            Question::UnknownOutcome { effect, .. } => {
                review.inherited = self.authority_over([*effect]);
                if let Some(effect) = effect_mut(&mut self.effects, *effect) {
                    effect.review = Some(number);
                    effect.is_asked_by_a_bystander =
                        self.worker.as_ref().is_some_and(Worker::is_a_bystander);
                    review.late_result.clone_from(&effect.late_result);
                    review.undoing = effect.was_being_undone;
                    review.sealed_result.clone_from(&effect.result);
                    review.result_schema = self.result_schemas.get(&effect.intent.tool).cloned();
                }
            }
            Question::Diverged { candidates, .. } => {
                review.inherited = self.authority_over(candidates.iter().map(|it| it.effect));
            }
            Question::Drift(_) => {}
        }
        review.recount();
        self.summary.open_reviews += 1;
        self.open_reviews.insert(number);
        self.reviews.push(review);
    }

    /// Those who have approved a call are not asked again, unless it has been tried on their word.
    fn follow_up(&mut self, earlier: ReviewNumber, review: &mut Review) {
        self.change_review(earlier, |earlier| {
            earlier.follow_up = Some(review.id.number);
            let by_name = earlier.approved_by.iter().filter(|it| it.channel.is_none());
            review.approved_by = by_name.filter(|_| earlier.effect.is_none()).cloned().collect();
        });
    }

    /// Saying that an effect did not happen, or that a call is another, may make it happen twice.
    fn authority_over(&self, effects: impl IntoIterator<Item = EffectId>) -> Vec<Requirement> {
        let approvals = effects.into_iter().filter_map(|it| self.approval_of(it));
        let demanded = approvals.flat_map(Review::requirements).filter(|it| it.needs_authority());
        distinct(demanded.map(|it| Requirement { is_limit: false, ..it.clone() }))
    }

    fn approval_of(&self, effect: EffectId) -> Option<&Review> {
        self.review(self.effect(effect)?.intent.approval?)
    }

    pub(super) fn apply_to_review(&mut self, event: &Event, at: Timestamp) {
        let Some(number) = event.changed_review() else { return };
        let was_open = self.open_reviews.contains(&number);
        self.change_review(number, |review| review.apply(event, at));
        let Some(review) = self.review(number).filter(|it| was_open && !it.is_open()) else {
            return;
        };
        let finding = finding(review).map(|(effect, decision)| (effect, decision.clone()));
        if finding.is_some() || matches!(review.question, Question::Diverged { .. }) {
            self.unvisited.insert(number);
        }
        if let Some((effect, decision)) = finding {
            self.settle(effect, &decision, number);
        }
    }

    fn settle(&mut self, effect: EffectId, decision: &Decision, review: ReviewNumber) {
        let result = match decision {
            Decision::Happened { result } => Some(result),
            _ => None,
        };
        let doubt = self.effect(effect).and_then(Effect::doubt);
        self.awaits_late_results |= result.is_none() && doubt == Some(Doubt::MayBeRunning);
        self.change(effect, |effect| {
            effect.late_success = None;
            effect.settle(result);
        });
        if let Some(approval) = self.approval_of(effect).filter(|_| result.is_none()) {
            self.change_review(approval.id.number, |it| it.denied_in = Some(review));
        }
    }

    /// An agent that calls a tool again has come back to the questions about it that were answered.
    pub(super) fn note_return(&mut self, event: &Event) {
        if self.unvisited.is_empty() {
            return;
        }
        let tool = match event {
            Event::EffectStarted(intent) => Some(&intent.tool),
            Event::EffectReplayed { effect, .. } => self.effect(*effect).map(|it| &it.intent.tool),
            Event::CallRefused { tool, .. } => Some(tool),
            Event::CallRepeated(repeat) => Some(&repeat.tool),
            Event::ReviewOpened { question: Question::Approval(it), .. } => Some(&it.action.name),
            _ => None,
        };
        let Some(tool) = tool else { return };
        let unvisited = self.unvisited.iter().filter_map(|&number| self.review(number));
        let visited = unvisited.filter(|it| it.question.tool() == tool).map(|it| it.id.number);
        for number in Vec::from_iter(visited) {
            self.unvisited.remove(&number);
            self.change_review(number, |it| it.is_known_to_the_agent = true);
        }
    }

    /// Changes a review, and keeps the counts in step with it.
    pub(super) fn change_review(&mut self, number: ReviewNumber, change: impl FnOnce(&mut Review)) {
        let Some(review) = self.reviews.get_mut(index(number.0)) else { return };
        counting(&mut self.summary, review, change);
        if !review.is_open() {
            self.open_reviews.remove(&number);
        }
    }
}

fn counting(summary: &mut Summary, review: &mut Review, change: impl FnOnce(&mut Review)) {
    summary.open_reviews -= u64::from(review.is_open());
    summary.unmade_calls -= u64::from(review.is_unmade());
    summary.unread_answers -= u64::from(review.is_unread());
    change(review);
    summary.open_reviews += u64::from(review.is_open());
    summary.unmade_calls += u64::from(review.is_unmade());
    summary.unread_answers += u64::from(review.is_unread());
}

/// What people have said of an effect whose outcome was unknown.
fn finding(review: &Review) -> Option<(EffectId, &Decision)> {
    let Question::UnknownOutcome { effect, .. } = review.question else { return None };
    Some((effect, &review.ruling()?.decision))
}
