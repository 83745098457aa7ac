//! What is printed for one run: a line of JSON, or its loops in words.

use std::ops::Range;

use leeway::loops::{Alarm, Kind};
use leeway_core::money::Dollars;
use leeway_formats::Scanned;
use serde::Serialize;

use super::RunPlace;
use super::judge::Tally;
use super::money::{RunCost, in_dollars};
use super::preset::Catch;
use crate::records::words;
use crate::terminal::{self, BOLD, DIM, count, plain};

/// Its fields are those of a line of `--json`.
#[derive(Serialize)]
pub struct RunReport<'a> {
    id: String,
    file: &'a str,
    line: usize,
    format: &'a str,
    messages: usize,
    turns: usize,
    calls: usize,
    results: usize,
    pub tokens: u64,
    pub tokens_in_loops: u64,
    pub tokens_after_alarm: u64,
    tokens_estimated: bool,
    alarms: Vec<PlacedAlarm<'a>>,
    project: Option<String>,
    pub cost: Option<RunCost>,
    #[serde(serialize_with = "in_dollars")]
    pub usd_in_loops: Dollars,
    pub polls: usize,
    pub tokens_in_polls: u64,
    #[serde(serialize_with = "in_dollars")]
    pub usd_in_polls: Dollars,
    pub caught: Vec<Catch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<Tally>,
    #[serde(skip)]
    pub scanned: &'a Scanned,
    #[serde(skip)]
    has_lines: bool,
}

#[derive(Serialize)]
struct PlacedAlarm<'a> {
    #[serde(flatten)]
    alarm: &'a Alarm,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

/// The alarms of one loop.
pub struct Loop<'a> {
    pub alarms: Vec<&'a Alarm>,
    /// What was spent from its first turn to its last.
    pub tokens: u64,
    positions: Range<usize>,
}

impl<'a> RunReport<'a> {
    pub fn new(
        found: &'a RunPlace,
        scanned: &'a Scanned,
        project: Option<String>,
        cost: Option<RunCost>,
        caught: Vec<Catch>,
    ) -> Self {
        let (file, has_lines) = (found.file.as_str(), found.has_lines);
        let cost_of = |positions| cost.as_ref().map(|it| it.of(positions)).unwrap_or_default();
        let polls = scanned.polls.iter();
        let line_of = |alarm: &Alarm| scanned.line_of(alarm.message).filter(|_| has_lines);
        let alarms = &scanned.alarms;
        Self {
            id: scanned.id.clone().unwrap_or_else(|| place(file, scanned)),
            file,
            line: scanned.line,
            format: scanned.format,
            messages: scanned.messages,
            turns: scanned.turns(),
            calls: scanned.calls,
            results: scanned.results,
            tokens: scanned.tokens_from(0),
            tokens_in_loops: loops(scanned).map(|found| found.tokens).sum(),
            tokens_after_alarm: alarms.first().map_or(0, |a| scanned.tokens_from(a.message + 1)),
            tokens_estimated: scanned.tokens_estimated,
            alarms: alarms
                .iter()
                .map(|alarm| PlacedAlarm { alarm, line: line_of(alarm) })
                .collect(),
            usd_in_loops: loops(scanned).map(|found| cost_of(found.positions)).sum(),
            polls: polls.len(),
            tokens_in_polls: polls
                .clone()
                .map(|&at| scanned.tokens_from(at) - scanned.tokens_from(at + 1))
                .sum(),
            usd_in_polls: polls.map(|&at| cost_of(at..at + 1)).sum(),
            project,
            cost,
            caught,
            judge: None,
            scanned,
            has_lines,
        }
    }

    pub fn cost_of(&self, found: &Loop<'_>) -> Dollars {
        self.cost.as_ref().map(|it| it.of(found.positions.clone())).unwrap_or_default()
    }

    /// Some of its tokens, and what they cost.
    pub fn amount(&self, tokens: u64, cost: Dollars) -> String {
        amount(tokens, self.tokens_estimated, cost)
    }

