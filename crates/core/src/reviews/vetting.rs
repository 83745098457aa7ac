//! Whether an answer fits its question.

use super::authority::Person;
use super::{
    Approval, Decision, Question, Review, ReviewId, ReviewNumber, ReviewStatus, Ruling, editing,
};
use crate::drift::Resolution;
use crate::effects::Journal;
use crate::json::{Arguments, Json, MAX_BYTES};
use crate::ledger::{Event, Outcome, Timestamp};

/// The most that a person's name, reason or message may take.
const MAX_TEXT_BYTES: usize = 1 << 20;

/// Checks arguments against a JSON Schema, and says what is wrong with them.
#[doc(hidden)]
pub type SchemaCheck = fn(schema: &Json, arguments: &Arguments) -> Result<(), String>;

/// Why a decision was not taken. Nothing was changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecisionError {
    /// There is no such review.
    #[error("there is no review {0}")]
    NotFound(ReviewId),
    /// Somebody else was first.
    #[error("review {review} was already decided by {}: {}", .ruling.by, .ruling.decision)]
    AlreadyDecided {
        /// The review.
        review: ReviewId,
        /// The decision that stands.
        ruling: Box<Ruling>,
    },
    /// The question has gone away.
    #[error("review {0} needs no answer any more: its effect was run again or undone")]
    Withdrawn(ReviewId),
    /// The request has lapsed.
    #[error("review {0} has expired; it takes a new request, which only the agent can make")]
    Expired(ReviewId),
    /// It rests on evidence that is out of date.
    #[error("review {review} has changed: {how}")]
    Changed {
        /// The review.
        review: ReviewId,
        /// What is new, and what to do.
        how: &'static str,
    },
    /// The decision does not answer the question.
    #[error("review {review} cannot be decided that way: {why}")]
    NotAllowed {
        /// The review.
        review: ReviewId,
        /// What would answer it.
        why: String,
    },
    /// There is not one decision for each review.
    #[error("the number of decisions ({decisions}) is not the number of actions ({reviews})")]
    WrongCount {
        /// How many reviews there are.
        reviews: usize,
        /// How many decisions were given.
        decisions: usize,
    },
    /// Reviews that are decided together belong to several runs.
    #[error("reviews that are decided together must belong to one run")]
    SeveralRuns,
}

impl DecisionError {
    /// A name for it that is the same in every language and version.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotFound(_) => "review_not_found",
            Self::AlreadyDecided { .. } => "already_decided",
            Self::Withdrawn(_) | Self::Expired(_) => "review_closed",
            Self::Changed { .. } => "review_changed",
            Self::NotAllowed { .. } | Self::WrongCount { .. } | Self::SeveralRuns => {
                "invalid_decision"
            }
        }
    }
}

impl Journal {
    /// The event that records `ruling`, if it is a fit answer to a review that is still open.
    /// It decides the review, unless more people are needed.
    pub fn decide(
        &self,
        number: ReviewNumber,
        mut ruling: Ruling,
        fits: SchemaCheck,
        now: Timestamp,
    ) -> Result<Event, DecisionError> {
        let id = ReviewId { run: self.run().clone(), number };
        let Some(review) = self.review(number) else { return Err(DecisionError::NotFound(id)) };
        match &review.status {
            ReviewStatus::Open if !review.has_expired(now) => {}
            // Saying no comes to the same as saying nothing, so it is never too late.
            ReviewStatus::Open | ReviewStatus::Expired
                if matches!(ruling.decision, Decision::Reject { .. }) => {}
            ReviewStatus::Open | ReviewStatus::Expired => return Err(DecisionError::Expired(id)),
            ReviewStatus::Withdrawn => return Err(DecisionError::Withdrawn(id)),
            ReviewStatus::Decided { ruling, .. } => {
                let ruling = Box::new(ruling.clone());
                return Err(DecisionError::AlreadyDecided { review: id, ruling });
            }
        }
        if let Some(how) = review.change_since(ruling.revision.take(), &ruling.decision) {
            return Err(DecisionError::Changed { review: id, how });
        }
        if let (Decision::Happened { result }, Some(known)) =
            (&mut ruling.decision, review.known_result())
            && result.text() == "null"
        {
            *result = known.clone();
        }
        let vetted = self.vet(&review.question, &ruling, fits);
        let event = vetted.and_then(|()| review.record_of(ruling, now));
        event.map_err(|why| DecisionError::NotAllowed { review: id, why })
    }

