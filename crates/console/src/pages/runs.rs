//! The list of runs.

use leeway::control::OrderKind;
use leeway::{Labels, RunId, RunState};
use maud::{Markup, html};

use super::text::{count, digits, time, truncated, visible};
use super::{Page, empty, link, run_link};
use crate::api::{RunListing, RunPage, RunsQuery, list_runs};
use crate::extract::Params;
use crate::problem::Problem;
use crate::routes::Site;

pub(crate) fn runs(site: &Site, Params(query): Params<RunsQuery>) -> Result<Page, Problem> {
    let RunPage { runs, next } = list_runs(site, Params(query.clone()))?.0;
    let RunsQuery { unsettled, alarmed, after, label, .. } = query;
    let label = label.unwrap_or_default();
    let search = query.search.trim();
    let filters = [("All", false, false), ("Unsettled", true, false), ("With alarms", false, true)];
    let to = |unsettled: bool, alarmed: bool, after: Option<&RunId>| {
        let flag = |is_set| if is_set { "true" } else { "" };
        let query = [
            ("search", search),
            ("unsettled", flag(unsettled)),
            ("alarmed", flag(alarmed)),
            ("label", &label),
        ];
        link("/runs", query.into_iter().chain(after.map(|run| ("after", run.as_str()))))
    };
    let body = html! {
        div.heading { h1 { "Runs" } }
        form.toolbar action="/runs" role="search" {
            input type="search" name="search" value=(search) placeholder="Search ids and goals" aria-label="Search ids and goals";
            @if unsettled { input type="hidden" name="unsettled" value="true"; }
            @if alarmed { input type="hidden" name="alarmed" value="true"; }
            @if !label.is_empty() {
                input type="hidden" name="label" value=(label);
                a.badge.accent href="/runs" title="Show all runs" { (truncated(&label, 80)) " ×" }
            }
            nav.tabs aria-label="Filters" {
                @for (name, only_unsettled, only_alarmed) in filters {
                    @let is_current = (only_unsettled, only_alarmed) == (unsettled, alarmed);
                    a href=(to(only_unsettled, only_alarmed, None)) aria-current=[is_current.then_some("true")] { (name) }
                }
            }
        }
        @if !runs.is_empty() {
            div.card.flush { table.list {
                thead { tr {
                    th { "Run" } th { "State" } th.number.wide { "Calls" } th.number.wide { "Effects" }
                    th.number { "Alarms" } th.number.wide { "Tokens" } th.number.wide { "Updated" }
                } }
                tbody { @for run in &runs { (row(run)) } }
            } }
        } @else if unsettled || alarmed || after.is_some() || !search.is_empty() || !label.is_empty() {
            (empty("No run matches", html! { a href="/runs" { "Show all runs" } }))
        } @else {
            (empty("No runs yet", html! {
                "Point an agent at " code { "leeway serve" } ", or give an SDK, " code { "leeway mcp" }
                " or a hook this console's store. To see some now, run " code { "leeway demo --console" } "."
            }))
        }
        nav.pager aria-label="Pages" {
            @if after.is_some() { a href=(to(unsettled, alarmed, None)) { "Newest" } }
            @if next.is_some() { a href=(to(unsettled, alarmed, next.as_ref())) rel="next" { "Older" } }
        }
    };
    Ok(Page { title: "Runs".into(), section: "/runs", body })
}

fn row(run: &RunListing) -> Markup {
    let summary = &run.summary;
    let number = |value| html! { @if value == 0 { span.faint { "–" } } @else { (digits(value)) } };
    html! {
        tr {
            td {
                a.name href=(run_link(&run.id)) { (visible(run.id.as_str())) }
                @if let Some(goal) = &summary.goal { div.soft { (truncated(goal, 90)) } }
            }
            td { (state(run)) }
            td.number.wide { (number(summary.calls)) }
            td.number.wide { (number(summary.effects)) }
            td.number.alarming[summary.alarms > 0] { (number(summary.alarms)) }
            td.number.wide { (number(summary.tokens)) }
            td.number.wide.soft { (time(summary.updated_at, "ago")) }
        }
    }
}

/// Each links to the runs that have it.
pub(super) fn labels(labels: &Labels) -> Markup {
    html! {
        @if !labels.is_empty() {
            p.labels { @for (name, value) in labels {
                @let label = format!("{name}={value}");
                a.badge href=(link("/runs", [("label", label.as_str())])) { (truncated(&label, 60)) } " "
            } }
        }
    }
}

pub(super) fn state(run: &RunListing) -> Markup {
    let summary = &run.summary;
    let (name, tone) = match run.state {
        RunState::Running => ("Running", "good"),
        RunState::Interrupted => ("Interrupted", "block"),
        RunState::Closed => ("Closed", ""),
        _ if summary.turns > 0 => ("Gateway", ""),
        _ => ("Detached", ""),
    };
    html! {
        span.badges {
            span class={ "badge " (tone) } { (name) }
            @if let Some(order) = &run.halted_by {
                @if order.kind == OrderKind::Pause { span.badge.block { "Paused" } } @else { span.badge.stop { "Stopped" } }
            }
            @if summary.erased { span.badge { "Erased" } }
            @if summary.open_reviews > 0 { span.badge.accent { (count(summary.open_reviews, "open review")) } }
            @if summary.unmade_calls > 0 { span.badge.block { (count(summary.unmade_calls, "approved call")) " not made" } }
            @if summary.unknown > 0 { span.badge.stop { (count(summary.unknown, "unknown outcome")) } }
        }
    }
}
