//! Charts, as SVG that needs no script. Widths are in percent, so that text keeps its size.

use leeway::drift::Checked;
use leeway::ledger::{Event, Timestamp};
use leeway::oversight::{Ending, Row, Turn};
use maud::{Markup, html};

use super::text::{self, alarm_level, digits, time, truncated};
use crate::mirror::Period;

/// Tools past this many share the last lane.
const LANES: usize = 9;
const LANE_HEIGHT: usize = 26;
/// The room above the lanes for arcs and the names of alarms.
const TOP_MARGIN: usize = 64;
/// A short run is not stretched over the whole width.
const FEWEST_SLOTS: usize = 12;
/// A longer series shares each bar among several values, and shows their highest.
const BARS: usize = 120;

pub fn tool_name(tool: &str, most: usize) -> String {
    if tool.is_empty() { "(unnamed)".into() } else { truncated(tool, most) }
}

/// A lane for each tool, and an arc from each repeat to the call that it repeats. So a loop is a
/// row of arches, and progress is bare.
pub fn calls(rows: &[(Timestamp, Row)]) -> Markup {
    let mut calls = Vec::new();
    let mut alarms = Vec::new();
    let mut tools: Vec<&str> = Vec::new();
    for (_, row) in rows {
        match row {
            Row::Call(call) => {
                let lane = tools.iter().position(|tool| *tool == call.tool).unwrap_or_else(|| {
                    tools.push(&call.tool);
                    tools.len() - 1
                });
                calls.push((call, lane.min(LANES - 1)));
            }
            Row::Event(event) if let Event::AlarmRaised(alarm) = &**event => {
                alarms.push((calls.len(), alarm))
            }
            _ => {}
        }
    }
    let Some(first) = calls.first().map(|(call, _)| call.number) else { return html! {} };
    let slots = (calls.len() + 1).max(FEWEST_SLOTS);
    let lanes = tools.len().min(LANES);
    let percent = |slot: f64| format!("{:.3}%", 100.0 * slot / slots as f64);
    let height = TOP_MARGIN + lanes * LANE_HEIGHT;
    let size = (480 / slots).clamp(3, 7);
    // Names that would overlap are left to the timeline.
    let is_named = |place: usize| {
        alarms.get(place + 1).is_none_or(|next| (next.0 - alarms[place].0) * 18 >= slots)
    };
    html! {
        section.card {
            div.heading {
                h2 { "Calls " (first) " to " (first + calls.len() - 1) }
                p.legend { span.new { "New" } span.repeat { "Repeated" } span.band { "In a loop" } span.refused { "Refused" } }
            }
            div.lanes {
                ul { @for (lane, tool) in tools.iter().take(LANES).enumerate() {
                    li { @if lane + 1 == LANES && tools.len() > LANES { "other tools" } @else { (tool_name(tool, 40)) } }
                } }
                div.plot.dense[slots > 40] { svg width="100%" height=(height) role="img" aria-label="Each call by tool, with repeats joined by arcs. The timeline below has the same in words." {
                    @for lane in 0..lanes {
                        @let y = TOP_MARGIN + lane * LANE_HEIGHT + LANE_HEIGHT / 2;
                        line.rule x1="0" x2="100%" y1=(y) y2=(y) {}
                    }
                    svg height=(height) viewBox={ "0 0 " (slots) " " (height) } preserveAspectRatio="none" {
                        @for (call, _) in calls.iter().filter(|(call, _)| call.is_in_loop) {
                            rect.band x=(call.number - first) width="1" y="18" height=(height - 18) {}
                        }
                        @for (call, lane) in &calls {
                            @if let Some(earlier) = call.repeats.filter(|it| (first..call.number).contains(it)) {
                                @let from = (earlier - first) as f64 + 0.5;
                                @let to = (call.number - first) as f64 + 0.5;
                                @let foot = TOP_MARGIN + lane * LANE_HEIGHT + LANE_HEIGHT / 2;
                                @let top = TOP_MARGIN - (10 + 5 * (call.number - earlier)).min(44);
                                path.arc d={ "M" (from) " " (foot) "V" (TOP_MARGIN) "C" (from) " " (top) " " (to) " " (top) " " (to) " " (TOP_MARGIN) "V" (foot) } {}
                            }
                        }
                    }
                    @for (place, (slot, alarm)) in alarms.iter().enumerate() {
                        @let x = percent(*slot as f64);
                        @let (tone, level) = alarm_level(alarm);
                        g class={ "flag " (tone) } {
                            title { (truncated(&alarm.why, 300)) }
                            line x1=(x) x2=(x) y1="18" y2=(height) {}
                            @if is_named(place) { text x=(x) y="12" text-anchor="middle" { (level) } }
                        }
                    }
                    @for (call, lane) in &calls {
                        @let class = match (call.ending, call.repeats) { (Ending::Refused, _) => "refused", (_, Some(_)) => "repeat", _ => "new" };
                        a href={ "#call-" (call.number) } tabindex="-1" {
                            title { (call.number) ". " (tool_name(&call.tool, 60)) " " (truncated(call.arguments.as_ref().map_or("", |it| it.text()), 140)) }
                            circle class=(class) cx=(percent((call.number - first) as f64 + 0.5)) cy=(TOP_MARGIN + lane * LANE_HEIGHT + LANE_HEIGHT / 2) r=(size) {}
                        }
                    }
                } }
            }
        }
    }
}

