//! What is printed for one run: a line of JSON, or its loops in words.

use leeway::loops::{Alarm, Kind};
use leeway_formats::Scanned;
use serde::Serialize;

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
    pub alarms: &'a [Alarm],
    /// What was spent from its first turn to its last.
    tokens: u64,
}

impl<'a> RunReport<'a> {
    /// A run that is spread over several files has no lines to point to.
    pub fn new(file: &'a str, scanned: &'a Scanned, has_lines: bool) -> Self {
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
            scanned,
            has_lines,
        }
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
            tokens(self.tokens),
        );
        for found in loops(self.scanned) {
            let began = self.position(found.alarms[0].began);
            text += &format!("  A loop began at {began}, and took {}.\n", tokens(found.tokens));
            for alike in found.alarms.chunk_by(|a, b| a.level == b.level) {
                text += &self.alarm_line(&alike[0]);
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
    fn position(&self, message: usize) -> String {
        match self.scanned.line_of(message).filter(|_| self.has_lines) {
            Some(line) => format!("line {line}"),
            None => format!("message {message}"),
        }
    }
}

pub fn tokens(tokens: u64, is_estimated: bool) -> String {
    format!("{}{}", if is_estimated && tokens > 0 { "about " } else { "" }, count(tokens, "token"))
}

pub fn loops(run: &Scanned) -> impl Iterator<Item = Loop<'_>> {
    // A loop may reach back into the one before it, whose turns are counted already.
    let mut counted = 0;
    let episodes = run.alarms.chunk_by(|a, b| a.began == b.began && is_drift(a) == is_drift(b));
    episodes.filter(|alarms| !is_drift(&alarms[0])).map(move |alarms| {
        let from = counted.max(alarms[0].began);
        counted = from.max(run.reach(&alarms[alarms.len() - 1]) + 1);
        Loop { alarms, tokens: run.tokens_from(from) - run.tokens_from(counted) }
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
