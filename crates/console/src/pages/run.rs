//! One run.

use std::collections::HashMap;

use leeway::drift::{MAX_DEPTH, NodeId};
use leeway::effects::{Effect, EffectState, Journal};
use leeway::ledger::Timestamp;
use leeway::{ReviewId, RunId};
use maud::{Markup, html};

use super::text::{alarm_title, capitalized, count, digits, time, truncated, visible, wording};
use super::{Page, charts, figure, link, review_link, runs};
use crate::api::RunListing;
use crate::extract::{Id, Params};
use crate::problem::Problem;
use crate::routes::Site;
use crate::timeline::{CallRow, CallStatus, GoalSummary, Row, Timeline};

const ROWS_SHOWN: usize = 150;
const EFFECTS_SHOWN: usize = 50;
const SUBGOALS_SHOWN: usize = 200;
/// The audit export and the API have the rest.
const CHARS_SHOWN: usize = 4_000;

#[derive(serde::Deserialize)]
pub(crate) struct RunQuery {
    /// The page shows the rows of the timeline before this one, or else the last.
    until: Option<usize>,
}

pub(crate) fn run(site: &Site, input: (Id<RunId>, Params<RunQuery>)) -> Result<Page, Problem> {
    let (Id(id), Params(query)) = &input;
    let supervisor = &site.supervisor;
    let listing = RunListing::of(supervisor, supervisor.run_info(id)?);
    let entries = supervisor.history(id)?;
    let timeline = Timeline::of(&entries);
    let mut journal = Journal::new(id.clone());
    entries.iter().for_each(|entry| journal.apply(entry));
    let summary = journal.summary();
    let goals = timeline.goals();
    let total = timeline.rows.len();
    let end = query.until.unwrap_or(total).min(total);
    let start = end.saturating_sub(ROWS_SHOWN);
    let name = visible(id.as_str());
    let rows = &timeline.rows[start..end];
    let page =
        |until: usize| link("/run", [("id", id.as_str()), ("until", until.to_string().as_str())]);
    let body = html! {
        div.heading {
            h1 { (name) } (runs::state(&listing))
            a.button.aside href=(link("/run/audit", [("id", id.as_str())])) { "Download audit" }
        }
        @if let Some(goal) = &summary.goal { p.lead { (visible(goal)) } }
        (runs::labels(&summary.labels))
        @if let Some(order) = &listing.halted_by {
            p.card { "Order " (order.number) " holds it back: " (truncated(&order.to_string(), 400)) }
        }
        dl.figures {
            (figure(&digits(summary.calls), "Calls"))
            (figure(&digits(summary.alarms), "Alarms"))
            @if summary.turns > 0 {
                (figure(&digits(summary.tokens), "Tokens"))
                (figure(&digits(summary.loop_tokens), "Tokens in loops"))
            } @else {
                (figure(&digits(summary.effects), "Effects"))
                (figure(&digits(summary.attempts), "Attempts"))
            }
        }
        @for review in journal.open_reviews().filter(|it| !it.has_expired(leeway::now())).take(EFFECTS_SHOWN) {
            a.card.waits href=(review_link(&review.id)) {
                span.badge.accent { "Waiting" } span { (wording(&review.question.to_string(), 200)) } strong { "Decide →" }
            }
        }
        (charts::calls(rows))
        div.columns { (charts::tokens(&timeline.tokens)) (charts::phi(&timeline.checks)) }
        @if goals.len() > 1 {
            section.card {
                h2 { "Subtasks" }
                ul.tree {
                    @if goals.contains_key(&NodeId::ROOT) { (branch(&goals, NodeId::ROOT, 0)) } @else {
                        @for check in timeline.checks.iter().filter(|it| it.under == Some(NodeId::ROOT)).take(SUBGOALS_SHOWN) {
                            (branch(&goals, check.node, 1))
                        }
                    }
                }
            }
        }
        (effects(journal.effects()))
        section.card.flush {
            h2 { "Timeline" }
            ol.timeline { @for (at, it) in rows { (row(id, *at, it)) } }
        }
        nav.pager aria-label="Pages of the timeline" {
            @if start > 0 { a href=(page(start)) { "Earlier" } }
            @if end < total { a href=(page(end + ROWS_SHOWN)) { "Later" } }
        }
    };
    Ok(Page { title: name, section: "/runs", body })
}

