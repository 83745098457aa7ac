//! The list of runs.

use leeway::RunId;
use leeway::control::Order;
use leeway::ledger::Summary;
use leeway::oversight::Status;
use leeway::store::RunInfo;
use maud::{Markup, html};
use serde::Deserialize;

use super::lists::{Address, flag};
use super::text::{count, time, tokens, truncated, visible};
use super::{Page, agents, empty, orders, run_link};
use crate::api::page_size;
use crate::extract::Params;
use crate::mirror::{Filter, Found, Tag};
use crate::problem::Problem;
use crate::routes::Site;

const FILTERS: [(&str, &str, Tag); 3] = [
    ("Unsettled", "unsettled", Tag::Unsettled),
    ("With alarms", "alarmed", Tag::Alarmed),
    ("Drifted", "drifted", Tag::Drifted),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct RunsQuery {
    search: String,
    unsettled: bool,
    alarmed: bool,
    drifted: bool,
    label: Option<String>,
    after: Option<String>,
    limit: Option<u32>,
}

pub(crate) fn runs(site: &Site, Params(query): Params<RunsQuery>) -> Result<Page, Problem> {
    let RunsQuery { search, unsettled, alarmed, drifted, label, after, limit } = query;
    let limit = page_size(limit)?;
    let chosen = || FILTERS.into_iter().zip([unsettled, alarmed, drifted]);
    let tags = chosen().map(|((.., tag), is_set)| is_set.then_some(tag));
    let filter = Filter::new(&search, tags, label.as_deref(), after.as_deref())?;
    let Found { items, next } = site.views.runs.read()?.0.find(&filter, limit as usize)?;
    let agents = site.views.agents.read()?;
    let statuses = Vec::from_iter(items.iter().map(|run| agents.status_of(run)));
    drop(agents);

    let flags = chosen().map(|((_, name, _), is_set)| (name, flag(is_set)));
    let address = Address::new(
        "/runs",
        flags.chain([("search", search), ("label", label.unwrap_or_default())]),
    );
    let only = |wanted: &str| FILTERS.map(|(_, name, _)| (name, flag(name == wanted))).into();
    let tabs = [("All", None, only(""))]
        .into_iter()
        .chain(FILTERS.map(|(label, name, _)| (label, None, only(name))));
    let in_force = site.supervisor.last_known_orders();
    let list = html! {
        @if !items.is_empty() {
            div.card.flush { table.list {
                thead { tr {
                    th { "Run" } th { "State" } th.number.wide { "Calls" } th.number.wide { "Effects" }
                    th.number { "Alarms" } th.number.wide { "Tokens" } th.number.wide { "Updated" }
                } }
                tbody { @for (run, status) in items.iter().zip(statuses) {
                    (row(run, status, in_force.halt(&run.id, &run.summary.labels).map(|it| it.order).as_ref()))
                } }
            } }
        } @else if address.is_filtered() || after.is_some() {
            (empty("No run matches", html! { a href="/runs" { "Show all runs" } }))
        } @else {
            (empty("No runs yet", html! {
                "Point an agent at " code { "leeway serve" } ", or give an SDK, " code { "leeway mcp" }
                " or a hook this console's store. To see some now, run " code { "leeway demo --console" } "."
            }))
        }
    };
    Ok(Page::live("Runs", "/runs")
        .part("heading", html! { div.heading { h1 { "Runs" } } })
        .part("search", address.search("Search ids, goals and labels"))
        .part("filters", html! { div.filters { (address.tabs("Filters", tabs)) } })
        .part("list", list)
        .part("pager", address.pager(after.is_some(), next, ["Newest", "Older"])))
}

fn row(run: &RunInfo, status: Status, halt: Option<&Order>) -> Markup {
    let summary = &run.summary;
    let number = |value, is_estimated| {
        html! {
            @if value == 0 { span.faint { "–" } } @else { (tokens(value, is_estimated)) }
        }
    };
    html! {
        tr {
            td { (title(&run.id, summary.goal.as_deref())) }
            td { (state(summary, status, halt)) }
            td.number.wide { (number(summary.calls, false)) }
            td.number.wide { (number(summary.effects, false)) }
            td.number.alarming[summary.alarms > 0] { (number(summary.alarms, false)) }
            td.number.wide { (number(summary.tokens, summary.tokens_estimated)) }
            td.number.wide.soft { (time(summary.updated_at, "ago")) }
        }
    }
}

/// A link to a run, by its goal if it has one.
pub(super) fn title(run: &RunId, goal: Option<&str>) -> Markup {
    html! {
        a.name href=(run_link(run)) {
            @if let Some(goal) = goal { (truncated(goal, 90)) " " span.soft.id { (visible(run.as_str())) } }
            @else { (visible(run.as_str())) }
        }
    }
}

pub(super) fn state(summary: &Summary, status: Status, halt: Option<&Order>) -> Markup {
    html! {
        span.badges {
            (agents::badge(status))
            (orders::badge(halt))
            @if summary.erased { span.badge { "Erased" } }
            @if summary.open_reviews > 0 { span.badge.accent { (count(summary.open_reviews, "open review")) } }
            @if summary.unmade_calls > 0 { span.badge.block { (count(summary.unmade_calls, "approved call")) " not made" } }
            @if summary.unknown > 0 { span.badge.stop { (count(summary.unknown, "unknown outcome")) } }
            @if summary.drifts > 0 { span.badge.nudge { "Drifted at " (count(summary.drifts, "check")) } }
        }
    }
}
