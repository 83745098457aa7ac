//! The whole of a run at a glance, with a link to each thing that went wrong.

use std::ops::Range;

use leeway::ledger::{Event, Timestamp};
use leeway::oversight::{Ending, Loop, Row, Story};
use maud::{Markup, html};

use super::super::text::{alarm_level, alarm_title, digits, time, truncated, with_names};
use super::{goals, row_link, timeline};

/// A run with fewer rows is taken in without one.
const FEWEST_ROWS: usize = 20;
const STRETCHES: usize = 100;
/// The strip links to the others.
const LANDMARKS_LISTED: usize = 500;

/// A row that a reader would look for.
struct Landmark {
    place: usize,
    at: Timestamp,
    tone: String,
    title: Markup,
}

/// `shown` are the rows that the page has.
pub fn of(story: &Story, shown: Range<usize>) -> Markup {
    let (run, rows) = (story.journal().run(), story.rows());
    let landmarks = Vec::from_iter(rows.iter().enumerate().filter_map(|(place, (at, row))| {
        landmark(row).map(|(tone, title)| Landmark { place, at: *at, tone, title })
    }));
    if rows.len() < FEWEST_ROWS || (landmarks.is_empty() && shown.len() == rows.len()) {
        return html! {};
    }
    let place = |number| story.call(number).map(|(place, _)| place);
    let rows_of = |it: &Loop| Some(place(it.first_call)?..place(it.last_call)? + 1);
    let loops = Vec::from_iter(story.loops().iter().filter_map(rows_of));
    let width = rows.len().div_ceil(STRETCHES);
    let unlisted = landmarks.len().saturating_sub(LANDMARKS_LISTED);
    html! {
        section.card #outline {
            div.heading {
                h2 { "The whole run" }
                p.legend { span.band { "In a loop" } @if shown.len() < rows.len() { span.window { "On this page" } } }
            }
            svg.strip viewBox={ "0 0 " (rows.len()) " 10" } preserveAspectRatio="none" aria-hidden="true" {
                @for (start, stretch) in (0..).step_by(width).zip(rows.chunks(width)) {
                    @let within = landmarks.partition_point(|it| it.place < start)..landmarks.partition_point(|it| it.place < start + width);
                    @let is_in_loop = loops.iter().any(|it| it.start < start + width && start < it.end);
                    a href=(row_link(run, landmarks[within.clone()].first().map_or(start, |it| it.place))) tabindex="-1" {
                        rect class=(if is_in_loop { "band" } else { "plain" }) x=(start) width=(stretch.len()) height="10" {}
                        @if let Some(last) = landmarks[within].last() { rect class=(last.tone) x=(start) width=(stretch.len()) y="2" height="6" {} }
                    }
                }
                @if shown.len() < rows.len() { rect.window x=(shown.start) width=(shown.len()) height="10" {} }
            }
            p.axis { @for (at, _) in [rows.first(), rows.last()].into_iter().flatten() { (time(*at, "moment")) } }
            @if unlisted > 0 { p.soft { "The strip links to " (digits(unlisted as u64)) " earlier ones." } }
            ol.landmarks { @for it in &landmarks[unlisted..] {
                li { a.line href=(row_link(run, it.place)) { span.what.clipped { (it.title) } (time(it.at, "moment")) } }
            } }
        }
    }
}

fn landmark(row: &Row) -> Option<(String, Markup)> {
    Some(match row {
        Row::Event(event) => match &**event {
            Event::AlarmRaised(it) => {
                (alarm_level(it).0, html! { (alarm_title(it)) " " (with_names(&it.why, 160)) })
            }
            Event::GoalChecked(it) if it.verdict.drifting => {
                ("nudge".into(), html! { (goals::title(it)) " " (truncated(&it.verdict.why, 160)) })
            }
            _ => return None,
        },
        Row::Call(call) if call.ending == Ending::Unknown => (
            "stop".into(),
            html! { (timeline::badge(call.ending)) " " code { (truncated(&call.tool, 60)) } },
        ),
        Row::Attempt(it) if it.number > 1 && !it.worker.is_a_bystander() => (
            "new".into(),
            html! { span.badge.accent { "Attempt " (it.number) } " " (truncated(&it.worker.name, 120)) },
        ),
        Row::Failure(why) => (
            "stop".into(),
            html! { span.badge.stop { "Provider error" } " " (truncated(why, 160)) },
        ),
        Row::Call(_) | Row::Attempt(_) => return None,
    })
}
