//! Reviews as the interrupts of a graph, such as LangGraph's.
//!
//! A node runs again from its start when it is resumed, and its interrupts get their answers by
//! order. So a review keeps its place in that order after it is closed, and an answer that may have
//! been meant for another review is never applied. An answer that names its reviews is applied by
//! whichever call takes it.

use leeway_core::effects::Call;
use leeway_core::ledger::Timestamp;
use leeway_core::reviews::{ApprovalRequest, Review, ReviewId, ReviewStatus};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Run};

/// One time that a node runs.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NodeExecution {
    /// When the graph's step first began, if that is known.
    pub began_at: Option<Timestamp>,
    /// Calls whose ids start with this may be asking in the same node at the same time.
    pub rivals: Option<String>,
    /// The ids of the calls that have taken their place in the order.
    pub placed: Vec<String>,
    /// Whether an answer that did not fit keeps its place too. The places cannot be counted then.
    pub keeps_unfit_answers: bool,
}

/// What to interrupt with.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "next", rename_all = "snake_case")]
pub enum NextInterrupt {
    /// Nothing: take the old answer in this place, if there is one.
    Skip,
    /// A request. If it `has_rivals`, only an answer that names its `reviews` counts.
    Ask { request: ApprovalRequest, reviews: Vec<ReviewId>, has_rivals: bool },
}

/// The interrupts that it takes until none of some calls waits for approval.
#[derive(Debug)]
pub struct Interrupts {
    run: Run,
    calls: Vec<Call>,
    node: NodeExecution,
    /// The reviews that existed beforehand. Nobody has seen another, so no answer can be to it.
    known: Vec<ReviewId>,
    places_to_skip: Option<usize>,
    /// What the answer to the latest interrupt is about, if it names nothing.
    implied: Vec<ReviewId>,
}

impl Interrupts {
    /// Make it before the calls' approvals are requested.
    pub fn new(run: Run, calls: Vec<Call>, node: NodeExecution) -> Result<Self, Error> {
        let known = run.reviews()?.into_iter().map(|review| review.id).collect();
        Ok(Self { run, calls, node, known, places_to_skip: None, implied: Vec::new() })
    }

    /// It gives nothing once no call waits.
    pub fn next_interrupt(&mut self) -> Result<Option<NextInterrupt>, Error> {
        let request = self.run.request_approvals(&self.calls)?;
        let all = self.run.reviews()?;
        let mut closed: Vec<_> = all.iter().filter(|it| !it.is_open() && self.owns(it)).collect();
        // Reviews that were opened together were one interrupt.
        closed.dedup_by_key(|review| review.opened_at);
        self.implied.clear();
        let places = self.places_to_skip.get_or_insert(closed.len());
        if *places > 0 && !self.node.keeps_unfit_answers {
            *places -= 1;
            return Ok(Some(NextInterrupt::Skip));
        }
        let reviews = request.reviews().to_vec();
        let Some(oldest) = all.iter().find(|it| reviews.contains(&it.id)) else { return Ok(None) };
        let mut others = all.iter().filter(|it| !reviews.contains(&it.id));
        let has_rivals = others.any(|other| self.is_rival(other, oldest.opened_at));
        let is_in_order = closed.is_empty() || !self.node.keeps_unfit_answers;
        if is_in_order && !has_rivals && reviews.iter().all(|id| self.known.contains(id)) {
            self.implied.clone_from(&reviews);
        }
        Ok(Some(NextInterrupt::Ask { request, reviews, has_rivals }))
    }

    /// The reviews that the answer to the latest interrupt decides. None, if it must be passed over.
    pub fn answered(&self, named: Option<Vec<ReviewId>>) -> Result<Vec<ReviewId>, Error> {
        let reviews = named.unwrap_or_else(|| self.implied.clone());
        let open = self.run.open_reviews()?;
        let are_open = reviews.iter().all(|id| open.iter().any(|review| review.id == *id));
        Ok(if are_open { reviews } else { Vec::new() })
    }

    fn owns(&self, review: &Review) -> bool {
        // A retry shares the review that an earlier step opened for its operation.
        let is_shared = !self.is_in_this_step(review.opened_at)
            && decided_at(review).is_some_and(|at| self.is_in_this_step(at));
        self.calls.iter().any(|call| {
            review.approval().is_some_and(|asked| asked.call_id == call.id)
                || (is_shared && review.question.tool() == call.tool)
        })
    }

    /// Whether the next answer may be meant for `review`, and not for those opened at `asked_at`.
    fn is_rival(&self, review: &Review, asked_at: Timestamp) -> bool {
        let (Some(prefix), Some(asked)) = (&self.node.rivals, review.approval()) else {
            return false;
        };
        let id = asked.call_id.clone().unwrap_or_default();
        // A model's call ids have no prefix, so only the time tells them from an earlier node's.
        let may_be_here = !prefix.is_empty()
            || self.is_in_this_step(decided_at(review).unwrap_or(review.opened_at));
        let is_overtaken = may_be_here && !self.node.placed.contains(&id);
        let is_recent = decided_at(review).is_some_and(|at| at > asked_at);
        let is_waiting = review.is_open() && !review.has_expired(crate::host::now());
        id.starts_with(prefix) && (is_waiting || is_recent || is_overtaken)
    }

    fn is_in_this_step(&self, moment: Timestamp) -> bool {
        self.node.began_at.is_none_or(|began_at| began_at < moment)
    }
}

fn decided_at(review: &Review) -> Option<Timestamp> {
    if let ReviewStatus::Decided { at, .. } = review.status { Some(at) } else { None }
}
