//! Where a conversation's unanswered calls stand, by its run's ledger.

use leeway_core::effects::{Call, Effect, EffectState, Journal};
use leeway_core::ledger::{Digest, RunId};
use leeway_core::reviews::{DecisionError, Question, Review, ReviewId};
use schemars::JsonSchema;
use serde::Serialize;

use super::history::{Exchange, History};
use super::notices;
use crate::{Error, Supervisor, host};

/// Words to give the model in the place of a call's result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct StandIn {
    /// The call.
    pub call_id: String,
    /// The words.
    pub text: String,
}

/// A conversation's history beside its run's ledger. It takes no lease, and writes nothing.
#[derive(Debug)]
pub struct Waiting {
    pub(super) supervisor: Supervisor,
    pub(super) journal: Journal,
    /// As they stand now, though nobody may have recorded an expiry.
    pub(super) reviews: Vec<Review>,
    pub(super) history: History,
}

/// An unanswered call, with what the ledger has of it.
pub(super) struct Standing<'a> {
    pub(super) exchange: &'a Exchange,
    effect: Option<&'a Effect>,
    pub(super) review: Option<Review>,
    /// Whether that review is about this very call, and not about one that is in its way.
    pub(super) is_the_subject: bool,
}

impl Waiting {
    /// Reads the ledger of `run`, which need not exist.
    pub fn read(supervisor: &Supervisor, run: &RunId, history: History) -> Result<Self, Error> {
        let journal = match supervisor.journal(run) {
            Err(Error::RunNotFound(_)) => Journal::new(run.clone()),
            read => read?,
        };
        let now = host::now();
        let reviews = journal.reviews().iter().map(|it| it.clone().as_of(now)).collect();
        Ok(Self { supervisor: supervisor.clone(), journal, reviews, history })
    }

    /// What makes the history valid when the conversation goes on: words for each call that has no
    /// result. They decide nothing, and do not change when a review is decided.
    pub fn stand_ins(&self) -> Result<Vec<StandIn>, Error> {
        let standings = self.standings()?;
        let bare = standings.iter().filter(|it| it.exchange.result.is_none());
        Ok(bare.map(Standing::stand_in).collect())
    }

    pub(super) fn standings(&self) -> Result<Vec<Standing<'_>>, Error> {
        let unanswered = self.history.exchanges().iter().filter(|it| it.is_unanswered());
        unanswered.map(|exchange| self.standing_of(exchange)).collect()
    }

    /// The review with this id, which may be another run's.
    pub(super) fn review(&self, id: &ReviewId) -> Result<Option<Review>, Error> {
        if id.run == *self.journal.run() {
            return Ok(self.reviews.iter().find(|it| it.id == *id).cloned());
        }
        match self.supervisor.review(id) {
            Err(Error::RunNotFound(_) | Error::Decision(DecisionError::NotFound(_))) => Ok(None),
            found => found.map(|review| Some(review.as_of(host::now()))),
        }
    }

    /// Whether a person was asked about the call with this id, or about the one that it makes again.
    pub(super) fn is_asked_in(review: &Review, call: &Call) -> bool {
        let Some(asked) = review.approval() else { return false };
        let is_its_id = asked.call_id == call.id || call.id == Some(id_for_again(&review.id));
        call.id.is_some() && is_its_id && asked.action.name == call.tool
    }

    fn standing_of<'a>(&'a self, exchange: &'a Exchange) -> Result<Standing<'a>, Error> {
        let call = &exchange.call;
        let effect = self.effect_of(call);
        let doubt = effect.and_then(|effect| self.doubt_about(effect));
        let asked = doubt.or_else(|| self.request_for(call));
        let named = exchange.result.as_deref().and_then(notices::awaited_review);
        let review = match (asked, named) {
            (Some(review), _) => Some(review.clone()),
            (None, Some(id)) => self.review(&id)?,
            (None, None) => None,
        };
        Ok(Standing { exchange, effect, review, is_the_subject: asked.is_some() })
    }

    fn effect_of(&self, call: &Call) -> Option<&Effect> {
        let is_reused = self.history.reuses_id_of(call);
        self.journal.effects().iter().rfind(|Effect { intent, .. }| {
            let is_alike = intent.tool == call.tool && intent.arguments == call.arguments;
            intent.call_id == call.id && (is_alike || !is_reused)
        })
    }

    fn doubt_about(&self, effect: &Effect) -> Option<&Review> {
        self.reviews.iter().rfind(|review| {
            matches!(review.question, Question::UnknownOutcome { effect: it, .. } if it == effect.id())
        })
    }

    /// The call's own latest request, or else the one that it shares with an earlier call.
    fn request_for(&self, call: &Call) -> Option<&Review> {
        let reviews = || self.reviews.iter();
        let is_reused = self.history.reuses_id_of(call);
        let own = reviews()
            .filter(|review| Self::is_asked_in(review, call))
            .rfind(|review| !is_reused || self.is_about(review, call));
        let found = own.or_else(|| reviews().rfind(|review| self.is_about(review, call)));
        // A person's edit may need other people, who are asked in a review that follows.
        let follow_up = |earlier: &&Review| reviews().find(|it| follows(it, earlier));
        std::iter::successors(found, follow_up).last()
    }

    /// It is false for a call with a redacted value, which only its id ties to the ledger.
    fn is_about(&self, review: &Review, call: &Call) -> bool {
        review.question.tool() == call.tool
            && match &review.question {
                Question::Approval(asked) => {
                    let fit = self.supervisor.rules().toolset.fit(call, asked);
                    fit.is_exact || fit.has_terms
                }
                question => *question.arguments() == call.arguments,
            }
    }
}

impl Standing<'_> {
    pub(super) fn stand_in(&self) -> StandIn {
        let done = self.effect.filter(|effect| effect.state == EffectState::Done);
        let text = match (done.and_then(|effect| effect.result.as_ref()), &self.review) {
            (Some(result), _) => result.as_prose().into_owned(),
            _ if self.effect.is_some_and(Effect::stands) => notices::cut_off(),
            (None, Some(review)) if self.effect.is_none() => notices::waits(&review.id),
            _ => notices::passed_over(),
        };
        self.told(text)
    }

    pub(super) fn told(&self, text: String) -> StandIn {
        StandIn { call_id: self.exchange.call.id.clone().unwrap_or_default(), text }
    }
}

/// The id under which the call of a review is made again. A transcript may not have one id twice,
/// and two workers that resume at once must choose the same.
pub(super) fn id_for_again(review: &ReviewId) -> String {
    let digest = Digest::of_fields([review.to_string().as_str()]).to_string();
    format!("leeway_{}", &digest[..24])
}

pub(super) fn follows(review: &Review, earlier: &Review) -> bool {
    review.approval().is_some_and(|asked| asked.follows == Some(earlier.id.number))
}
