//! `leeway demo`: scripted agents, supervised for real.

mod crash;
mod drift;
mod loops;
mod provider;
mod waiting;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use leeway::config::Config;
use leeway_console::Console;

use crate::console::{DEFAULT_ADDRESS, Recording, until_stopped};
use crate::terminal::{BOLD, DIM};

#[derive(clap::Args)]
pub struct Args {
    /// Then leave a console open on its runs, with reviews to decide
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = DEFAULT_ADDRESS)]
    console: Option<String>,
    /// Play the agent that the demo kills, in this folder
    #[arg(long, hide = true)]
    agent_in: Option<PathBuf>,
}

pub fn run(args: Args, launcher: &[OsString]) -> anyhow::Result<ExitCode> {
    let out = &mut anstream::stdout();
    if let Some(folder) = args.agent_in {
        return crash::agent(out, &folder).map(|()| ExitCode::SUCCESS);
    }
    writeln!(out, "{BOLD}Leeway demo{BOLD:#}")?;
    writeln!(out, "{DIM}The agents and the model provider are scripted. Leeway is real.{DIM:#}")?;
    let folder = tempfile::tempdir()?;
    let mut config = Config::default();
    config.store = Some(crash::store_in(folder.path()).parse()?);
    config.console.record = leeway::config::Recording::Content;
    let console = Console::new(&config)?;
    let served = args.console.map(|address| console.serve(&address)).transpose()?;
    let recording = Arc::new(Recording(console.recorder()?));
    tokio::runtime::Runtime::new()?.block_on(loops::show(out, config, recording.clone()))?;
    recording.0.flush();
    drift::show(out, folder.path())?;
    crash::show(out, launcher, folder.path())?;
    if let Some(link) = served.and_then(|served| served.sign_in) {
        waiting::leave(folder.path())?;
        let invitation =
            format!("\n{BOLD}Three reviews wait for you:{BOLD:#} {link}\nCtrl-C ends the demo.");
        until_stopped(|| Ok(writeln!(out, "{invitation}")?))?;
    }
    Ok(ExitCode::SUCCESS)
}
