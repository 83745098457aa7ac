//! Who holds each key.

use leeway::oversight::{Ending, HeldKey};
use maud::{Markup, html};
use serde::Deserialize;

use super::lists::{self, Address};
use super::rules::{call_of, effect_that_holds, heading};
use super::text::{time, visible};
use super::{Page, empty, run, run_link};
use crate::extract::Params;
use crate::mirror::{Filter, Found};
use crate::problem::Problem;
use crate::routes::Site;

const SHOWN: usize = 25;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct KeysQuery {
    search: String,
    after: Option<String>,
}

pub(crate) fn keys(
    site: &Site,
    Params(KeysQuery { search, after }): Params<KeysQuery>,
) -> Result<Page, Problem> {
    let view = site.views.keys.read()?;
    let Found { items, next } =
        view.0.find(&Filter::new(&search, [], None, after.as_deref())?, SHOWN)?;
    let faults = lists::faults(&view);
    drop(view);
    let address = Address::new("/keys", [("search", search)]);
    let list = html! {
        @if !items.is_empty() {
            div.card.flush { table.list {
                thead { tr { th { "Call and key" } th { "Held by" } th.number.wide { "Since" } } }
                tbody { @for key in &items { (row(site, key)) } }
            } }
            p.soft { "To allow an operation once more, run " code { "leeway keys release KEY" } "." }
        } @else if address.is_filtered() || after.is_some() {
            (empty("No key matches", html! { a href="/keys" { "Show all keys" } }))
        } @else {
            (empty("No key is held", html! { "A tool with a " code { "scope" } " holds a key for each operation, so that no other run repeats it." }))
        }
    };
    Ok(Page::live("Keys", "/rules")
        .part("heading", heading("/keys", html! {}))
        .part("search", address.search("Search by key or by run"))
        .part("faults", faults)
        .part("list", list)
        .part("pager", address.pager(after.is_some(), next, ["Newest", "Older"])))
}

fn row(site: &Site, key: &HeldKey) -> Markup {
    let effect = effect_that_holds(site, &key.run, key.hold);
    html! {
        tr {
            td {
                @if let Some(effect) = &effect { (call_of(effect)) } @else { span.soft { "Its run has no record of the call" } }
                div.soft { code { (key.id) } @if let Some(at) = key.expires_at { ", free again " (time(at, "ago")) } }
            }
            td {
                a href=(run_link(&key.run)) { (visible(key.run.as_str())) } " "
                @if let Some(effect) = &effect { (run::badge(Ending::of(effect))) }
            }
            td.number.wide.soft { (time(key.changed_at, "ago")) }
        }
    }
}
