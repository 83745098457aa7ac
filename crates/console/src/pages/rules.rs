//! What rules have matched, and how much of each limit is used.

use std::collections::BTreeMap;
use std::sync::Arc;

use leeway::RunId;
use leeway::effects::Effect;
use leeway::oversight::{Amount, HoldId, LimitTerms, LimitTotal};
use maud::{Markup, html};

use super::run::row_link;
use super::text::{count, digits, time, truncated, visible, with_names};
use super::{Page, charts, empty, lists, run_link};
use crate::api::PeriodQuery;
use crate::extract::Params;
use crate::mirror::{Overview, Verdict};
use crate::problem::Problem;
use crate::routes::Site;

const TOTALS_SHOWN: usize = 5;
const VERDICTS: [Verdict; 4] =
    [Verdict::Denied, Verdict::Asked, Verdict::WouldDeny, Verdict::WouldAsk];

pub(crate) fn rules(site: &Site, Params(query): Params<PeriodQuery>) -> Result<Page, Problem> {
    let days = query.days()?;
    let since = Overview::period(days).0;
    let history = site.views.history.read()?;
    let (mut verdicts, latest, faults) =
        (history.verdicts(since), history.latest_matches(since), lists::faults(&history));
    drop(history);
    let view = site.views.limits.read()?;
    let (limits, more_faults) = (view.fullest(TOTALS_SHOWN), lists::faults(&view));
    drop(view);
    site.rules.iter().for_each(|(name, _)| _ = verdicts.entry(name.as_str().into()).or_default());
    let latest = html! {
        @if !latest.is_empty() {
            section.card {
                h2 { "Latest matches" }
                @for ((at, run, row), it) in &latest {
                    p.line {
                        span.what { (badge(it.verdict)) " " code { (truncated(&it.tool, 60)) } " by " strong { (truncated(&it.rule, 60)) } " in " a href=(row_link(run, *row)) { (visible(run.as_str())) } }
                        (time(*at, "ago"))
                    }
                }
            }
        }
    };
    let nothing = (verdicts.is_empty() && limits.is_empty()).then(|| empty("No rule has matched in this period", html! {
        "A rule denies some calls or has people approve them, and a limit caps what calls add up to. Write them as "
        code { "[[rules]]" } " and " code { "[[limits]]" } "."
    }));
    Ok(Page::live("Rules", "/rules")
        .part("heading", heading("/rules", lists::periods("/rules", days)))
        .part("faults", html! { (faults) (more_faults) })
        .part("rules", nothing.unwrap_or_else(|| table(site, &verdicts)))
        .part("limits", html! { @for (all, fullest) in &limits { (limit(site, *all, fullest)) } })
        .part("latest", latest))
}

pub(super) fn heading(path: &str, aside: Markup) -> Markup {
    html! {
        div.heading {
            h1 { "Rules" }
            nav.tabs aria-label="Rules and keys" { @for (name, own) in [("Rules and limits", "/rules"), ("Keys", "/keys")] {
                a href=(own) aria-current=[(own == path).then_some("true")] { (name) }
            } }
            div.aside { (aside) }
        }
    }
}

fn name_and_tone(verdict: Verdict) -> (&'static str, &'static str) {
    match verdict {
        Verdict::Denied => ("Denied", "stop"),
        Verdict::Asked => ("Asked", "accent"),
        Verdict::WouldDeny => ("Would deny", "observed"),
        Verdict::WouldAsk => ("Would ask", "observed"),
    }
}

pub(super) fn badge(verdict: Verdict) -> Markup {
    let (name, tone) = name_and_tone(verdict);
    html! { span class={ "badge " (tone) } { (name) } }
}

fn table(site: &Site, rules: &BTreeMap<Arc<str>, BTreeMap<Verdict, u64>>) -> Markup {
    let mut rules = Vec::from_iter(rules);
    rules.sort_by_key(|(_, verdicts)| std::cmp::Reverse(verdicts.values().sum::<u64>()));
    html! {
        @if !rules.is_empty() {
            div.card.flush #rules { table.list.verdicts {
                thead { tr { th { "Rule or limit" } @for it in VERDICTS { th.number { (name_and_tone(it).0) } } } }
                tbody { @for (name, verdicts) in rules { tr {
                    td {
                        span.name { (visible(name)) }
                        @if let Some((_, words)) = site.rules.iter().find(|it| *it.0 == **name) { div.soft { (with_names(words, 200)) } }
                    }
                    @for it in VERDICTS {
                        td.number { @if let Some(&number) = verdicts.get(&it) { (digits(number)) } @else { span.faint { "–" } } }
                    }
                } } }
            } }
        }
    }
}

fn limit(site: &Site, all: usize, fullest: &[LimitTotal]) -> Markup {
    let Some(LimitTotal { terms, .. }) = fullest.first() else { return html! {} };
    let number = |amount: &Amount| amount.to_string().parse::<f64>().unwrap_or_default();
    html! {
        section.card.limit {
            div.heading {
                h2 { (visible(&terms.limit)) }
                @if terms.observed { span.badge.observed { "Only observed" } }
                p.soft.aside { (window(terms)) @if all > fullest.len() { " · the fullest of " (count(all as u64, "total")) } }
            }
            @for total in fullest {
                @let is_full = total.used >= total.terms.max;
                div.total {
                    (charts::meter(number(&total.used) / number(&total.terms.max), if is_full { "stop" } else { "new" }))
                    strong.number { (total.used) " of " (total.terms.max) }
                    p.soft.clipped {
                        "Last spent by " a href=(run_link(&total.run)) { (visible(total.run.as_str())) }
                        @if let Some(effect) = effect_that_holds(site, &total.run, total.hold) { ": " (call_of(&effect)) }
                    }
                }
            }
        }
    }
}

fn window(terms: &LimitTerms) -> String {
    let Some(millis) = terms.window_millis else { return "In all".into() };
    let units = [
        ("day", 86_400_000),
        ("hour", 3_600_000),
        ("minute", 60_000),
        ("second", 1_000),
        ("millisecond", 1),
    ];
    let (unit, length) =
        units.into_iter().find(|(_, length)| millis % length == 0).unwrap_or(units[4]);
    if millis == length {
        format!("In the last {unit}")
    } else {
        format!("In the last {}", count(millis / length, unit))
    }
}

/// Nothing if its run is deleted, erased or cannot be read, or the call only read.
pub(super) fn effect_that_holds(site: &Site, run: &RunId, hold: HoldId) -> Option<Effect> {
    let story = site.views.source.story(run).ok()?;
    story.journal().effects().iter().rfind(|it| it.hold() == Some(hold)).cloned()
}

pub(super) fn call_of(effect: &Effect) -> Markup {
    let intent = &effect.intent;
    html! { code.tool { (truncated(&intent.tool, 60)) } " " code.soft { (truncated(intent.arguments.json().text(), 100)) } }
}
