//! The overview.

use maud::{Markup, html};

use super::run::row_link;
use super::text::{alarm_title, digits, time, tokens, truncated, visible};
use super::{Page, charts, empty, figure, lists};
use crate::api::PeriodQuery;
use crate::extract::Params;
use crate::mirror::Overview;
use crate::problem::Problem;
use crate::routes::Site;

const LATEST_SHOWN: usize = 8;

pub(crate) fn overview(site: &Site, Params(query): Params<PeriodQuery>) -> Result<Page, Problem> {
    let days = query.days()?;
    let history = site.views.history.read()?;
    let (overview, latest) =
        (history.overview(days), history.latest_alarms(Overview::period(days).0));
    let page = Page::live("Overview", "/overview")
        .part("heading", html! { div.heading { h1 { "Overview" } div.aside { (lists::periods("/overview", days)) } } })
        .part("faults", lists::faults(&history));
    drop(history);
    if overview.alarms == 0 {
        return Ok(page.part("nothing", empty("No alarms in this period", html! {
            "When an agent goes in circles, this page shows when, with which tools, and whether a nudge was enough."
        })));
    }
    let lists = html! {
        div.columns {
            (ranking(&overview))
            section.card {
                h2 { "Latest alarms" }
                @for ((at, run, row), alarm) in latest.iter().take(LATEST_SHOWN) {
                    p.line { span.what.clipped { (alarm_title(alarm)) " " a href=(row_link(run, *row)) { (visible(run.as_str())) } } (time(*at, "ago")) }
                }
            }
        }
        p.soft {
            "A loop ended at a nudge if the model was nudged, and no block or stop has followed. Tokens are
            those that passed the gateway in this period, from the start of a loop to its last turn."
            @if overview.loop_tokens_estimated { " Some are estimates, since the provider gave no count." }
        }
    };
    Ok(page
        .part("figures", figures(&overview))
        .part("chart", charts::alarms(&overview.periods, days))
        .part("lists", lists))
}

fn figures(overview: &Overview) -> Markup {
    let nudged = match overview.loops - overview.observed_loops {
        0 => "–".into(),
        loops => format!("{} of {}", digits(overview.nudged_only), digits(loops)),
    };
    html! {
        dl.figures {
            (figure(&digits(overview.alarms), "Alarms"))
            (figure(&digits(overview.runs), "Runs with an alarm"))
            (figure(&nudged, "Loops that ended at a nudge"))
            (figure(&tokens(overview.loop_tokens, overview.loop_tokens_estimated), "Tokens spent in loops"))
        }
        @if overview.observed > 0 {
            p.card { (digits(overview.observed)) " of these alarms " (if overview.observed == 1 { "was" } else { "were" }) " only observed: no model was told, and no call was refused." }
        }
    }
}

fn ranking(Overview { tools, .. }: &Overview) -> Markup {
    html! {
        section.card {
            h2 { "Tools that loop most" }
            @if let Some(most) = tools.first() {
                table.ranking { @for tool in tools { tr {
                    th scope="row" { code { (truncated(&tool.tool, 40)) } }
                    td { (charts::meter(tool.loops as f64 / most.loops as f64, "new")) }
                    td.number { (digits(tool.loops)) }
                } } }
            } @else { p.soft { "No loop was about a tool." } }
        }
    }
}
