//! A run's rows.

use std::ops::Range;

use leeway::ledger::{Event, Timestamp};
use leeway::loops::Alarm;
use leeway::oversight::{Ending, Row, Story, ToldAttempt, ToldCall};
use leeway::{Json, RunId};
use maud::{Markup, html};

use super::super::text::{
    alarm_level, alarm_title, capitalized, time, truncated, visible, with_names,
};
use super::super::{charts, link, run_link, value};
use super::{goals, remarks};

pub const ROWS_IN_A_PART: usize = 25;
/// A call's own page has the rest.
const BYTES_SHOWN: usize = 4_000;

pub struct Timeline<'a> {
    pub story: &'a Story,
    /// Whether nobody is left to end the calls that are in flight.
    pub is_dead: bool,
}

impl Timeline<'_> {
    pub fn parts(&self, rows: Range<usize>) -> impl Iterator<Item = (String, Markup)> {
        rows.clone().step_by(ROWS_IN_A_PART).map(move |start| {
            let end = rows.end.min(start + ROWS_IN_A_PART);
            let part = html! {
                section.card.flush.rows.first[start == rows.start].last[end == rows.end] {
                    @if start == rows.start { h2 { "Timeline" } }
                    ol.timeline { @for place in start..end { (self.row(place)) } }
                }
            };
            (format!("rows {start}"), part)
        })
    }

    pub fn badge(&self, ending: Ending) -> Markup {
        let is_cut_off = self.is_dead && matches!(ending, Ending::Running | Ending::BeingUndone);
        badge(if is_cut_off { Ending::Unknown } else { ending })
    }

    fn row(&self, place: usize) -> Markup {
        let (at, row) = &self.story.rows()[place];
        let (class, content) = match row {
            Row::Call(call) => ("call".into(), self.call(call, *at)),
            Row::Attempt(attempt) => ("attempt".into(), line(self.attempt(attempt), *at)),
            Row::Failure(why) => {
                let words = html! { span.badge.stop { "Provider error" } " " (truncated(&capitalized(why), 400)) };
                ("failure".into(), line(words, *at))
            }
            Row::Event(event) => match &**event {
                Event::AlarmRaised(it) => (format!("alarm {}", alarm_level(it).0), alarm(it, *at)),
                Event::GoalChecked(check) if check.verdict.drifting => (
                    "drift nudge".into(),
                    html! { (line(goals::title(check), *at)) (goals::evidence(check)) },
                ),
                other => match remarks::of(other, self.story.journal()) {
                    Some(words) => ("remark".into(), line(words, *at)),
                    None => return html! {},
                },
            },
        };
        html! { li class=(class) id={ "row-" (place) } { (content) } }
    }

    fn attempt(&self, attempt: &ToldAttempt) -> Markup {
        let is_the_last = attempt.number == self.story.journal().summary().attempts;
        html! {
            @if attempt.worker.is_a_bystander() {
                "The console found the worker of attempt " (attempt.number) " gone"
            } @else {
                strong { "Attempt " (attempt.number) } ", by " (truncated(&attempt.worker.name, 120)) " "
                @if attempt.was_cut_off { span.badge.stop { "Died in mid-call" } }
                @else if is_the_last && self.is_dead { span.badge.stop { "Died" } }
            }
        }
    }

    fn call(&self, call: &ToldCall, at: Timestamp) -> Markup {
        let arguments = call.arguments.as_ref().map(Json::as_prose).unwrap_or_default();
        // Most calls just give a result, and a badge on each would hide the others.
        let is_remarkable = call.ending != Ending::Done || call.why.is_some();
        html! {
            details.in-loop[call.is_in_loop] id={ "call-" (call.number) } {
                summary.line {
                    span.index { (call.number) }
                    span.what.clipped {
                        code.tool { (charts::tool_name(&call.tool, 60)) } " " code.soft { (truncated(&arguments, 140)) }
                    }
                    span.badges {
                        @if let Some(earlier) = call.repeats { span.badge.nudge { "Repeats " (earlier) } }
                        @if is_remarkable { (self.badge(call.ending)) }
                        @if let Some(effect) = call.effect { span.badge.wide { "Effect " (effect) } }
                    }
                    (time(at, "clock"))
                }
                (content(call, Some(self.story.journal().run())))
            }
        }
    }
}

pub fn badge(ending: Ending) -> Markup {
    let (name, tone) = match ending {
        Ending::Done => ("Done", "good"),
        Ending::Running => ("Running", "accent"),
        Ending::Failed => ("Failed", ""),
        Ending::NotApplied => ("Did not happen", ""),
        Ending::Unknown => ("Outcome unknown", "stop"),
        Ending::BeingUndone => ("Being undone", "block"),
        Ending::Undone => ("Undone", ""),
        Ending::Refused => ("Refused", "stop"),
        Ending::Replayed => ("Replayed, not run", "good"),
        Ending::Emulated => ("Emulated", ""),
    };
    html! { span class={ "badge " (tone) } { (name) } }
}

/// With `cut_in`, what is long links to the call's own page in that run.
pub fn content(call: &ToldCall, cut_in: Option<&RunId>) -> Markup {
    let shown = |json: &Json, whole: fn(&Json) -> Markup| match cut_in
        .filter(|_| json.text().len() > BYTES_SHOWN)
    {
        None => whole(json),
        Some(run) => html! {
            pre.fold { (truncated(&json.as_prose(), BYTES_SHOWN / 4)) }
            a href=(link("/run/call", [("id", run.as_str()), ("number", &call.number.to_string())])) { "Show all of it" }
        },
    };
    let cause = match call.ending {
        Ending::Refused => "Refusal",
        Ending::Failed | Ending::Emulated => "Error",
        Ending::Unknown => "Why nobody knows",
        _ => "What had gone wrong",
    };
    html! {
        div.content {
            @if let Some(arguments) = &call.arguments { h3 { "Arguments" } (shown(arguments, value::arguments)) }
            @if let Some(result) = &call.result { h3 { "Result" } div.result { (shown(result, value::result)) } }
            @if let Some(why) = &call.why { h3 { (cause) } (value::prose(why)) }
            @if let Some((run, effect)) = &call.made_in {
                p { "It got the result of effect " (effect) " in " a href=(run_link(run)) { (visible(run.as_str())) } "." }
            }
            @if call.arguments.is_none() && call.result.is_none() {
                p.soft { "The gateway kept only a fingerprint. To keep more, set " code { "record = \"content\"" } " in " code { "[console]" } "." }
            }
        }
    }
}

fn alarm(alarm: &Alarm, at: Timestamp) -> Markup {
    html! {
        (line(alarm_title(alarm), at))
        p { (with_names(&alarm.why, BYTES_SHOWN)) }
        @for quote in &alarm.evidence {
            p.evidence { strong { (truncated(&quote.source, BYTES_SHOWN)) } " " q { (truncated(&quote.text, BYTES_SHOWN)) } }
        }
        p.soft {
            @if alarm.observed { "It was only observed: the model was not told, and no call was refused." }
            @else { "Advice: " (with_names(&alarm.advice, BYTES_SHOWN)) }
        }
    }
}

fn line(words: Markup, at: Timestamp) -> Markup {
    html! { div.line { span.index {} span.what { (words) } (time(at, "clock")) } }
}
