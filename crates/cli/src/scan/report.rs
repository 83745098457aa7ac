//! Adds up the runs of a scan.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::process::ExitCode;

use leeway::config::Prices;
use leeway::loops::{Kind, Level};
use leeway_core::money::{Dollars, PRICES_DATE};

use super::judge::Tally;
use super::money::{Money, by_cost};
use super::run::{self, RunReport};
use crate::terminal::{BOLD, DIM, count, plain, plain_json};

/// How many of the costliest runs the totals name, once there are more than that with loops.
const COSTLIEST: usize = 3;
/// How many projects, models and days are listed.
const ROWS: usize = 7;

#[derive(Default)]
pub struct Totals {
    json: bool,
    pub runs: u64,
    looping_runs: u64,
    stopped_runs: u64,
    drifting_runs: u64,
    /// Runs whose calls have no recorded results, so that there is little to judge.
    blind_runs: u64,
    tokens: u64,
    pub in_loops: Amount,
    pub polls: usize,
    pub in_polls: Amount,
    pub money: Money,
    /// Runs whose tokens cannot be priced, for want of the log's own counts.
    uncounted_runs: u64,
    /// How many calls were put to the preset, and how many each of its rules caught.
    pub tried_calls: u64,
    pub caught: BTreeMap<String, u64>,
    tokens_after_alarm: u64,
    tokens_estimated: bool,
    pub loops: BTreeMap<Kind, u64>,
    /// What their loops took, and their places.
    costliest: Vec<(Amount, String)>,
    judge: Option<Tally>,
    pub unrelated: u64,
    /// Faults in the input, each of which has been reported.
    pub problems: u64,
    pub embedder_failed: bool,
    pub judge_failed: bool,
}

/// Some tokens, and what those cost that have a price. It is ordered by the money.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount {
    cost: Dollars,
    tokens: u64,
}

impl Amount {
    fn add(&mut self, cost: Dollars, tokens: u64) {
        self.cost += cost;
        self.tokens = self.tokens.saturating_add(tokens);
    }
}

impl Totals {
    pub fn new(json: bool, prices: Prices) -> Self {
        Self { json, money: Money::new(prices), ..Self::default() }
    }

    /// Counts a run, and returns what to print for it.
    pub fn add(&mut self, run: &RunReport<'_>) -> Option<String> {
        let alarms = &run.scanned.alarms;
        self.runs += 1;
        self.stopped_runs += u64::from(alarms.iter().any(|alarm| alarm.level == Level::Stop));
        self.blind_runs += u64::from(run.scanned.calls > 1 && run.scanned.results == 0);
        self.tokens = self.tokens.saturating_add(run.tokens);
        self.in_loops.add(run.usd_in_loops, run.tokens_in_loops);
        self.polls += run.polls;
        if let Some(tally) = run.judge {
            *self.judge.get_or_insert_default() += tally;
        }
        self.in_polls.add(run.usd_in_polls, run.tokens_in_polls);
        self.uncounted_runs += u64::from(run.cost.is_none() && run.tokens > 0);
        self.tried_calls += run.scanned.kept_calls.len() as u64;
        for catch in &run.caught {
            *self.caught.entry(catch.rule.clone()).or_default() += 1;
        }
        self.tokens_after_alarm = self.tokens_after_alarm.saturating_add(run.tokens_after_alarm);
        self.tokens_estimated |= run.scanned.tokens_estimated;
        for found in run::loops(run.scanned) {
            *self.loops.entry(found.alarms[0].kind).or_default() += 1;
        }
        self.drifting_runs += u64::from(run::drifts(run.scanned).next().is_some());
        if run::loops(run.scanned).next().is_some() {
            self.looping_runs += 1;
            self.costliest.push((
                Amount { cost: run.usd_in_loops, tokens: run.tokens_in_loops },
                run.place(),
            ));
            self.costliest.sort_by_key(|&(amount, _)| Reverse(amount));
            self.costliest.truncate(COSTLIEST);
        }
        match self.json {
            true => serde_json::to_string(run).ok().map(|json| plain_json(&json)),
            false => (!alarms.is_empty() || !run.caught.is_empty()).then(|| run.describe()),
        }
    }