    /// The event that gives up on the call of a closed review. Whoever may reject it may do so.
    #[doc(hidden)]
    pub fn dismiss(
        &self,
        number: ReviewNumber,
        by: &str,
        why: Option<&str>,
        now: Timestamp,
    ) -> Result<Event, DecisionError> {
        let id = ReviewId { run: self.run().clone(), number };
        let Some(review) = self.review(number) else { return Err(DecisionError::NotFound(id)) };
        let ruling =
            Ruling { why: why.map(Into::into), ..Decision::Reject { message: None }.by(by) };
        let vetted = if review.is_open() {
            Err("it is still open, so answer it instead".into())
        } else if !review.is_unmade() && !review.awaits_its_call() {
            Err("its answer has been acted on or dismissed already".into())
        } else {
            vet_words(&ruling)
                .and_then(|()| review.check_entitled(&review.endorsement(&ruling, now)))
        };
        vetted.map_err(|why| DecisionError::NotAllowed { review: id, why })?;
        Ok(Event::DecisionDismissed { review: number, by: ruling.by, why: ruling.why })
    }

    fn vet(&self, question: &Question, ruling: &Ruling, fits: SchemaCheck) -> Result<(), String> {
        vet_words(ruling)?;
        match (question, &ruling.decision) {
            (Question::Approval(approval), decision) => self.vet_approval(approval, decision, fits),
            (Question::UnknownOutcome { .. }, Decision::Happened { result })
                if result.text().len() > MAX_BYTES =>
            {
                Err(format!("a result may take {MAX_BYTES} bytes"))
            }
            (
                Question::UnknownOutcome { .. },
                Decision::Happened { .. } | Decision::DidNotHappen,
            )
            | (Question::Diverged { .. }, Decision::New) => Ok(()),
            (Question::UnknownOutcome { .. }, _) => {
                Err("it asks whether an effect happened or did not".into())
            }
            (Question::Diverged { tool, candidates, .. }, Decision::Same { effect }) => {
                let is_shown = candidates.iter().any(|candidate| candidate.effect == *effect);
                match self.effect(*effect) {
                    Some(recorded) if is_shown || recorded.intent.tool == *tool => Ok(()),
                    _ => Err(format!("effect {effect} is not a call to `{tool}`")),
                }
            }
            (Question::Diverged { .. }, _) => {
                Err("it asks whether a call is the same as an earlier one, or new".into())
            }
            (Question::Drift(_), decision) => Resolution::of(decision)
                .map(drop)
                .ok_or_else(|| "it allows only approve, reject, respond".into()),
        }
    }

    fn vet_approval(
        &self,
        approval: &Approval,
        decision: &Decision,
        fits: SchemaCheck,
    ) -> Result<(), String> {
        let allowed = &approval.allowed_decisions;
        if !decision.approval_type().is_some_and(|given| allowed.contains(&given)) {
            let names: Vec<_> = allowed.iter().map(ToString::to_string).collect();
            return Err(format!("it allows only {}", names.join(", ")));
        }
        match decision {
            Decision::Edit { action } => editing::check(action, approval, self.offers(), fits),
            _ => Ok(()),
        }
    }
}

impl Review {
    /// What a person who saw the revision `seen` does not know. One who names none is taken to know
    /// all but a late success, since denying that would have the effect made twice.
    fn change_since(&self, seen: Option<u64>, decision: &Decision) -> Option<&'static str> {
        let has_succeeded = matches!(self.late_result, Some(Outcome::Done(_))) && !self.undoing;
        if seen == Some(self.revision) {
            None
        } else if has_succeeded && *decision == Decision::DidNotHappen {
            Some("its worker has reported that it happened, so look at its late result")
        } else {
            seen.map(|_| "its evidence or its terms are not what you saw, so look at it again")
        }
    }
}

fn vet_words(ruling: &Ruling) -> Result<(), String> {
    let texts = [Some(ruling.by.as_str()), ruling.why.as_deref(), ruling.decision.message()];
    if texts.into_iter().flatten().any(|text| text.len() > MAX_TEXT_BYTES) {
        Err(format!("a name, reason or message may take {MAX_TEXT_BYTES} bytes"))
    } else if Person::named(&ruling.by).is_nobody() {
        Err("it must say who decides".into())
    } else {
        Ok(())
    }
}
