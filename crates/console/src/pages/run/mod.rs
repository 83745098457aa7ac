//! One run.

mod goals;
mod outline;
mod remarks;
mod timeline;

use leeway::RunId;
use leeway::control::{Order, Target};
use leeway::effects::Effect;
use leeway::oversight::{Ending, Glance, Situation, Status, Story};
use maud::{Markup, html};
use serde::Deserialize;

pub(super) use self::timeline::badge;
use self::timeline::{ROWS_IN_A_PART, Timeline};
use super::rules::call_of;
use super::text::{
    capitalized, digits, in_words, money, name_of, time, tokens, truncated, visible, with_names,
};
use super::{Page, charts, figure, link, lists, orders, review_link, runs};
use crate::api::signing_key;
use crate::extract::{Id, Params};
use crate::problem::Problem;
use crate::routes::Site;

const ROWS_SHOWN: usize = 150;
const EFFECTS_SHOWN: usize = 50;

#[derive(Deserialize)]
pub(crate) struct RunQuery {
    /// The page shows the rows of the timeline before this one, or else the last.
    until: Option<usize>,
}

#[derive(Deserialize)]
pub(crate) struct CallQuery {
    number: usize,
}

pub(crate) fn run(site: &Site, input: (Id<RunId>, Params<RunQuery>)) -> Result<Page, Problem> {
    let (Id(id), Params(query)) = &input;
    let supervisor = &site.supervisor;
    let info = supervisor.run_info(id)?;
    let story = &*site.views.source.stories.of(&info)?;
    let situation = supervisor.situation_of(&info, &Glance::of(story));
    let halt = supervisor.last_known_orders().halt(id, &info.summary.labels).map(|it| it.order);
    let timeline = Timeline { story, is_dead: situation.status == Status::Dead };
    let total = story.rows().len();
    let end = query.until.unwrap_or(total).min(total);
    // Parts begin at fixed rows, so that a new row changes only the last.
    let start = end.saturating_sub(ROWS_SHOWN).next_multiple_of(ROWS_IN_A_PART).min(end);
    let heading = html! {
        div.heading {
            h1 { (info.summary.goal.as_deref().map_or_else(|| visible(id.as_str()), |goal| truncated(goal, 120))) }
            (runs::state(&info.summary, situation.status, halt.as_ref()))
            (orders::buttons(&Target::Run(id.clone()), halt.as_ref()))
        }
    };
    let pager = html! {
        nav.pager aria-label="Pages of the timeline" {
            @if start > 0 { a href=(page_link(id, start)) { "Earlier" } }
            @if end < total { a href=(page_link(id, end + ROWS_SHOWN)) { "Later" } a href=(super::run_link(id)) { "Latest" } }
        }
    };
    Ok(Page::live(visible(id.as_str()), "/runs")
        .part("heading", heading)
        .part("about", about(story, &situation, halt.as_ref()))
        .part("figures", figures(story))
        .part("reviews", open_reviews(story))
        .part("outline", outline::of(story, start..end))
        .part("calls", charts::calls(&story.rows()[start..end]))
        .part(
            "charts",
            html! { div.columns { (charts::tokens(story.turns())) (goals::phi(story)) } },
        )
        .part("subtasks", goals::subtasks(story))
        .part("effects", effects(&timeline))
        .parts(timeline.parts(start..end))
        .part("pager", pager)
        .part("audit", audit(id))
        .part("dialog", orders::dialog()))
}

/// One call, with nothing left out.
pub(crate) fn call(site: &Site, input: (Id<RunId>, Params<CallQuery>)) -> Result<Page, Problem> {
    let (Id(id), Params(CallQuery { number })) = &input;
    let story = site.views.source.story(id)?;
    let (row, call) =
        story.call(*number).ok_or_else(|| Problem::invalid("the run has no such call"))?;
    let body = html! {
        div.heading { h1 { "Call " (number) } a href=(row_link(id, row)) { (visible(id.as_str())) } }
        section.card.whole { h2 { code { (charts::tool_name(&call.tool, usize::MAX)) } } (timeline::content(call, None)) }
    };
    Ok(Page::still(format!("Call {number}")).part("call", body))
}

