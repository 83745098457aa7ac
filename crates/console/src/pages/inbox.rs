//! The inbox, and one review by itself.

use leeway::reviews::DecisionError;
use leeway::{Error, ReviewId};
use maud::{Markup, html};
use serde::Deserialize;

use super::card::{self, card};
use super::lists::{self, Address, flag};
use super::text::{count, digits, name_of, truncated, visible};
use super::{Page, empty, review_link, run_link};
use crate::api::ReviewsQuery;
use crate::extract::{Id, Params};
use crate::mirror::{Found, Inbox, Pending, ReviewKind, Tag};
use crate::problem::Problem;
use crate::routes::Site;

const SHOWN: usize = 25;
const MENTIONED: usize = 10;
const KINDS: [ReviewKind; 4] =
    [ReviewKind::Approval, ReviewKind::UnknownOutcome, ReviewKind::Diverged, ReviewKind::Drift];

#[derive(Deserialize)]
pub(crate) struct InboxQuery {
    /// The page lists the calls that were approved and have not been made.
    #[serde(default)]
    unmade: bool,
}

pub(crate) fn inbox(
    site: &Site,
    input: (Params<ReviewsQuery>, Params<InboxQuery>),
) -> Result<Page, Problem> {
    let (Params(query), Params(InboxQuery { unmade })) = input;
    let address = Address::new(
        "/",
        [
            ("search", query.search.clone()),
            ("kind", query.kind.as_ref().map(name_of).unwrap_or_default()),
            ("role", query.role.clone().unwrap_or_default()),
            ("label", query.label.clone().unwrap_or_default()),
            ("unmade", flag(unmade)),
        ],
    );
    let inbox = site.views.inbox.read()?;
    let Found { items, next } =
        query.find(&inbox, if unmade { Tag::Unmade } else { Tag::Open }, SHOWN)?;
    let open = inbox.reviews.count(&Tag::Open);
    let is_plain = !address.is_filtered() && query.after.is_none();
    let heading = html! {
        div.heading {
            h1 { "Inbox" }
            p.soft #tally role="status" { @if open > 0 { (count(open, "open review")) } }
            p.keys { kbd { "j" } kbd { "k" } " next and previous" }
        }
    };
    let page = Page::live(if open == 0 { "Inbox".into() } else { format!("({open}) Inbox") }, "/")
        .part("heading", heading)
        .part("search", address.search("Search reviews and their arguments"))
        .part("filters", filters(&inbox, &address))
        .part("faults", lists::faults(&inbox))
        .part("cut off", cut_off(&inbox));
    let nothing = match items.is_empty() {
        true if !is_plain => {
            empty("No review matches", html! { a href="/" { "Show all open reviews" } })
        }
        true if inbox.cut_off.is_empty() => empty(
            "Nothing is waiting for you",
            html! {
                "A review appears here when a call needs approval, when nobody knows whether an effect
                happened, or when an agent will not return to its goal. Choose which calls to approve with "
                code { "interrupt_on" } " or with rules."
            },
        ),
        _ => html! {},
    };
    let unmade = if is_plain {
        unmade_calls(&query.find(&inbox, Tag::Unmade, MENTIONED)?)
    } else {
        html! {}
    };
    drop(inbox);
    Ok(page
        .parts(items.iter().map(|it| card(&it.review, it.goal.as_deref(), true)))
        .part("nothing", nothing)
        .part("pager", address.pager(query.after.is_some(), next, ["Oldest", "Newer"]))
        .part("unmade", unmade))
}

/// Every tab is always there, so that none moves when a review comes or goes.
fn filters(inbox: &Inbox, address: &Address) -> Markup {
    let reviews = &inbox.reviews;
    let tab = |label, count, kind, unmade| {
        (label, Some(count), vec![("kind", kind), ("unmade", flag(unmade))])
    };
    let of_kind = |kind| {
        tab(
            card::kind(kind).0,
            reviews.count_both(&Tag::Open, &Tag::Kind(kind)),
            name_of(&kind),
            false,
        )
    };
    let tabs = ([tab("All", reviews.count(&Tag::Open), String::new(), false)].into_iter())
        .chain(KINDS.map(of_kind))
        .chain([tab("Not made", reviews.count(&Tag::Unmade), String::new(), true)]);
    html! {
        div.filters {
            (address.tabs("Kinds", tabs))
            @for role in &inbox.roles {
                @let waiting = reviews.count_both(&Tag::Open, &Tag::Role(role.clone()));
                @if waiting > 0 {
                    a.badge href=(address.with(&[("role", role.clone())])) { "For " (truncated(role, 40)) ": " (digits(waiting)) }
                }
            }
        }
    }
}

fn cut_off(inbox: &Inbox) -> Markup {
    html! {
        @if !inbox.cut_off.is_empty() {
            section.card #cut-off {
                h2 { "Cut off in mid-call: " (count(inbox.cut_off.len() as u64, "run")) }
                p.soft { "Their workers are gone. Unless one comes back, a review opens for each call that was in flight." }
                @for run in inbox.cut_off.iter().take(MENTIONED) { p { a href=(run_link(run)) { (visible(run.as_str())) } } }
            }
        }
    }
}

fn unmade_calls(found: &Found<Pending>) -> Markup {
    html! {
        @if !found.items.is_empty() {
            section.card #unmade {
                h2 { "Approved, and not made" }
                p.soft { "Their agents have not made these calls. Resume each run, or dismiss its call." }
                @for Pending { review, .. } in &found.items {
                    p {
                        a href=(review_link(&review.id)) { (visible(&review.id.to_string())) }
                        " " code { (visible(review.question.tool())) }
                    }
                }
                @if found.next.is_some() { p { a href="/?unmade=true" { "Show them all" } } }
            }
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct ReviewQuery {
    /// An open inbox asks for the card of a review that has left it.
    #[serde(default)]
    listed: bool,
}

pub(crate) fn review(
    site: &Site,
    input: (Id<ReviewId>, Params<ReviewQuery>),
) -> Result<Page, Problem> {
    let (Id(id), Params(ReviewQuery { listed })) = input;
    let story = site.views.source.story(&id.run)?;
    let journal = story.journal();
    let review = journal.review(id.number).ok_or(Error::from(DecisionError::NotFound(id)))?;
    let heading = html! { div.heading { h1 { "Review" } a href="/" { "All open reviews" } } };
    let card = card(review, journal.summary().goal.as_deref(), listed);
    Ok(Page::live("Review", "/").part("heading", heading).parts([card]))
}
