//! The commands that read ledgers, and decide reviews.

mod audit;
mod effects;
mod keys;
mod review;
mod runs;
mod show;
pub mod words;

use std::io::Write;
use std::process::ExitCode;

use leeway::config::Config;
use leeway::store::{Listing, Location};
use leeway::{RunId, Supervisor};

use crate::terminal::plain_json;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List runs, the newest first
    Runs(runs::Args),
    /// Show all that happened in a run
    Show(show::Args),
    /// See what waits for a person, and answer it
    #[command(subcommand)]
    Review(review::Command),
    /// List the idempotency keys that stop a repeat in other runs, or release one
    #[command(subcommand)]
    Keys(keys::Command),
    /// Export a run's signed ledger, or verify an export
    #[command(subcommand)]
    Audit(audit::Command),
}

pub fn run(command: Command, config: Config) -> anyhow::Result<ExitCode> {
    let out = &mut anstream::stdout().lock();
    match command {
        Command::Runs(args) => runs::run(&args, &open(config)?, out)?,
        Command::Show(args) => show::run(&args, &open(config)?, out)?,
        Command::Review(command) => review::run(command, &open(config)?, out)?,
        Command::Keys(command) => keys::run(command, &open(config)?, out)?,
        Command::Audit(command) => return audit::run(command, config, out),
    }
    Ok(ExitCode::SUCCESS)
}

/// A supervisor with the store of `config`, and none of the settings that need an agent's tools.
pub fn open(config: Config) -> anyhow::Result<Supervisor> {
    if let Some(store) = &config.store {
        ensure_exists(store)?;
    }
    Ok(Supervisor::builder().config(config.only_store()).build()?)
}

/// A misspelt path would make a new store, and report that nothing waits in it.
pub fn ensure_exists(store: &Location) -> anyhow::Result<()> {
    store.check()?;
    if let Some(file) = store.path() {
        anyhow::ensure!(file.exists(), "there is no store at {}", file.display());
    }
    Ok(())
}

/// The id of every run, the newest first.
pub fn all_runs(supervisor: &Supervisor) -> anyhow::Result<Vec<RunId>> {
    let mut runs: Vec<RunId> = Vec::new();
    loop {
        let page =
            supervisor.runs(&Listing { after: runs.last().cloned(), ..Listing::default() })?;
        if page.is_empty() {
            return Ok(runs);
        }
        runs.extend(page.into_iter().map(|run| run.id));
    }
}

pub fn write_json(out: &mut impl Write, value: &impl serde::Serialize) -> anyhow::Result<()> {
    // Exact JSON keeps the line breaks that it arrived with, which can only lie between values.
    let text = serde_json::to_string(value)?.replace(['\n', '\r', '\t'], " ");
    Ok(writeln!(out, "{}", plain_json(&text))?)
}
