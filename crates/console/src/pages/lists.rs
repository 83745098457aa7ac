//! What every list has: a search, filters and pages, all kept in its address.

use leeway::Labels;
use maud::{Markup, html};

use super::link;
use super::text::{digits, truncated, visible};
use crate::mirror::Current;

const FAULTS_SHOWN: usize = 10;
/// The filters that no tab sets, and that are shown so that they can be taken off.
const CHIPS: [&str; 2] = ["label", "role"];

/// A list's path, and the fields of its query but for `after`.
pub struct Address {
    path: &'static str,
    fields: Vec<(&'static str, String)>,
}

/// A tab's label, how many things it has if that is known, and the fields that it sets.
pub type Tab<'a> = (&'a str, Option<u64>, Vec<(&'static str, String)>);

impl Address {
    /// An empty field is not set.
    pub fn new(
        path: &'static str,
        fields: impl IntoIterator<Item = (&'static str, String)>,
    ) -> Self {
        Self {
            path,
            fields: fields.into_iter().filter(|(_, value)| !value.trim().is_empty()).collect(),
        }
    }

    pub fn is_filtered(&self) -> bool {
        !self.fields.is_empty()
    }

    pub fn with(&self, changes: &[(&'static str, String)]) -> String {
        let kept = self.fields.iter().filter(|(name, _)| changes.iter().all(|it| it.0 != *name));
        link(self.path, kept.chain(changes).map(|(name, value)| (*name, value.as_str())))
    }

    fn get(&self, name: &str) -> &str {
        self.fields.iter().find(|it| it.0 == name).map_or("", |it| &it.1)
    }

    pub fn search(&self, prompt: &str) -> Markup {
        html! {
            form.toolbar action=(self.path) role="search" {
                input type="search" name="search" value=(self.get("search")) placeholder=(prompt) aria-label=(prompt);
                @for (name, value) in self.fields.iter().filter(|it| it.0 != "search") {
                    input type="hidden" name=(name) value=(value);
                    @if CHIPS.contains(name) {
                        a.badge.accent href=(self.with(&[(name, String::new())])) title="Take this filter off" { (truncated(value, 80)) " ×" }
                    }
                }
            }
        }
    }

    pub fn tabs<'a>(&self, name: &str, tabs: impl IntoIterator<Item = Tab<'a>>) -> Markup {
        html! {
            nav.tabs aria-label=(name) { @for (label, count, fields) in tabs {
                @let is_current = fields.iter().all(|(name, value)| self.get(name) == value);
                a href=(self.with(&fields)) aria-current=[is_current.then_some("true")] {
                    (label) @if let Some(count) = count { " " span.soft { (digits(count)) } }
                }
            } }
        }
    }

    /// `names` are those of the links to the first page, and to the next.
    pub fn pager(&self, is_later: bool, next: Option<String>, [first, more]: [&str; 2]) -> Markup {
        html! {
            @if is_later || next.is_some() {
                nav.pager aria-label="Pages" {
                    @if is_later { a href=(self.with(&[])) { (first) } }
                    @if let Some(next) = next { a href=(self.with(&[("after", next)])) rel="next" { (more) } }
                }
            }
        }
    }
}

/// A flag as a field.
pub fn flag(is_set: bool) -> String {
    if is_set { "true".into() } else { String::new() }
}

/// Each links to the things in the list at `path` that have it.
pub fn labels(path: &str, labels: &Labels) -> Markup {
    html! {
        @if !labels.is_empty() {
            p.labels { @for (name, value) in labels {
                @let label = format!("{name}={value}");
                a.badge href=(link(path, [("label", label.as_str())])) { (truncated(&label, 48)) } " "
            } }
        }
    }
}

pub fn periods(path: &'static str, days: u32) -> Markup {
    let periods = [(1, "Day"), (7, "Week"), (30, "30 days")];
    let tabs = periods.map(|(days, name): (u32, _)| (name, None, vec![("days", days.to_string())]));
    Address::new(path, [("days", days.to_string())]).tabs("Period", tabs)
}

/// Why a view lacks some ledgers.
pub fn faults<V>(view: &Current<'_, V>) -> Markup {
    let more = view.faults().len().saturating_sub(FAULTS_SHOWN);
    html! {
        @for fault in view.faults().take(FAULTS_SHOWN) { p.error { (visible(fault)) } }
        @if more > 0 { p.error { "And " (digits(more as u64)) " more cannot be read." } }
    }
}
