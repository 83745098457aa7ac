//! `leeway scan --html`: one page, which has no script and loads nothing.

mod findings;

use std::collections::BTreeMap;

use leeway_core::money::PRICES_DATE;
use leeway_core::privacy::mask_credentials;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use self::findings::Findings;
use super::money::{Spent, UNNAMED, by_cost};
use super::report::Totals;
use crate::terminal::count;

const ROWS: usize = 15;
const DAYS: usize = 120;

pub fn render(totals: &Totals, findings: &Findings) -> String {
    let money = &totals.money;
    let caught: u64 = totals.caught.values().sum();
    let loops: u64 = totals.loops.values().sum();
    let cost = if money.total.usage.total() > 0 {
        money.total.cost_in_words()
    } else {
        "not recorded".into()
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Leeway scan" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { "Leeway scan" }
                p {
                    (count(totals.runs, "run")) ". Money is an estimate at the list prices of " (PRICES_DATE)
                    ", and no invoice. Credentials are masked, and other private text is not."
                }
                section.figures {
                    div { "Cost" b { (cost) } small { (format!("{:.0}%", money.total.cached_percent())) " of the tokens were cached" } }
                    div { "Loops" b { (loops) } small { (totals.in_words(totals.in_loops)) } }
                    div { "Turns of polling" b { (totals.polls) } small { (totals.in_words(totals.in_polls)) } }
                    div { "The preset would have caught" b { (caught) } small { "of " (count(totals.tried_calls, "call")) } }
                }
                @for caveat in totals.caveats() { p { (mask_credentials(&caveat)) } }
                (days(&money.by_day))
                (table("project", &money.by_project))
                (table("model", &money.by_model))
                h2 { "Loops" }
                @if loops == 0 { p { "There were none." } }
                @for (_, found) in &findings.loops { (found) }
                (more(loops))
                @if !findings.drifts.is_empty() { h2 { "Drift" } }
                @for found in &findings.drifts { (found) }
                h2 { "What the preset would have caught" }
                p { @if caught == 0 { "Nothing." } @else { (totals.caught_in_words()) } }
                @for found in &findings.catches { (found) }
                (more(caught))
            }
        }
    };
    page.into_string()
}

fn more(all: u64) -> Markup {
    let left_out = all.saturating_sub(findings::MOST as u64);
    html! { @if left_out > 0 { p { (left_out) " more are left out. " code { "leeway scan --json" } " lists all." } } }
}

fn days(by_day: &BTreeMap<String, Spent>) -> Markup {
    const WIDTH: f64 = 960.0;
    const HEIGHT: f64 = 160.0;
    let dated = by_day.iter().filter(|(day, _)| *day != UNNAMED);
    let dated = Vec::from_iter(
        dated.filter_map(|(day, spent)| Some((day.parse::<jiff::civil::Date>().ok()?, spent))),
    );
    let (Some(&(first, _)), Some(&(last, _))) = (dated.first(), dated.last()) else {
        return html! {};
    };
    let before_the_last =
        |day: jiff::civil::Date| last.duration_since(day).as_hours() as usize / 24;
    let slots = (before_the_last(first) + 1).min(DAYS);
    let shown = Vec::from_iter(dated.iter().filter(|(day, _)| before_the_last(*day) < slots));
    let most = shown.iter().map(|(_, spent)| spent.cost).max().unwrap_or_default();
    let step = WIDTH / slots.max(7) as f64;
    html! {
        h2 { "Cost by day" }
        svg viewBox=(format!("0 -18 {WIDTH} {}", HEIGHT + 38.0)) role="img" aria-label="Cost by day" {
            text x="0" y="-6" { "The highest is " (most) }
            @for (day, spent) in &shown {
                @let height = HEIGHT * spent.cost.as_f64() / most.as_f64().max(f64::MIN_POSITIVE);
                @let x = step * (slots - 1 - before_the_last(*day)) as f64;
                rect x=(format!("{x:.1}")) y=(format!("{:.1}", HEIGHT - height)) width=(format!("{:.1}", step * 0.85)) height=(format!("{height:.1}")) {
                    title { (day) ": " (spent.cost_in_words()) }
                }
            }
            text x="0" y=(HEIGHT + 16.0) { (shown[0].0) }
            @if slots > 1 { text x=(format!("{:.1}", step * (slots as f64 - 0.15))) y=(HEIGHT + 16.0) text-anchor="end" { (last) } }
        }
    }
}

fn table(what: &str, table: &BTreeMap<String, Spent>) -> Markup {
    let rows = by_cost(table);
    let Some((_, dearest)) = rows.first() else { return html! {} };
    html! {
        h2 { "Cost by " (what) }
        table {
            tr { th { (what) } th {} th { "cost" } th { "tokens" } th { "cached" } }
            @for (name, spent) in rows.iter().take(ROWS) {
                @let share = 100.0 * spent.cost.as_f64() / dearest.cost.as_f64().max(f64::MIN_POSITIVE);
                tr {
                    td { (mask_credentials(name)) }
                    td { svg aria-hidden="true" { rect width=(format!("{share:.1}%")) height="100%" {} } }
                    td { (spent.cost_in_words()) }
                    td { (count(spent.usage.total(), "token").trim_end_matches(char::is_alphabetic)) }
                    td { (format!("{:.0}%", spent.cached_percent())) }
                }
            }
        }
        @if rows.len() > ROWS { p { (rows.len() - ROWS) " cheaper ones are left out." } }
    }
}
