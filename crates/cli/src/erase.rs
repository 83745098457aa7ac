//! `leeway erase`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use leeway::config::Config;
use leeway::erasure::Erasure;
use leeway::store::Listing;
use leeway::{RunId, Supervisor};
use serde_json::json;

use crate::terminal::{self, GOOD, count, plain};
use crate::{control, records};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("which").required(true)))]
pub struct Args {
    /// The run's id
    #[arg(group = "which")]
    run: Option<RunId>,
    /// Every run that has this label
    #[arg(long, group = "which", value_name = "NAME=VALUE", value_parser = control::label)]
    label: Option<(String, String)>,
    /// Who erases, for the record [default: your user name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// The reason, for the record. It is kept, so put nothing personal in it
    #[arg(long, value_name = "TEXT")]
    why: Option<String>,
    /// Only list the runs that would be erased
    #[arg(long)]
    dry_run: bool,
    /// Print a line of JSON for each run
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, config: Config) -> anyhow::Result<ExitCode> {
    let supervisor = records::open(config)?;
    let out = &mut anstream::stdout().lock();
    if args.dry_run {
        list(&args, &supervisor, out)?;
        return Ok(ExitCode::SUCCESS);
    }
    let by = args.by.clone().or_else(leeway_hooks::user_name);
    let by = by.context("say who erases, with --by NAME")?;
    let why = args.why.as_deref();
    if let Some(run) = &args.run {
        report(&args, run, &supervisor.erase(run, &by, why)?, out)?;
    }
    let Some((name, value)) = &args.label else { return Ok(ExitCode::SUCCESS) };

    let erasures = supervisor.erase_by_label(name, value, &by, why)?;
    for (run, erasure) in &erasures.erased {
        report(&args, run, erasure, out)?;
    }
    for (run, error) in &erasures.refused {
        if args.json {
            let error = json!({"code": error.code(), "message": error.to_string()});
            records::write_json(out, &json!({"run": run, "error": error}))?;
        } else {
            writeln!(anstream::stderr(), "{}", terminal::error(&error.to_string()))?;
        }
    }
    let left = erasures.refused.len() as u64;
    anyhow::ensure!(left == 0, "{} with this label could not be erased", count(left, "run"));
    if erasures.erased.is_empty() && !args.json {
        writeln!(out, "No run has this label.")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn report(args: &Args, run: &RunId, erasure: &Erasure, out: &mut impl Write) -> anyhow::Result<()> {
    if args.json {
        return records::write_json(out, &json!({"run": run, "erasure": erasure}));
    }
    Ok(writeln!(out, "{GOOD}Erased{GOOD:#} {}", plain(&format!("run {run}: {erasure}.")))?)
}

fn list(args: &Args, supervisor: &Supervisor, out: &mut impl Write) -> anyhow::Result<()> {
    let all = Listing { limit: u32::MAX, ..Listing::default() };
    let runs = match &args.run {
        Some(run) => vec![supervisor.run_info(run)?],
        None => supervisor.runs_with_labels(&all, &args.label.clone().into_iter().collect())?,
    };
    for run in &runs {
        if args.json {
            records::write_json(out, &json!({"run": run.id, "length": run.length}))?;
        } else {
            writeln!(out, "{}: {}", plain(run.id.as_str()), count(run.length, "event"))?;
        }
    }
    if !args.json {
        writeln!(out, "{} found. Nothing was erased.", count(runs.len() as u64, "run"))?;
    }
    Ok(())
}
