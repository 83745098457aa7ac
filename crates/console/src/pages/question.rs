//! What each kind of review asks, with its evidence.

use leeway::Outcome;
use leeway::Review;
use leeway::drift::Escalation;
use leeway::reviews::{Approval, Question};
use maud::{Markup, html};

use super::text::{count, in_words, time, visible, with_names};
use super::value;

pub fn evidence(review: &Review) -> Markup {
    match &review.question {
        Question::Approval(approval) => approval_of(approval, review.is_open()),
        Question::UnknownOutcome { arguments, idempotency_key, why, .. } => html! {
            p { (if review.undoing { "It was to be undone, and then: " } else { "It started, and then: " }) (with_names(why, usize::MAX)) }
            (value::arguments(arguments.json()))
            p.soft { "Look for the idempotency key " code { (visible(idempotency_key)) } " at the other end." }
            @if let Some(result) = &review.sealed_result { h3 { "It had happened, with this result" } (value::result(result)) }
            @if let Some(late) = &review.late_result { (late_result(late)) }
        },
        Question::Diverged { arguments, candidates, .. } => html! {
            @for it in candidates {
                (value::comparison([&format!("Recorded as effect {}", it.effect), "This call"], &it.arguments, arguments))
            }
        },
        Question::Drift(drift) => drift_of(drift),
        _ => html! {},
    }
}

/// How many bytes of other people's text its card has.
pub fn size(review: &Review) -> usize {
    let more = match &review.question {
        Question::Approval(approval) => approval.description.as_ref().map_or(0, String::len),
        Question::Diverged { candidates, .. } => {
            candidates.iter().map(|it| it.arguments.json().text().len()).sum()
        }
        _ => review.known_result().map_or(0, |it| it.text().len()),
    };
    review.question.arguments().json().text().len() + more
}

fn approval_of(approval: &Approval, is_open: bool) -> Markup {
    html! {
        @if let Some(text) = &approval.description { div.description { (value::prose(text)) } }
        (value::arguments(approval.action.args.json()))
        @if approval.action.args.is_ambiguous() {
            p.warning { "These arguments give one name two values, and the tool may take either." }
        }
        @if approval.emulated { p.soft { "The tool is emulated, and will not really run." } }
        @for requirement in &approval.requirements {
            @if let Some(name) = &requirement.rule {
                p.soft {
                    (if requirement.is_limit { "It would pass the limit " } else { "Asked by the rule " })
                    code { (visible(name)) }
                }
            }
        }
        @if let Some(earlier) = approval.follows {
            p.soft { "It follows review " (earlier.0) ", whose answer was not enough." }
        }
        @if let Some(at) = approval.expires_at.filter(|_| is_open) {
            p.soft { "Expires " (time(at, "ago")) @if approval.rejects_on_expiry { ", and is then rejected" } }
        }
    }
}

fn late_result(outcome: &Outcome) -> Markup {
    html! {
        div.late {
            @match outcome {
                Outcome::Done(result) => { strong { "Its worker has since reported that it happened" } (value::result(result)) }
                Outcome::NotApplied(why) => { strong { "Its worker has since reported that it changed nothing" } (value::prose(why)) }
                other => { strong { "Its worker has since reported an error" } (value::prose(other.error().unwrap_or_default())) }
            }
        }
    }
}

fn drift_of(drift: &Escalation) -> Markup {
    let checks = format!(
        "{}, in {} in a row",
        in_words(&drift.reason.to_string()),
        count(drift.streak, "check")
    );
    html! {
        table.arguments {
            @for (name, text) in [("goal", &drift.ground), ("working on", &drift.goal), ("finding", &checks), ("evidence", &drift.why)] {
                tr { th scope="row" { (name) } td { (visible(text)) } }
            }
        }
    }
}