pub fn tokens(turns: &[Turn]) -> Markup {
    let highest = |turns: &[Turn]| turns.iter().copied().max_by_key(|turn| turn.tokens);
    let Some(peak) = highest(turns) else { return html! {} };
    let stacks = turns.chunks(turns.len().div_ceil(BARS)).filter_map(highest).map(|turn| {
        let class = if turn.is_in_loop { "repeat" } else { "new" };
        (text::tokens(turn.tokens, turn.estimated), vec![(class, turn.tokens as f64)])
    });
    let is_estimated = turns.iter().any(|turn| turn.estimated);
    html! {
        section.card {
            div.heading { h2 { "Tokens per turn" } p.soft.aside { "Peak " (text::tokens(peak.tokens, peak.estimated)) @if is_estimated { ", with estimates" } } }
            (bars("Tokens per turn", stacks.collect(), peak.tokens as f64))
        }
    }
}

pub fn phi(checks: &[&Checked]) -> Markup {
    let by_phi = |a: &&&Checked, b: &&&Checked| a.verdict.phi.total_cmp(&b.verdict.phi);
    let Some(peak) = checks.iter().max_by(by_phi) else { return html! {} };
    let highest =
        checks.chunks(checks.len().div_ceil(BARS)).filter_map(|it| it.iter().max_by(by_phi));
    let stacks = highest.map(|Checked { verdict, .. }| {
        let class = if verdict.drifting { "nudge" } else { "new" };
        (verdict.to_string(), vec![(class, verdict.phi.max(0.015))])
    });
    html! {
        section.card {
            div.heading { h2 { "Φ, displacement from the goal" } p.soft.aside { "Peak " (format!("{:.2}", peak.verdict.phi)) " of 1" } }
            (bars("Φ at each check", stacks.collect(), 1.0))
        }
    }
}

pub fn alarms(periods: &[Period], days: u32) -> Markup {
    let peak = periods.iter().map(Period::total).max().unwrap_or(0);
    let stacks = periods.iter().map(|&Period { nudge, block, stop, observed, .. }| {
        let parts = [("nudge", nudge), ("block", block), ("stop", stop), ("observed", observed)];
        let title = format!("nudge {nudge}, block {block}, stop {stop}, only observed {observed}");
        (title, parts.map(|(class, count)| (class, count as f64)).into())
    });
    html! {
        section.card {
            div.heading {
                h2 { "Alarms over time" }
                p.legend { span.nudge { "Nudge" } span.block { "Block" } span.stop { "Stop" } span.observed { "Only observed" } }
            }
            p.axis { span { (digits(peak)) } }
            (bars("Alarms over time", stacks.collect(), peak as f64))
            p.axis { @for period in periods.iter().step_by(periods.len().div_ceil(4)) { (time(period.start, if days > 2 { "date" } else { "hour" })) } span { "Now" } }
        }
    }
}

/// A bar that is `share` full, from 0 to 1.
pub fn meter(share: f64, tone: &str) -> Markup {
    html! {
        svg.meter width="100%" height="8" aria-hidden="true" {
            rect.plain rx="4" height="8" width="100%" {}
            rect class=(tone) rx="4" height="8" width=(format!("{:.1}%", 100.0 * share.min(1.0))) {}
        }
    }
}

/// Each bar has a title, and parts with their classes from the bottom up.
fn bars(label: &str, stacks: Vec<(String, Vec<(&str, f64)>)>, top: f64) -> Markup {
    let scale = 100.0 / top.max(1.0);
    html! {
        svg.bars viewBox={ "0 0 " (stacks.len().max(8)) " 100" } preserveAspectRatio="none" role="img" aria-label=(label) {
            @for (place, (title, parts)) in stacks.iter().enumerate() {
                g {
                    title { (title) }
                    @for (level, (class, value)) in parts.iter().enumerate().filter(|(_, part)| part.1 > 0.0) {
                        @let reach: f64 = parts[..=level].iter().map(|part| part.1).sum();
                        rect class=(class) x={ (place) ".12" } width="0.76" y=(format!("{:.2}", 100.0 - reach * scale)) height=(format!("{:.2}", value * scale)) {}
                    }
                }
            }
        }
    }
}
