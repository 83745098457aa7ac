//! `leeway coverage`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::ensure;
use leeway::RunId;
use leeway::config::Config;
use leeway::drift::Coverage;
use serde_json::json;

use crate::records::{self, all_runs};
use crate::terminal::{BAD, BOLD, DIM, GOOD, plain, plain_json};

#[derive(clap::Args)]
#[command(after_help = "\
Coverage is the share of a run's steps that were goal checks reported by the agent. A step is a tool
call or such a check. A catch is a call that failed.

Exit codes: 0 half or more, 1 below half, 2 no runs.")]
pub struct Args {
    /// The runs to count [default: all]
    #[arg(value_name = "RUN")]
    runs: Vec<RunId>,
    /// Print one line of JSON per run
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, config: Config) -> anyhow::Result<ExitCode> {
    let supervisor = records::open(config)?;
    let runs = if args.runs.is_empty() { all_runs(&supervisor)? } else { args.runs };
    ensure!(!runs.is_empty(), "this store has no runs; is Leeway attached to the agent?");
    let out = &mut anstream::stdout();
    if !args.json {
        writeln!(out, "{BOLD}  steps  spelled  inferred  catches  coverage  run{BOLD:#}")?;
    }
    let mut all = Coverage::default();
    for run in &runs {
        let coverage = *supervisor.tree(run)?.coverage();
        all += coverage;
        let line = if args.json { as_json(run, &coverage) } else { row(run.as_str(), &coverage) };
        writeln!(out, "{line}")?;
    }
    let is_enough = all.share() >= Coverage::FLOOR;
    if !args.json {
        writeln!(out, "{}", row("(all)", &all))?;
        if !is_enough {
            let caveat = "Below half: a run that was seldom checked may have drifted unseen.";
            writeln!(out, "{DIM}{caveat}{DIM:#}")?;
        }
    }
    Ok(ExitCode::from(u8::from(!is_enough)))
}

fn row(name: &str, coverage: &Coverage) -> String {
    let Coverage { spelled, inferred, catches, .. } = coverage;
    let style = if coverage.share() >= Coverage::FLOOR { GOOD } else { BAD };
    // Rounded down, so that a run below the floor never reads as on it.
    let percent = 100 * spelled / coverage.steps().max(1);
    let steps = coverage.steps();
    format!(
        "{steps:>7}{spelled:>9}{inferred:>10}{catches:>9}{style}{percent:>9}%{style:#}  {}",
        plain(name)
    )
}

fn as_json(run: &RunId, coverage: &Coverage) -> String {
    let Coverage { spelled, inferred, catches, .. } = coverage;
    let line = json!({
        "id": run, "steps": coverage.steps(), "spelled": spelled, "inferred": inferred,
        "catches": catches, "coverage": coverage.share(),
    });
    plain_json(&line.to_string())
}
