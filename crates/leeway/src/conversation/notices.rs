//! What a model is told of a call that has no result, and how those words are known again.
//!
//! A framework stores a notice as it stores any result or message. So the words are the only mark
//! that every framework keeps, and their openings must never change.

use leeway_core::reviews::{Decision, Review, ReviewId};

const LABEL: &str = "[Leeway] ";
const NO_RESULT: &str = "[Leeway] This call has no result: ";
/// [`Error::NeedsReview`](crate::Error::NeedsReview) has these words too.
const WAITS: &str = " waits for a person";

pub(super) fn waits(review: &ReviewId) -> String {
    format!(
        "{NO_RESULT}review {review}{WAITS}. You will be told what they decide, so do not make it again."
    )
}

pub(super) fn expired() -> String {
    format!("{NO_RESULT}nobody approved it in time, so it was not made.")
}

pub(super) fn dismissed() -> String {
    format!("{NO_RESULT}a person has given up on it, so it was not made.")
}

pub(super) fn cut_off() -> String {
    format!("{NO_RESULT}it was cut off, and may or may not have taken effect.")
}

pub(super) fn passed_over() -> String {
    format!("{NO_RESULT}the conversation went on first. Make it again if it is still needed.")
}

/// Whether a result that opens with `text` only stands in for one.
pub(super) fn stands_in(text: &str) -> bool {
    text.starts_with(NO_RESULT)
}

/// Whether a result that opens with `text` leaves the model to learn how its call ends.
pub(super) fn leaves_open(text: &str) -> bool {
    let is_final = text == expired() || text == dismissed();
    (stands_in(text) && !is_final) || awaited_review(text).is_some()
}

/// The review that a result says its call waits for.
pub(super) fn awaited_review(text: &str) -> Option<ReviewId> {
    let (opening, _) = text.split_once(WAITS)?;
    let (_, id) = opening.split_once("review ")?;
    id.parse().ok()
}

/// The news that `review` is over, for a call that is made again to carry out the decision.
pub(super) fn carried_out(review: &Review) -> String {
    format!("{}a person has decided, and the call is made again to carry that out.", over(review))
}

/// The same news, where it is for the model to make the call again.
pub(super) fn reported(review: &Review, is_own: bool) -> String {
    let decision = review.ruling().filter(|_| is_own).map(|ruling| &ruling.decision);
    let outcome = match decision {
        Some(Decision::Happened { result }) => {
            format!("the call did take effect, and its result is: {}", result.as_prose())
        }
        Some(Decision::DidNotHappen) => {
            "the call took no effect. Make it again if it is still needed.".into()
        }
        _ if review.has_lapsed() => "nobody approved the call in time, so it was not made.".into(),
        _ => "make the same call again, to learn how it ends.".into(),
    };
    over(review) + &outcome
}

/// Whether `message` has given the news of `review`.
pub(super) fn has_told(message: &str, review: &Review) -> bool {
    message.starts_with(LABEL) && message.contains(&over(review))
}

fn over(review: &Review) -> String {
    format!("{LABEL}Review {} of `{}` is over: ", review.id, review.question.tool())
}
