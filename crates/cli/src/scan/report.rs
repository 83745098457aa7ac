//! Adds up the runs of a scan.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::process::ExitCode;

use leeway::loops::{Kind, Level};

use super::run::{self, RunReport};
use crate::terminal::{BOLD, DIM, count, plain, plain_json};

/// How many of the costliest runs the totals name, once there are more than that with loops.
const COSTLIEST: usize = 3;

#[derive(Default)]
pub struct Totals {
    json: bool,
    runs: u64,
    looping_runs: u64,
    stopped_runs: u64,
    drifting_runs: u64,
    /// Runs whose calls have no recorded results, so that there is little to judge.
    blind_runs: u64,
    tokens: u64,
    tokens_in_loops: u64,
    tokens_after_alarm: u64,
    tokens_estimated: bool,
    loops: BTreeMap<Kind, u64>,
    /// The tokens in their loops, and their places.
    costliest: Vec<(u64, String)>,
    pub unrelated: u64,
    pub problems: u64,
}

impl Totals {
    pub fn new(json: bool) -> Self {
        Self { json, ..Self::default() }
    }

    /// Counts a run, and returns what to print for it.
    pub fn add(&mut self, run: &RunReport<'_>) -> Option<String> {
        let alarms = &run.scanned.alarms;
        self.runs += 1;
        self.stopped_runs += u64::from(alarms.iter().any(|alarm| alarm.level == Level::Stop));
        self.blind_runs += u64::from(run.scanned.calls > 1 && run.scanned.results == 0);
        self.tokens = self.tokens.saturating_add(run.tokens);
        self.tokens_in_loops = self.tokens_in_loops.saturating_add(run.tokens_in_loops);
        self.tokens_after_alarm = self.tokens_after_alarm.saturating_add(run.tokens_after_alarm);
        self.tokens_estimated |= run.scanned.tokens_estimated;
        for found in run::loops(run.scanned) {
            *self.loops.entry(found.alarms[0].kind).or_default() += 1;
        }
        self.drifting_runs += u64::from(run::drifts(run.scanned).next().is_some());
        if run::loops(run.scanned).next().is_some() {
            self.looping_runs += 1;
            self.costliest.push((run.tokens_in_loops, run.place()));
            self.costliest.sort_by_key(|&(tokens, _)| Reverse(tokens));
            self.costliest.truncate(COSTLIEST);
        }
        match self.json {
            true => serde_json::to_string(run).ok().map(|json| plain_json(&json)),
            false => (!alarms.is_empty()).then(|| run.describe()),
        }
    }

    pub fn finish(self) -> anyhow::Result<ExitCode> {
        anyhow::ensure!(
            self.runs > 0 || self.problems > 0,
            "found no run: nothing given is a transcript, or a log with a model's reply in it"
        );
        if !self.json && self.runs > 0 {
            let lines = [self.totals(), self.caveats()].concat();
            writeln!(anstream::stdout(), "{}", lines.join("\n"))?;
        }
        Ok(match (self.problems, self.looping_runs + self.drifting_runs) {
            (0, 0) => ExitCode::SUCCESS,
            (0, _) => ExitCode::from(1),
            _ => ExitCode::from(crate::FAILED),
        })
    }

    fn totals(&self) -> Vec<String> {
        let tokens = |tokens| run::tokens(tokens, self.tokens_estimated);
        let runs = count(self.runs, "run");
        let scanned = format!("{BOLD}Scanned {runs} and {}", tokens(self.tokens));
        if self.looping_runs == 0 {
            return vec![format!("{scanned}: no loops.{BOLD:#}")];
        }
        let share = |part: u64| {
            format!("{} ({:.1}%)", tokens(part), 100.0 * part as f64 / self.tokens.max(1) as f64)
        };
        let mut kinds: Vec<_> = self.loops.iter().collect();
        kinds.sort_by_key(|(_, loops)| Reverse(**loops));
        let kinds: Vec<_> = kinds.iter().map(|(kind, loops)| format!("{loops} {kind}")).collect();
        let mut lines = vec![
            format!(
                "{scanned}: {} looped, and Leeway would have stopped {}.{BOLD:#}",
                self.looping_runs, self.stopped_runs
            ),
            format!("  Loops:                {}", kinds.join(", ")),
            format!("  Spent in loops:       {}", share(self.tokens_in_loops)),
            format!("  After a first alarm:  {}", share(self.tokens_after_alarm)),
        ];
        if self.looping_runs > COSTLIEST as u64 {
            for (rank, (spent, place)) in self.costliest.iter().enumerate() {
                let label = if rank == 0 { "Costliest:" } else { "" };
                lines.push(format!("  {label:<22}{}, {}", plain(place), tokens(*spent)));
            }
        }
        lines
    }

    fn caveats(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.drifting_runs > 0 {
            lines.push(format!("{} left the task.", count(self.drifting_runs, "run")));
        }
        if self.blind_runs > 0 {
            let runs = count(self.blind_runs, "run");
            lines.push(format!("The calls of {runs} were not judged: no results were recorded."));
        }
        if self.unrelated > 0 {
            let files = count(self.unrelated, "file");
            lines.push(format!("{DIM}Passed over {files} with no transcript or log.{DIM:#}"));
        }
        if self.problems > 0 {
            lines.push(format!("Some input was not read: see {}.", count(self.problems, "error")));
        }
        lines
    }
}
