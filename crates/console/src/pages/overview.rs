//! The overview.

use maud::html;

use super::text::{alarm_title, digits, time, truncated, visible};
use super::{Page, charts, empty, figure, run_link};
use crate::api::{OverviewQuery, get_overview};
use crate::extract::Params;
use crate::overview::{ALARMS_READ, Overview};
use crate::problem::Problem;
use crate::routes::Site;

pub(crate) fn overview(site: &Site, query: Params<OverviewQuery>) -> Result<Page, Problem> {
    let overview = &get_overview(site, query)?.0;
    let Overview { loops, nudged_only, tools, .. } = overview;
    let nudged = if *loops == 0 {
        "–".into()
    } else {
        format!("{} of {}", digits(*nudged_only), digits(*loops))
    };
    let body = html! {
        div.heading {
            h1 { "Overview" }
            nav.tabs.aside aria-label="Period" {
                @for (days, name) in [(1, "Day"), (7, "Week"), (30, "30 days")] {
                    a href={ "/overview?days=" (days) } aria-current=[(days == overview.days).then_some("true")] { (name) }
                }
            }
        }
        @if overview.alarms == 0 {
            (empty("No alarms in this period", html! {
                "When an agent goes in circles, this page shows when, with which tools, and whether a nudge was enough."
            }))
        } @else {
            @if overview.truncated { p.lead { "These figures cover the latest " (digits(ALARMS_READ.into())) " alarms of the period." } }
            dl.figures {
                (figure(&digits(overview.alarms as u64), "Alarms"))
                (figure(&digits(overview.runs as u64), "Runs with an alarm"))
                (figure(&nudged, "Loops that ended at a nudge"))
                (figure(&digits(overview.loop_tokens), "Tokens spent in loops"))
            }
            (charts::alarms(&overview.periods))
            div.columns {
                section.card {
                    h2 { "Tools that loop most" }
                    @if let Some(most) = tools.first() {
                        table.ranking { @for tool in tools { tr {
                            th scope="row" { code { (truncated(&tool.tool, 40)) } }
                            td { svg width="100%" height="8" aria-hidden="true" { rect.new rx="4" height="8" width={ (100 * tool.loops / most.loops) "%" } {} } }
                            td.number { (digits(tool.loops)) }
                        } } }
                    } @else { p.soft { "No loop was about one tool." } }
                }
                section.card {
                    h2 { "Latest alarms" }
                    @for (run, at, alarm) in &overview.latest {
                        p.line { span.what.clipped { (alarm_title(alarm)) " " a href=(run_link(run)) { (visible(run.as_str())) } } (time(*at, "ago")) }
                    }
                }
            }
            p.soft {
                "A loop ended at a nudge if no block or stop has followed. Tokens are those that passed
                the gateway from the start of each loop to its last looping turn, in the runs counted here."
            }
        }
    };
    Ok(Page { title: "Overview".into(), section: "/overview", body })
}
