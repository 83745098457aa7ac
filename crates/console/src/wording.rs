//! What the pages and Slack say of a review. A name stands between backticks.

use leeway::reviews::{Question, ReviewStatus, Ruling};
use leeway::{Decision, Review};

pub(crate) fn question(review: &Review) -> String {
    let tool = review.question.tool();
    match &review.question {
        Question::Approval(_) => format!("May `{tool}` run?"),
        Question::UnknownOutcome { .. } if review.undoing => format!("Was `{tool}` undone?"),
        Question::UnknownOutcome { .. } => format!("Did `{tool}` happen?"),
        Question::Diverged { .. } => format!("Is this call to `{tool}` one that was already made?"),
        Question::Drift(_) => "The agent will not return to its goal".into(),
        other => other.to_string(),
    }
}

/// How it ended. Nothing while it can be answered.
pub(crate) fn ending(review: &Review) -> Option<String> {
    let rejects = review.approval().is_some_and(|it| it.rejects_on_expiry);
    Some(match &review.status {
        ReviewStatus::Open if !review.has_expired(leeway::now()) => return None,
        ReviewStatus::Decided { ruling, .. } => {
            let sequel = match review.follow_up {
                Some(next) => format!(". That was not enough, so review {} follows it", next.0),
                None if review.is_dismissed() => ". Its call was dismissed".into(),
                None => String::new(),
            };
            format!("Decided {}{sequel}", answer(review, ruling))
        }
        ReviewStatus::Withdrawn => "It needs no answer any more.".into(),
        _ if rejects => "Nobody approved it in time, so it is rejected.".into(),
        _ => "Nobody answered in time.".into(),
    })
}

/// Who said what.
pub(crate) fn answer(review: &Review, Ruling { decision, by, channel, .. }: &Ruling) -> String {
    let through = channel.map(|channel| format!(" through {channel}")).unwrap_or_default();
    let said = match decision {
        Decision::Edit { .. } => "edited".into(),
        Decision::Happened { .. } if review.undoing => "it still stands".into(),
        Decision::DidNotHappen if review.undoing => "it was undone".into(),
        other => other.to_string(),
    };
    format!("by {by}{through}: {said}")
}
