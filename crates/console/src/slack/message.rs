//! A review as a message. It shows what the ledger has, which is without any redacted value.

use leeway::Review;
use leeway::reviews::{DecisionType, Question};
use serde_json::{Value, json};

use super::blocks::{aside, brief, button, heading, whole};
use crate::json::Value as Arguments;
use crate::{pages, wording};

/// Slack refuses blocks of about 13,000 characters in all, though its documents name no such limit.
const LONGEST_CALL: usize = 6_000;

/// The arguments of `chat.postMessage` and `chat.update` that say what it shows.
pub(super) fn of(review: &Review, console: Option<&str>) -> Value {
    let ending = wording::ending(review);
    let title = if ending.is_some() { "A review is closed" } else { "Leeway needs a person" };
    let link = console.map(|console| format!("{console}{}", pages::review_link(&review.id)));
    let mut blocks = vec![heading(title, link.as_deref(), "Open the review")];
    let call = call(review);
    let is_whole = call.is_some();
    blocks.extend(call.unwrap_or_else(|| {
        let note = "The call is too long to show whole, so it can be approved only in the console.";
        vec![brief(&wording::question(review)), brief(note)]
    }));
    blocks.push(aside(&format!("Review {}", review.id)));
    blocks.extend(review.progress().map(|progress| aside(&pages::capitalized(&progress))));
    match ending {
        Some(ending) => {
            blocks.push(brief(&ending));
            let why = review.ruling().and_then(|ruling| ruling.why.as_deref());
            blocks.extend(why.map(aside));
        }
        None => blocks.extend(actions(review, is_whole)),
    }
    json!({"text": title, "blocks": blocks})
}

/// The question with all that it is about, unless that is too long.
fn call(review: &Review) -> Option<Vec<Value>> {
    let arguments = review.question.arguments().json();
    let about = match &review.question {
        Question::Approval(approval) => approval.description.clone(),
        other => Some(pages::capitalized(&other.to_string())),
    };
    if arguments.text().len() + about.as_ref().map_or(0, String::len) > LONGEST_CALL {
        return None;
    }
    let arguments = Some(Arguments::of(arguments)).filter(|it| !it.members().is_empty());
    let texts = [Some(wording::question(review)), about, arguments.map(|it| it.to_string())];
    let blocks = Vec::from_iter(texts.iter().flatten().flat_map(|text| whole(text)));
    (json!(blocks).to_string().len() <= LONGEST_CALL).then_some(blocks)
}

fn actions(review: &Review, is_whole: bool) -> Option<Value> {
    let allowed = &review.approval()?.allowed_decisions;
    let value = format!("{} {}", review.revision, review.id);
    let approve = (is_whole && allowed.contains(&DecisionType::Approve))
        .then(|| button("approve", "Approve", "primary", &value));
    let reject = allowed
        .contains(&DecisionType::Reject)
        .then(|| button("reject", "Reject", "danger", &value));
    let buttons = Vec::from_iter(approve.into_iter().chain(reject));
    (!buttons.is_empty()).then(|| json!({"type": "actions", "elements": buttons}))
}