/// A link to the row at `place`, with some of what follows it.
pub(super) fn row_link(run: &RunId, place: usize) -> String {
    let until = (place + 2 * ROWS_IN_A_PART).next_multiple_of(ROWS_IN_A_PART);
    format!("{}#row-{place}", page_link(run, until))
}

fn page_link(run: &RunId, until: usize) -> String {
    link("/run", [("id", run.as_str()), ("until", until.to_string().as_str())])
}

fn about(story: &Story, situation: &Situation, halt: Option<&Order>) -> Markup {
    let (id, summary) = (story.journal().run(), story.journal().summary());
    html! {
        p.lead {
            @if summary.goal.is_some() { code { (visible(id.as_str())) } " · " }
            "Started " (time(summary.started_at, "moment"))
            @if !situation.detail.is_empty() { " · " (with_names(&capitalized(&situation.detail), 240)) }
        }
        (lists::labels("/runs", &summary.labels))
        @if let Some(order) = halt {
            p.card { "Order " (order.number) " holds it back: " (truncated(&order.to_string(), 400)) }
        }
    }
}

fn figures(story: &Story) -> Markup {
    let summary = story.journal().summary();
    let is_estimated = story.turns().iter().any(|it| it.is_in_loop && it.estimated);
    html! {
        dl.figures {
            (figure(&digits(summary.calls), "Calls"))
            (figure(&digits(summary.alarms), "Alarms"))
            @if summary.turns > 0 {
                (figure(&tokens(summary.tokens, summary.tokens_estimated), "Tokens"))
                (figure(&tokens(summary.loop_tokens, is_estimated), "Tokens in loops"))
            } @else {
                (figure(&digits(summary.effects), "Effects"))
                (figure(&digits(summary.attempts), "Attempts"))
            }
            @if let Some(spent) = story.spent() { (figure(&money(spent.cost.as_f64(), spent.unpriced), "Money spent")) }
        }
    }
}

fn open_reviews(story: &Story) -> Markup {
    let open = story.journal().open_reviews().filter(|it| !it.has_expired(leeway::now()));
    html! {
        @for review in open.take(EFFECTS_SHOWN) {
            a.card.waits href=(review_link(&review.id)) {
                span.badge.accent { "Waiting" } span { (with_names(&crate::wording::question(review), 200)) } strong { "Decide →" }
            }
        }
    }
}

fn effects(timeline: &Timeline<'_>) -> Markup {
    let all = timeline.story.journal().effects();
    // Those in doubt come first, so that no limit hides one.
    let mut effects: Vec<&Effect> = all.iter().rev().collect();
    effects.sort_by_key(|effect| effect.doubt().is_none() && !effect.is_in_flight());
    effects.truncate(EFFECTS_SHOWN);
    effects.sort_by_key(|effect| effect.id());
    html! {
        @if !all.is_empty() {
            section.card.flush #effects {
                h2 { "Effects" @if all.len() > effects.len() { span.soft { " · " (effects.len()) " of " (digits(all.len() as u64)) } } }
                table.list {
                    thead { tr { th.index { "No." } th { "Call" } th.wide { "Kind" } th { "State" } } }
                    tbody { @for effect in effects { tr {
                        td.index { (effect.id()) }
                        td { (call_of(effect)) }
                        td.wide.soft { (effect.intent.kind.map_or("Undeclared".into(), |kind| in_words(&name_of(&kind)))) }
                        td { (timeline.badge(Ending::of(effect))) }
                    } } }
                }
            }
        }
    }
}

fn audit(run: &RunId) -> Markup {
    html! {
        section.card #audit {
            div.heading {
                h2 { "Audit" }
                a.button.aside href=(link("/run/audit", [("id", run.as_str())])) { "Download audit" }
            }
            @match signing_key() {
                Ok(key) => {
                    p.soft { "The export is signed. Give whoever checks it this console's public key, by another way than the file." }
                    pre { "leeway audit verify FILE --public-key " (key.public_key()) }
                }
                Err(error) => { p.error { (visible(&capitalized(&error.to_string()))) } }
            }
        }
    }
}
