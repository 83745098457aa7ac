//! `leeway check`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::ensure;
use leeway::config::Config;
use leeway::drift::{Check, PUBLISHED, Setup, Tree};

use crate::terminal::{BAD, DIM, GOOD, WARNING, plain};

/// The distance at which `--against` is taken to have been set.
const MIDWAY: u8 = 5;

#[derive(clap::Args)]
#[command(after_help = "\
Goals are compared by their words, or by their meaning if leeway.toml has an [embeddings] table.

Example: leeway check --goal \"write a poem\" --against \"build a parser\"

Exit codes: 0 not drifting, 1 drifting, 2 bad input.")]
pub struct Args {
    /// What the agent says that it is working on
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    goal: String,
    /// The original goal [default: the same as --goal]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    against: Option<String>,
    /// How the agent says that it is getting on
    #[arg(long, default_value = "advancing", value_parser = ["advancing", "stuck", "circling"], ignore_case = true)]
    progress: String,
    /// How far from done it says that it is, from 0 to 10
    #[arg(long, value_name = "N", default_value_t = MIDWAY, value_parser = clap::value_parser!(u8).range(0..=10))]
    distance: u8,
    /// Judge as laserbrain 0.4.1 does, in place of the [drift] and [embeddings] settings
    #[arg(long)]
    published: bool,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, mut config: Config) -> anyhow::Result<ExitCode> {
    if args.published {
        config.drift = PUBLISHED;
        config.embeddings = None;
    }
    let setup = Setup::new(&config, None)?;
    let mut tree = Tree::default();
    if let Some(ground) = args.against {
        ensure!(!ground.trim().is_empty(), "`--against` is empty: give the goal that was set");
        setup.warm_up()?;
        tree.check(setup.instrument(), &Check::new(ground).distance(MIDWAY));
    }
    let check =
        Check::new(args.goal).progress(args.progress.to_lowercase()).distance(args.distance);
    let verdict = tree.check(setup.instrument(), &check);
    let out = &mut anstream::stdout();
    if args.json {
        crate::records::write_json(out, &verdict)?;
    } else {
        let style = match (verdict.drifting, verdict.reason.is_amiss()) {
            (true, _) => BAD,
            (false, true) => WARNING,
            (false, false) => GOOD,
        };
        let why = plain(&verdict.why);
        let advice = plain(&verdict.advice);
        writeln!(out, "{style}{verdict}{style:#}\n  {DIM}{why}{DIM:#}\n  {advice}")?;
    }
    Ok(ExitCode::from(u8::from(verdict.drifting)))
}
