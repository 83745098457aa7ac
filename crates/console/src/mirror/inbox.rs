//! What waits for a person.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use leeway::reviews::Question;
use leeway::store::RunInfo;
use leeway::{Error, Review, RunId, RunState};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::catalogue::Catalogue;
use super::{Kept, Scope, Source, Tag, View, runs};
use crate::json::Value;

/// No event tells of a death, so a worker that is in a call is looked at this often.
const PULSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Inbox {
    /// Those that are open, and those whose calls were approved and have not been made, oldest first.
    pub reviews: Catalogue<Pending>,
    /// The runs whose workers are gone in mid-effect, and that have no review for that yet.
    pub cut_off: BTreeSet<RunId>,
    /// Every role that a review has needed.
    pub roles: BTreeSet<String>,
    ids: HashMap<RunId, Vec<String>>,
}

#[derive(Clone)]
pub(crate) struct Pending {
    pub review: Arc<Review>,
    /// That of its run.
    pub goal: Option<String>,
}

/// What a review asks.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReviewKind {
    Approval,
    UnknownOutcome,
    Diverged,
    Drift,
}

impl ReviewKind {
    pub fn of(question: &Question) -> Self {
        match question {
            Question::Approval(_) => Self::Approval,
            Question::UnknownOutcome { .. } => Self::UnknownOutcome,
            Question::Diverged { .. } => Self::Diverged,
            _ => Self::Drift,
        }
    }
}

impl View for Inbox {
    const SCOPE: Scope = Scope::UnsettledRuns;

    fn take(&mut self, run: &RunInfo, source: &Source) -> Result<Kept, Error> {
        let summary = &run.summary;
        let has_reviews = summary.open_reviews + summary.unmade_calls > 0;
        if !has_reviews && summary.in_flight == 0 {
            return Ok(Kept::No);
        }
        let story = has_reviews.then(|| source.stories.of(run)).transpose()?;
        self.remove(&run.id);
        let now = leeway::now();
        let mut due = Vec::new();
        for review in story.iter().flat_map(|it| it.journal().reviews()) {
            if review.is_open() && !review.has_expired(now) {
                due.extend(review.approval().and_then(|it| it.expires_at));
                self.add(run, review, Tag::Open);
            } else if review.is_unmade() {
                self.add(run, review, Tag::Unmade);
            }
        }
        if summary.in_flight > 0 && run.lease.is_some() {
            due.push(now.after(PULSE));
            if source.supervisor.state_of(run) == RunState::Interrupted {
                self.cut_off.insert(run.id.clone());
            }
        }
        Ok(Kept::Until(due.into_iter().min()))
    }

    fn remove(&mut self, run: &RunId) {
        self.cut_off.remove(run);
        self.ids.remove(run).iter().flatten().for_each(|id| self.reviews.remove(id));
    }
}

impl Inbox {
    fn add(&mut self, run: &RunInfo, review: &Review, state: Tag) {
        let question = &review.question;
        let needed = review.still_needed.iter();
        let roles =
            needed.flat_map(|it| it.role.iter().chain(it.escalation.iter().map(|it| &it.to)));
        self.roles.extend(roles.clone().map(|role| role.name.clone()));
        let tags = ([state, Tag::Kind(ReviewKind::of(question))].into_iter())
            .chain(roles.map(|role| Tag::Role(role.name.clone())))
            .chain(Tag::of_labels(&run.summary.labels));
        let id = review.id.to_string();
        let description = review.approval().and_then(|it| it.description.as_deref());
        let mut text =
            format!("{id}\n{}\n{question}\n{}", runs::words(run), description.unwrap_or(""));
        Value::of(question.arguments().json()).add_words_to(&mut text);
        // The reviews of one turn are opened within a millisecond.
        let rank =
            review.opened_at.0.saturating_mul(1_000).saturating_add(review.id.number.0 % 1_000);
        let pending = Pending { review: review.clone().into(), goal: run.summary.goal.clone() };
        self.reviews.put(&id, rank, &text, tags.collect(), pending);
        self.ids.entry(run.id.clone()).or_default().push(id);
    }
}
