//! The pages. Every value goes through the template's escaping, so a run's text stays text.

mod charts;
mod inbox;
mod overview;
mod question;
mod run;
mod runs;
mod text;

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use leeway::{ReviewId, RunId};
use maud::{DOCTYPE, Markup, html};

pub(crate) use self::inbox::{inbox, review};
pub(crate) use self::overview::overview;
pub(crate) use self::run::run;
pub(crate) use self::runs::runs;
pub(crate) use self::text::instant;
use crate::access::Visitor;
use crate::problem::Problem;

pub(crate) const STYLES: &str = include_str!("../../assets/console.css");
pub(crate) const SCRIPT: &str = include_str!("../../assets/console.js");
pub(crate) const ICON: &str = include_str!("../../assets/icon.svg");
const SECTIONS: [(&str, &str); 3] = [("Inbox", "/"), ("Runs", "/runs"), ("Overview", "/overview")];

#[derive(Clone)]
pub(crate) struct Page {
    title: String,
    /// The path of the section that it belongs to.
    section: &'static str,
    body: Markup,
}

/// The router frames it, since that knows the visitor.
impl IntoResponse for Page {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

impl Page {
    pub fn framed(self, visitor: &Visitor) -> Html<String> {
        let decides = visitor.holder.as_ref().is_some_and(|holder| !holder.read_only);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · Leeway" }
                    link rel="icon" href="/icon.svg";
                    link rel="stylesheet" href="/console.css";
                    script type="module" src="/console.js" {}
                }
                body.decides[decides] {
                    a.skip href="#main" { "Skip to the page" }
                    header.top { div.width {
                        a.brand href="/" aria-label="Leeway" { img src="/icon.svg" alt="" width="24" height="24"; span { "Leeway" } }
                        nav aria-label="Sections" {
                            @for (name, path) in SECTIONS {
                                a href=(path) aria-current=[(path == self.section).then_some("page")] { (name) }
                            }
                        }
                        div.who {
                            @if let Some(holder) = &visitor.holder {
                                span { (holder.name) @if holder.read_only { " (read-only)" } }
                                button.link #sign-out type="button" { "Sign out" }
                            } @else {
                                a href="/sign-in" { "Sign in" }
                            }
                        }
                    } }
                    main.width #main { (self.body) }
                }
            }
        };
        Html(page.into_string())
    }
}

pub(crate) fn sign_in() -> Page {
    let body = html! {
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
    Page { title: "Sign in".into(), section: "", body }
}

pub(crate) fn problem(problem: &Problem) -> Page {
    if problem.status == StatusCode::UNAUTHORIZED {
        return sign_in();
    }
    let title = problem.status.canonical_reason().unwrap_or_default();
    let body = empty(title, html! { (text::capitalized(&problem.message)) "." });
    Page { title: title.into(), section: "", body }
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
