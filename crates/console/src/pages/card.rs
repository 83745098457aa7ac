//! One review: its question, who must answer it, and its answer.

use leeway::reviews::{ReviewStatus, Ruling};
use leeway::{Decision, Review};
use maud::{Markup, html};

use super::text::{capitalized, digits, time, truncated, visible, with_names};
use super::{answers, question, review_link, run_link, value};
use crate::mirror::ReviewKind;
use crate::wording;

/// A list shows no more of one review than this, and so takes no answer to a longer one.
const LISTED_BYTES: usize = 64 << 10;

/// Its name, and the class of its badge.
pub fn kind(kind: ReviewKind) -> (&'static str, &'static str) {
    match kind {
        ReviewKind::Approval => ("Approval", "accent"),
        ReviewKind::UnknownOutcome => ("Unknown outcome", "stop"),
        ReviewKind::Diverged => ("Diverged call", "block"),
        ReviewKind::Drift => ("Drift", "nudge"),
    }
}

/// The name of its part of a page, and its card.
pub fn card(review: &Review, goal: Option<&str>, is_in_a_list: bool) -> (String, Markup) {
    let id = &review.id;
    let (kind, tone) = kind(ReviewKind::of(&review.question));
    let ending = wording::ending(review);
    let size = question::size(review);
    let is_shown = !is_in_a_list || size <= LISTED_BYTES;
    let card = html! {
        article.card.review.closed[ending.is_some()] data-review=(id) data-revision=(review.revision) tabindex="-1"
            aria-label={ (kind) " in " (visible(id.run.as_str())) } {
            header {
                span class={ "badge " (tone) } { (kind) }
                a href=(run_link(&id.run)) { (visible(id.run.as_str())) }
                @if let Some(goal) = goal { span.soft.goal { (truncated(goal, 90)) } }
                a.soft.when href=(review_link(id)) { (time(review.opened_at, "ago")) }
            }
            h2 { (with_names(&wording::question(review), usize::MAX)) }
            @if is_shown { (question::evidence(review)) } @else {
                p { "It takes " (digits(size as u64)) " bytes, so it has a page of its own. " a href=(review_link(id)) { "Open the review" } }
            }
            div.people { (people(review)) }
            @if let Some(ending) = &ending { (outcome(review, ending, is_shown)) }
            @if is_shown && (ending.is_none() || review.is_unmade()) {
                (answers::of(review))
                p.locked { a href="/sign-in" { "Sign in" } " as somebody who may decide, to answer this." }
            }
            p.notice role="status" {}
            p.error role="alert" {}
        }
    };
    (format!("review {id}"), card)
}

/// Who has approved, and who still must.
fn people(review: &Review) -> Markup {
    let needed = review.still_needed.iter().filter(|_| review.is_open());
    html! {
        @if let Some(progress) = review.progress() { p { (with_names(&capitalized(&progress), usize::MAX)) "." } }
        @for escalation in needed.flat_map(|it| &it.escalation) {
            p.soft {
                "The role " code { (visible(&escalation.to.name)) }
                " (" (visible(&escalation.to.members.join(", "))) ") may answer too, from "
                (time(escalation.at, "moment")) "."
            }
        }
    }
}

fn outcome(review: &Review, ending: &str, is_shown: bool) -> Markup {
    html! {
        div.closing {
            p.outcome role="status" { (truncated(ending, 2_000)) }
            @if let ReviewStatus::Decided { at, .. } = review.status { span.soft { (time(at, "moment")) } }
        }
        @if let Some(ruling) = review.ruling().filter(|_| is_shown) { (particulars(review, ruling)) }
    }
}

fn particulars(review: &Review, ruling: &Ruling) -> Markup {
    html! {
        @if let Some(why) = &ruling.why { h3 { "Reason" } div.description { (value::prose(why)) } }
        @if let Some(message) = ruling.decision.message() { h3 { "Message to the agent" } (value::prose(message)) }
        @match &ruling.decision {
            Decision::Happened { result } => { h3 { "Result for the agent" } (value::result(result)) }
            Decision::Edit { action } => {
                @if action.name != review.question.tool() { p { "The tool is now " code { (visible(&action.name)) } } }
                (value::comparison(["Asked for", "As edited"], review.question.arguments(), &action.args))
            }
            _ => {}
        }
    }
}
