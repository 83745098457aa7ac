//! The commands that hold an agent to its goal.

mod check;
mod coverage;

use std::process::ExitCode;

use leeway::config::Config;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check whether a goal has drifted from the original goal
    Check(check::Args),
    /// Show how much of each run was checked against its goal
    Coverage(coverage::Args),
}

pub fn run(command: Command, config: Config) -> anyhow::Result<ExitCode> {
    match command {
        Command::Check(args) => check::run(args, config),
        Command::Coverage(args) => coverage::run(args, config),
    }
}