fn row(run: &RunId, at: Timestamp, row: &Row<'_>) -> Markup {
    let when = time(at, "clock");
    match row {
        Row::Call(it) => html! { li id={ "call-" (it.number) } { (call(it, when)) } },
        Row::Alarm(alarm) => html! {
            li class={ "alarm " (alarm.level) } {
                div.line { span.index {} span.what { (alarm_title(alarm)) } (when) }
                p { (wording(&alarm.why, CHARS_SHOWN)) }
                p.soft { "Advice for the model: " (wording(&alarm.advice, CHARS_SHOWN)) }
            }
        },
        &Row::Review(number, ref text) => html! {
            li { div.line { span.index {} span.what {
                a href=(review_link(&ReviewId { run: run.clone(), number })) { "Review " (number.0) } " " (wording(text, 400))
            } (when) } }
        },
        Row::Remark(text) => {
            html! { li { div.line.soft { span.index {} span.what { (truncated(text, 400)) } (when) } } }
        }
    }
}

fn call(call: &CallRow<'_>, when: Markup) -> Markup {
    let status = match call.status {
        CallStatus::Done => None,
        CallStatus::Unfinished => Some(("No result", "block")),
        CallStatus::Failed => Some(("Failed", "")),
        CallStatus::Refused => Some(("Refused", "stop")),
        CallStatus::Replayed => Some(("Replayed, not run", "good")),
        CallStatus::Emulated => Some(("Emulated", "")),
    };
    html! {
        details {
            summary.line {
                span.index { (call.number) }
                span.what.clipped {
                    code.tool { (charts::tool_name(call.tool, 60)) } " "
                    code.soft { (truncated(call.arguments.unwrap_or_default(), 140)) }
                }
                span.badges {
                    @if let Some(earlier) = call.repeats { span.badge.nudge { "Repeats " (earlier) } }
                    @if let Some((name, tone)) = status { span class={ "badge " (tone) } { (name) } }
                    @if let Some(effect) = call.effect { span.badge.wide { "Effect " (effect) } }
                }
                (when)
            }
            div.content {
                @for (title, text) in [("Arguments", call.arguments), ("Result", call.result.as_deref())] {
                    @if let Some(text) = text { h3 { (title) } pre { (truncated(text, CHARS_SHOWN)) } }
                }
                @if call.arguments.is_none() && call.result.is_none() {
                    p.soft { "The gateway kept only a fingerprint. To keep more, set " code { "record = \"content\"" } " in " code { "[console]" } "." }
                }
            }
        }
    }
}

fn effects(all: &[Effect]) -> Markup {
    // Those in doubt come first, so that no limit hides one.
    let mut effects: Vec<_> = all.iter().rev().collect();
    effects.sort_by_key(|effect| effect.doubt().is_none() && !effect.is_in_flight());
    effects.truncate(EFFECTS_SHOWN);
    effects.sort_by_key(|effect| effect.id());
    html! {
        @if !all.is_empty() {
            section.card.flush {
                h2 { "Effects" @if all.len() > effects.len() { span.soft { " · " (effects.len()) " of " (digits(all.len() as u64)) } } }
                table.list {
                    thead { tr { th.index { "No." } th { "Call" } th.wide { "Kind" } th { "State" } } }
                    tbody { @for effect in effects {
                        @let (state, tone) = state(&effect.state);
                        @let kind = serde_json::json!(effect.intent.kind);
                        tr {
                            td.index { (effect.id()) }
                            td { code.tool { (truncated(&effect.intent.tool, 60)) } " " code.soft { (truncated(effect.intent.arguments.json().text(), 100)) } }
                            td.wide.soft { (capitalized(&kind.as_str().unwrap_or("undeclared").replace('_', " "))) }
                            td { span class={ "badge " (tone) } { (state) } }
                        }
                    } }
                }
            }
        }
    }
}

fn state(state: &EffectState) -> (&'static str, &'static str) {
    match state {
        EffectState::Running => ("Started", "block"),
        EffectState::Done => ("Done", "good"),
        EffectState::NotApplied => ("Not applied", ""),
        EffectState::Failed => ("Failed", ""),
        EffectState::Compensating => ("Being undone", "block"),
        EffectState::Compensated => ("Undone", ""),
        _ => ("Unknown", "stop"),
    }
}

fn branch(goals: &HashMap<NodeId, GoalSummary<'_>>, node: NodeId, depth: usize) -> Markup {
    html! {
        @if let Some(goal) = goals.get(&node).filter(|_| depth <= MAX_DEPTH) {
            li {
                (truncated(&goal.first.goal, 160)) " "
                span.soft { (count(goal.checks as u64, "check")) ", " (count(goal.drifts as u64, "drift")) } " "
                @if goal.last.verdict.drifting { span.badge.nudge { (goal.last.verdict.reason) } }
                ul {
                    @for &child in goal.children.iter().take(SUBGOALS_SHOWN) { (branch(goals, child, depth + 1)) }
                    @if goal.children.len() > SUBGOALS_SHOWN { li.soft { "and " (goal.children.len() - SUBGOALS_SHOWN) " more" } }
                }
            }
        }
    }
}
