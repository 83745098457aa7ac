//! Asking a person about drift, and acting on their answer.

use super::Attempt;
use crate::drift::{NewGoal, NodeId, Resolution, TreeError};
use crate::effects::Journal;
use crate::ledger::{Event, Timestamp};
use crate::reviews::{Question, Review};

/// The review of the drift of `node` that is open, or whose answer has yet to be acted on.
pub fn review(journal: &Journal, node: NodeId) -> Option<&Review> {
    let is_about = |it: &&Review| matches!(&it.question, Question::Drift(q) if q.node == node);
    journal.reviews().iter().rfind(is_about).filter(|review| !review.used)
}

/// Asks a person about `node` if it is drifting, unless they have been asked already.
pub fn ask(attempt: &mut Attempt, node: NodeId, now: Timestamp) -> Result<(), TreeError> {
    if let Some(escalation) = attempt.goals().escalation(node)?
        && review(attempt.journal(), node).is_none()
    {
        attempt.effects.ask(Question::Drift(escalation), now);
    }
    Ok(())
}

/// Acts on a person's answer about `node`, if there is one. Each is given once.
pub fn take_answer(attempt: &mut Attempt, node: NodeId, now: Timestamp) -> Option<Resolution> {
    let review = review(attempt.journal(), node)?;
    let number = review.id.number;
    let resolution = Resolution::of(&review.ruling()?.decision)?;
    if let (Resolution::Allow, Question::Drift(escalation)) = (&resolution, &review.question) {
        attempt.record(Event::GoalSet(NewGoal::new(node, escalation.allowed_goal())), now);
    }
    attempt.record(Event::DecisionUsed { review: number, call_id: None }, now);
    Some(resolution)
}
