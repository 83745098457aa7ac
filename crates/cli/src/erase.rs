//! SEAM: privacy

use std::process::ExitCode;

use leeway::config::Config;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: Config) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this command is not available")
}
