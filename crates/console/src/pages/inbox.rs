//! The inbox, and one review by itself.

use leeway::reviews::ReviewStatus;
use leeway::{Review, ReviewId};
use maud::{Markup, html};

use super::text::{count, time, truncated, visible};
use super::{Page, empty, question, review_link, run_link};
use crate::extract::Id;
use crate::inbox::Waiting;
use crate::problem::Problem;
use crate::routes::Site;

const SHOWN: usize = 50;

pub(crate) fn inbox(site: &Site, (): ()) -> Result<Page, Problem> {
    let waiting = &site.inbox.read(&site.supervisor)?;
    let Waiting { reviews, unmade, goals, cut_off, errors } = waiting;
    let body = html! {
        div.heading {
            h1 { "Inbox" }
            p.soft #tally data-live role="status" {
                @if !reviews.is_empty() { (count(reviews.len() as u64, "open review")) }
                @if reviews.len() > SHOWN { ", of which these are the oldest " (SHOWN) }
            }
            p.keys { kbd { "j" } kbd { "k" } " next and previous" }
        }
        p.error #offline hidden role="alert" { "The console cannot be reached, so this page may be out of date." }
        div #faults data-live { @for error in errors { p.error { (visible(error)) } } }
        div #reviews {
            @for review in reviews.iter().take(SHOWN) { (card(review, goals.get(&review.id.run))) }
        }
        div #rest data-live {
            @if reviews.is_empty() {
                (empty("Nothing is waiting for you", html! {
                    "A review appears here when a call needs approval, when nobody knows whether an
                    effect happened, or when an agent will not return to its goal. Choose which calls
                    to approve with " code { "interrupt_on" } "."
                }))
            }
            @if !unmade.is_empty() { (unmade_calls(unmade)) }
            @if !cut_off.is_empty() {
                section.card {
                    h2 { "Cut off in mid-effect" }
                    p.soft { "Their workers are gone. Nothing runs again until they are resumed, and any review opens then." }
                    @for run in cut_off.iter().take(SHOWN) {
                        p { a href=(run_link(&run.id)) { (visible(run.id.as_str())) } }
                    }
                }
            }
        }
    };
    let title =
        if reviews.is_empty() { "Inbox".into() } else { format!("({}) Inbox", reviews.len()) };
    Ok(Page { title, section: "/", body })
}

fn unmade_calls(reviews: &[Review]) -> Markup {
    html! {
        section.card #unmade {
            h2 { "Approved, and not made" }
            p.soft {
                "Their agents have not made these calls. Resume each run, or dismiss its call."
                @if reviews.len() > SHOWN { " These are the oldest " (SHOWN) " of " (reviews.len()) "." }
            }
            @for review in reviews.iter().take(SHOWN) {
                p {
                    a href=(review_link(&review.id)) { (visible(&review.id.to_string())) }
                    " " code { (visible(review.question.tool())) }
                }
            }
        }
    }
}

pub(crate) fn review(site: &Site, Id(id): Id<ReviewId>) -> Result<Page, Problem> {
    let review = &site.supervisor.review(&id)?;
    let body = html! { div.heading { h1 { "Review" } a href="/" { "All open reviews" } } (card(review, None)) };
    Ok(Page { title: "Review".into(), section: "/", body })
}

fn card(review: &Review, goal: Option<&String>) -> Markup {
    let id = &review.id;
    let (kind, tone) = question::kind(&review.question);
    let closed = outcome(review);
    html! {
        article.card.review data-review=(id) tabindex="-1" aria-label={ (kind) " in " (visible(id.run.as_str())) } {
            header {
                span class={ "badge " (tone) } { (kind) }
                a href=(run_link(&id.run)) { (visible(id.run.as_str())) }
                @if let Some(goal) = goal { span.soft.goal { (truncated(goal, 90)) } }
                a.soft.when href=(review_link(id)) { (time(review.opened_at, "ago")) }
            }
            (question::asked(review))
            div.people id={ "people-" (id) } data-live { (question::people(review)) }
            @if closed.is_none() || review.is_unmade() {
                div.answers {
                    @if closed.is_none() { (question::answers(review)) } @else { (question::dismissal()) }
                }
                p.locked { a href="/sign-in" { "Sign in" } " with a token that may decide, to answer this." }
            }
            p.error role="alert" {}
            p.outcome role="status" { @if let Some(closed) = closed { (truncated(&closed, 2_000)) } }
        }
    }
}

/// How it ended. Nothing while it can be answered.
fn outcome(review: &Review) -> Option<String> {
    let rejects = review.approval().is_some_and(|it| it.rejects_on_expiry);
    Some(match &review.status {
        ReviewStatus::Open if !review.has_expired(leeway::now()) => return None,
        ReviewStatus::Decided { ruling, .. } => {
            let through = ruling.channel.map(|it| format!(" through {it}")).unwrap_or_default();
            let sequel = match review.follow_up {
                Some(next) => format!(". That was not enough, so review {} follows it", next.0),
                None if review.is_dismissed() => ". Its call was dismissed".into(),
                None => String::new(),
            };
            format!("Decided by {}{through}: {}{sequel}", ruling.by, ruling.decision)
        }
        ReviewStatus::Withdrawn => "It needs no answer any more.".into(),
        _ if rejects => "Nobody approved it in time, so it is rejected.".into(),
        _ => "Nobody answered in time.".into(),
    })
}
