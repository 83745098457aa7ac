//! A page is a list of parts. An open page names the versions that it has, and gets only the others.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::access::Visitor;

/// The header in which an open page lists the versions of its parts, in order.
pub(crate) const KNOWN: &str = "leeway-known";
const SECTIONS: [(&str, &str); 5] = [
    ("Inbox", "/"),
    ("Agents", "/agents"),
    ("Runs", "/runs"),
    ("Rules", "/rules"),
    ("Overview", "/overview"),
];

#[derive(Clone)]
pub(crate) struct Page {
    title: String,
    /// The path of the section that it belongs to. A page that has none is not kept up to date.
    section: Option<&'static str>,
    parts: Vec<Part>,
}

#[derive(Clone)]
struct Part {
    name: String,
    version: String,
    markup: Markup,
}

/// The router frames it, since that knows the visitor.
impl IntoResponse for Page {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

impl Page {
    pub(super) fn live(title: impl Into<String>, section: &'static str) -> Self {
        Self { section: Some(section), ..Self::still(title) }
    }

    pub(super) fn still(title: impl Into<String>) -> Self {
        Self { title: title.into(), section: None, parts: Vec::new() }
    }

    /// Adds a part, under a name that it keeps when it changes.
    pub(super) fn part(mut self, name: impl Into<String>, markup: Markup) -> Self {
        self.parts.extend((!markup.0.is_empty()).then(|| Part::new(name.into(), markup)));
        self
    }

    pub(super) fn parts(self, parts: impl IntoIterator<Item = (String, Markup)>) -> Self {
        parts.into_iter().fold(self, |page, (name, markup)| page.part(name, markup))
    }

    pub fn respond(self, visitor: &Visitor, known: Option<&str>) -> Response {
        let who = Part::new("who".into(), who(visitor));
        let known = Vec::from_iter(known.iter().flat_map(|it| it.split(' ')));
        if [&who].into_iter().chain(&self.parts).map(|it| &it.version).eq(&known) {
            return StatusCode::NO_CONTENT.into_response();
        }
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
                body {
                    a.skip href="#main" { "Skip to the page" }
                    header.top { div.width {
                        a.brand href="/" aria-label="Leeway" { img src="/icon.svg" alt="" width="24" height="24"; span { "Leeway" } }
                        nav aria-label="Sections" {
                            @for (name, path) in SECTIONS {
                                a href=(path) aria-current=[(Some(path) == self.section).then_some("page")] { (name) }
                            }
                        }
                        (who.render(&known))
                    } }
                    p.error #offline hidden role="alert" {}
                    main.width #main data-live[self.section.is_some()] {
                        @for part in &self.parts { (part.render(&known)) }
                    }
                }
            }
        };
        Html(page.into_string()).into_response()
    }
}

impl Part {
    fn new(name: String, markup: Markup) -> Self {
        let version = xxh3_64_with_seed(markup.0.as_bytes(), xxh3_64(name.as_bytes()));
        Self { name, version: format!("{version:x}"), markup }
    }

    fn render(&self, known: &[&str]) -> Markup {
        html! {
            div data-part=(self.name) data-version=(self.version) {
                @if !known.contains(&self.version.as_str()) { (self.markup) }
            }
        }
    }
}

fn who(visitor: &Visitor) -> Markup {
    let by_proxy = visitor.is_signed_in_by_proxy();
    html! {
        @if let Some(holder) = &visitor.holder {
            div.who.decides[!holder.read_only] data-name=(holder.name) data-by-proxy[by_proxy] {
                span.clipped { (holder.name) @if holder.read_only { " (read-only)" } }
                @if !by_proxy { button.link #sign-out type="button" { "Sign out" } }
            }
        } @else {
            div.who { a href="/sign-in" { "Sign in" } }
        }
    }
}
