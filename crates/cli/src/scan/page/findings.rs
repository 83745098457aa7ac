//! Each loop, drift and catch, with the calls around it.

use leeway_core::money::Dollars;
use leeway_core::privacy::mask_credentials;
use leeway_formats::Scanned;
use maud::{Markup, html};

use crate::scan::preset::{masked, shown};
use crate::scan::run::{self, RunReport};

/// How many of each sort are kept, so that the page stays one that can be sent.
pub const MOST: usize = 200;
const CALLS_BEFORE: usize = 4;
const CALL_BYTES: usize = 600;
const RESULT_BYTES: usize = 400;

#[derive(Default)]
pub struct Findings {
    /// The costliest first.
    pub loops: Vec<((Dollars, u64), Markup)>,
    pub catches: Vec<Markup>,
    pub drifts: Vec<Markup>,
}

impl Findings {
    pub fn add(&mut self, report: &RunReport<'_>) {
        let place = |message| {
            mask_credentials(&format!("{}, {}", report.place(), report.position(message)))
        };
        for found in run::loops(report.scanned) {
            let (first, last) = (&found.alarms[0], &found.alarms[found.alarms.len() - 1]);
            let cost = report.cost_of(&found);
            let markup = html! {
                details open[self.loops.is_empty()] {
                    summary {
                        b { (first.kind) } ", " (last.level) ": " (mask_credentials(&last.why)) " "
                        small { (report.amount(found.tokens, cost)) }
                    }
                    small { (place(first.began)) }
                    (context(report.scanned, first.began, first.message))
                }
            };
            self.loops.push(((cost, found.tokens), markup));
        }
        self.loops.sort_by_key(|(cost, _)| std::cmp::Reverse(*cost));
        self.loops.truncate(MOST);
        for alarm in run::drifts(report.scanned).take(MOST - self.drifts.len()) {
            self.drifts.push(html! {
                details open[self.drifts.is_empty()] {
                    summary { b { (alarm.kind) } ": " (mask_credentials(&alarm.why)) }
                    small { (place(alarm.began)) }
                    @for quote in &alarm.evidence {
                        p { small { (report.position(quote.message)) } " " (quote) }
                    }
                    (context(report.scanned, alarm.began, alarm.message))
                }
            });
        }
        for catch in report.caught.iter().take(MOST - self.catches.len()) {
            self.catches.push(html! {
                details {
                    summary { b { (catch.rule) } ": " code { (catch.call.lines().next().unwrap_or_default()) } }
                    small { (place(catch.message)) }
                    (context(report.scanned, catch.message, catch.message))
                }
            });
        }
    }
}

/// The last few calls up to the message `last`, with those from `first` on marked.
fn context(run: &Scanned, first: usize, last: usize) -> Markup {
    let end = run.kept_calls.partition_point(|call| call.message <= last);
    html! {
        @for call in &run.kept_calls[end.saturating_sub(CALLS_BEFORE + 1)..end] {
            pre.call.found[call.message >= first] { (shown(call, CALL_BYTES)) }
            @if let Some((result, _)) = &call.result {
                pre.result.found[call.message >= first] { (masked(call, result, RESULT_BYTES)) }
            }
        }
    }
}
