//! The pages. Every value goes through the template's escaping, so a run's text stays text.

mod agents;
mod answers;
mod card;
mod charts;
mod frame;
mod inbox;
mod keys;
mod lists;
mod orders;
mod overview;
mod question;
mod rules;
mod run;
mod runs;
mod text;
mod value;

use axum::http::StatusCode;
use leeway::{ReviewId, RunId};
use maud::{Markup, html};

pub(crate) use self::agents::agents;
pub(crate) use self::frame::{KNOWN, Page};
pub(crate) use self::inbox::{inbox, review};
pub(crate) use self::keys::keys;
pub(crate) use self::overview::overview;
pub(crate) use self::rules::rules;
pub(crate) use self::run::{call, run};
pub(crate) use self::runs::runs;
pub(crate) use self::text::{capitalized, instant};
use crate::problem::Problem;

pub(crate) const STYLES: &str = include_str!("../../assets/console.css");
pub(crate) const ICON: &str = include_str!("../../assets/icon.svg");
/// The script's modules, by their paths.
pub(crate) const SCRIPTS: [(&str, &str); 6] = [
    ("/console.js", include_str!("../../assets/console.js")),
    ("/live.js", include_str!("../../assets/live.js")),
    ("/orders.js", include_str!("../../assets/orders.js")),
    ("/page.js", include_str!("../../assets/page.js")),
    ("/reviews.js", include_str!("../../assets/reviews.js")),
    ("/session.js", include_str!("../../assets/session.js")),
];

pub(crate) fn sign_in() -> Page {
    let form = html! {
        form.card.narrow #sign-in method="post" {
            h1 { "Sign in" }
            p.soft {
                "Open the link that " code { "leeway serve" } " or " code { "leeway console" }
                " printed when it started, or paste your token."
            }
            label { "Token" input type="password" name="token" autocomplete="current-password" required autofocus; }
            p.error role="alert" {}
            button.primary { "Sign in" }
        }
    };
    Page::still("Sign in").part("form", form)
}

pub(crate) fn problem(problem: &Problem) -> Page {
    if problem.status == StatusCode::UNAUTHORIZED {
        return sign_in();
    }
    let title = problem.status.canonical_reason().unwrap_or_default();
    Page::still(title).part("problem", empty(title, html! { (capitalized(&problem.message)) "." }))
}

pub(crate) fn run_link(run: &RunId) -> String {
    link("/run", [("id", run.as_str())])
}

pub(crate) fn review_link(review: &ReviewId) -> String {
    link("/review", [("id", review.to_string().as_str())])
}

/// Empty values are left out.
fn link<'a>(path: &str, query: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs = query.into_iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

fn empty(title: &str, help: Markup) -> Markup {
    html! { div.empty { h2 { (title) } p { (help) } } }
}

fn figure(value: &str, label: &str) -> Markup {
    html! { div { dt { (label) } dd { (value) } } }
}
