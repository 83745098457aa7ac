//! SEAM: control

use std::process::ExitCode;

use leeway::config::Config;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(_: Command, _: Config) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this command is not available")
}