    pub fn describe(&self) -> String {
        let tokens = |tokens| self::tokens(tokens, self.tokens_estimated);
        let id = self.scanned.id.as_ref().map(|id| format!(" {}", plain(id))).unwrap_or_default();
        let mut text = format!(
            "{BOLD}{}{BOLD:#}\n  {DIM}{}{id}: {}, {}, {}{DIM:#}\n",
            plain(&self.place()),
            self.format,
            count(self.turns, "turn"),
            count(self.calls, "call"),
            self.amount(
                self.tokens,
                self.cost.as_ref().map(|it| it.total.cost).unwrap_or_default()
            ),
        );
        for found in loops(self.scanned) {
            let began = self.position(found.alarms[0].began);
            text += &format!(
                "  A loop began at {began}, and took {}.\n",
                self.amount(found.tokens, self.cost_of(&found))
            );
            for alike in found.alarms.chunk_by(|a, b| a.level == b.level) {
                text += &self.alarm_line(alike[0]);
                if let [_, more @ .., last] = alike {
                    let more = count(more.len() + 1, "time");
                    let at = self.position(last.message);
                    text += &format!("          {DIM}and {more} more, up to {at}{DIM:#}\n");
                }
            }
        }
        for alarm in drifts(self.scanned) {
            text += &format!("  It left its task at {}.\n", self.position(alarm.began));
            text += &self.alarm_line(alarm);
            for quote in &alarm.evidence {
                let at = self.position(quote.message);
                text += &format!("          {DIM}{at}{DIM:#} {}\n", plain(&quote.to_string()));
            }
        }
        for Catch { rule, message, call } in &self.caught {
            let (at, call) = (self.position(*message), words::brief(call, words::BRIEF));
            text += &format!("  The preset would have caught {at}, {rule}: {call}\n");
        }
        if self.alarms.is_empty() {
            return text;
        }
        text + &format!(
            "  The run spent {} after its first alarm.\n",
            tokens(self.tokens_after_alarm)
        )
    }

    /// The file, with a line if nothing else tells where in it the run is.
    pub fn place(&self) -> String {
        if self.scanned.line_of(0).is_some() {
            self.file.into()
        } else {
            place(self.file, self.scanned)
        }
    }

    fn alarm_line(&self, Alarm { level, message, kind, why, .. }: &Alarm) -> String {
        let level = terminal::level(*level);
        format!("    {level} at {}, {kind}: {}\n", self.position(*message), plain(why))
    }

    /// Where a reader will find the message.
    pub fn position(&self, message: usize) -> String {
        match self.scanned.line_of(message).filter(|_| self.has_lines) {
            Some(line) => format!("line {line}"),
            None => format!("message {message}"),
        }
    }
}

pub fn amount(count: u64, is_estimated: bool, cost: Dollars) -> String {
    tokens(count, is_estimated) + &and_cost(cost)
}

/// Money that is not known is left out.
pub fn and_cost(cost: Dollars) -> String {
    if cost.0 > 0 { format!(", {cost}") } else { String::new() }
}

pub fn tokens(tokens: u64, is_estimated: bool) -> String {
    format!("{}{}", if is_estimated && tokens > 0 { "about " } else { "" }, count(tokens, "token"))
}

pub fn loops(run: &Scanned) -> impl Iterator<Item = Loop<'_>> {
    // A loop may reach back into the one before it, whose turns are counted already.
    let mut counted = 0;
    let alarms = Vec::from_iter(run.alarms.iter().filter(|alarm| !is_drift(alarm)));
    let episodes = Vec::from_iter(alarms.chunk_by(|a, b| a.began == b.began).map(<[_]>::to_vec));
    episodes.into_iter().map(move |alarms| {
        let from = counted.max(alarms[0].began);
        counted = from.max(run.reach(alarms[alarms.len() - 1]) + 1);
        Loop {
            alarms,
            tokens: run.tokens_from(from) - run.tokens_from(counted),
            positions: from..counted,
        }
    })
}

pub fn drifts(run: &Scanned) -> impl Iterator<Item = &Alarm> {
    run.alarms.iter().filter(|alarm| is_drift(alarm))
}

fn is_drift(alarm: &Alarm) -> bool {
    alarm.kind == Kind::Drift
}

fn place(file: &str, run: &Scanned) -> String {
    if run.line == 1 { file.into() } else { format!("{file}:{}", run.line) }
}