    pub fn finish(self) -> anyhow::Result<ExitCode> {
        let has_failed = self.problems > 0 || self.embedder_failed || self.judge_failed;
        anyhow::ensure!(
            self.runs > 0 || has_failed,
            "found no run: nothing given is a transcript, or a log with a model's reply in it"
        );
        if !self.json && self.runs > 0 {
            let lines = [
                self.totals(),
                self.other_findings(),
                self.costs(),
                self.caveats().iter().map(|it| plain(it)).collect(),
            ]
            .concat();
            writeln!(anstream::stdout(), "{}", lines.join("\n"))?;
        }
        Ok(match (has_failed, self.looping_runs + self.drifting_runs) {
            (false, 0) => ExitCode::SUCCESS,
            (false, _) => ExitCode::from(1),
            (true, _) => ExitCode::from(crate::FAILED),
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
            format!(
                "  Spent in loops:       {}",
                share(self.in_loops.tokens) + &run::and_cost(self.in_loops.cost)
            ),
            format!("  After a first alarm:  {}", share(self.tokens_after_alarm)),
        ];
        if self.looping_runs > COSTLIEST as u64 {
            for (rank, (spent, place)) in self.costliest.iter().enumerate() {
                let label = if rank == 0 { "Costliest:" } else { "" };
                lines.push(format!("  {label:<22}{}, {}", plain(place), self.in_words(*spent)));
            }
        }
        lines
    }

    pub fn in_words(&self, Amount { cost, tokens }: Amount) -> String {
        run::amount(tokens, self.tokens_estimated, cost)
    }

    pub fn caught_in_words(&self) -> String {
        let mut rules = Vec::from_iter(&self.caught);
        rules.sort_by_key(|(_, calls)| Reverse(**calls));
        Vec::from_iter(rules.iter().map(|(rule, calls)| format!("{calls} {rule}"))).join(", ")
    }

    fn other_findings(&self) -> Vec<String> {
        let polls = format!(
            "  Polling:              {}, {}",
            count(self.polls, "turn"),
            self.in_words(self.in_polls)
        );
        let caught = format!("  The preset catches:   {}", self.caught_in_words());
        (self.polls > 0)
            .then_some(polls)
            .into_iter()
            .chain((!self.caught.is_empty()).then_some(caught))
            .collect()
    }

    fn costs(&self) -> Vec<String> {
        let Money { total, by_project, by_model, by_day, .. } = &self.money;
        if total.cost.0 == 0 {
            return Vec::new();
        }
        let mut lines = vec![format!(
            "\n{BOLD}Cost: {} at the list prices of {PRICES_DATE}. {:.0}% of the tokens were cached.{BOLD:#}",
            total.cost_in_words(),
            total.cached_percent()
        )];
        let days = by_day.iter().rev().map(|(day, spent)| (day.as_str(), spent)).collect();
        for (label, rows) in [
            ("By project:", by_cost(by_project)),
            ("By model:", by_cost(by_model)),
            ("By day:", days),
        ] {
            for (rank, (name, spent)) in rows.iter().enumerate().take(ROWS) {
                let label = if rank == 0 { label } else { "" };
                lines.push(format!("  {label:<12}{:>10}  {}", spent.cost_in_words(), plain(name)));
            }
            if rows.len() > ROWS {
                lines.push(format!("  {:<22}  {DIM}and {} more{DIM:#}", "", rows.len() - ROWS));
            }
        }
        lines
    }

    pub fn caveats(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let unpriced = Vec::from_iter(self.money.unpriced_models());
        if !unpriced.is_empty() {
            let tokens = count(self.money.total.unpriced_tokens, "token");
            lines.push(format!(
                "No price is known for {tokens} of {}. Give one under [prices].",
                unpriced.join(", ")
            ));
        }
        if self.uncounted_runs > 0 && self.money.total.cost.0 > 0 {
            lines.push(format!(
                "The cost leaves out {} with no token counts.",
                count(self.uncounted_runs, "run")
            ));
        }
        if self.drifting_runs > 0 {
            lines.push(format!("{} left the task.", count(self.drifting_runs, "run")));
        }
        if let Some(Tally { questions, tokens, answered, dropped }) = self.judge {
            lines.push(format!(
                "The judge had {}, of about {} ({:.1}% of the agents'): {answered} answered, and {dropped} dropped.",
                count(questions, "question"),
                count(tokens, "token"),
                100.0 * tokens as f64 / self.tokens.max(1) as f64
            ));
        }
        if self.blind_runs > 0 {
            let runs = count(self.blind_runs, "run");
            lines.push(format!("The calls of {runs} were not judged: no results were recorded."));
        }
        if self.unrelated > 0 {
            let files = count(self.unrelated, "file");
            lines.push(format!("Passed over {files} with no transcript or log."));
        }
        if self.problems > 0 {
            lines.push(format!("Some input was not read: see {}.", count(self.problems, "error")));
        }
        if self.embedder_failed {
            lines.push("Some texts got no embedding, so findings may be missing.".into());
        }
        if self.judge_failed {
            lines.push(
                "Some of the judge's questions got no answer, so findings may be missing.".into(),
            );
        }
        lines
    }
}
