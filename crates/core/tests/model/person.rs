//! A person who says what is true at the moment of saying it.

use leeway_core::effects::Journal;
use leeway_core::reviews::{Decision, Question, Review};

use crate::setting::operation_of;
use crate::world::{World, receipt};

pub fn answer(review: &Review, approves: bool, journal: &Journal, world: &World) -> Decision {
    match &review.question {
        Question::Approval(_) if approves => Decision::Approve,
        Question::Approval(_) => Decision::Reject { message: None },
        Question::UnknownOutcome { idempotency_key: key, .. } if world.has(key) => {
            Decision::Happened { result: receipt(key) }
        }
        Question::UnknownOutcome { .. } => Decision::DidNotHappen,
        question => {
            let operation = operation_of(question.arguments());
            let mut standing = journal.effects().iter().filter(|effect| effect.stands());
            let same = standing.find(|it| operation_of(&it.intent.arguments) == operation);
            same.map_or(Decision::New, |effect| Decision::Same { effect: effect.id() })
        }
    }
}
