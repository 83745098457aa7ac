//! A person who looks at the world, and answers truthfully.

use leeway::effects::Journal;
use leeway::reviews::Question;
use leeway::{Decision, Review};

use crate::world::{World, operation_of};

pub fn answer(review: &Review, journal: &Journal, world: &World) -> Decision {
    let operation = operation_of(review.question.arguments());
    if let Question::UnknownOutcome { idempotency_key, .. } = &review.question {
        let found = world.look_up(&operation, idempotency_key);
        return found.map_or(Decision::DidNotHappen, |it| Decision::Happened {
            result: it.as_str().into(),
        });
    }
    let mut standing = journal.effects().iter().filter(|effect| effect.stands());
    let same = standing.find(|effect| operation_of(&effect.intent.arguments) == operation);
    same.map_or(Decision::New, |effect| Decision::Same { effect: effect.id() })
}
