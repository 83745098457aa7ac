//! `leeway demo`: scripted agents, supervised for real.

mod crash;
mod drift;
mod loops;
mod provider;
mod push;
mod refund;
mod stage;
mod waiting;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use leeway::Supervisor;
use leeway::config::{Config, Recording, WayIn};
use leeway_console::Console;

use self::stage::Stage;
use crate::console::{DEFAULT_ADDRESS, until_stopped};
use crate::terminal::{BOLD, DIM};

#[derive(clap::Args)]
pub struct Args {
    /// Then leave a console open on its runs, with reviews to decide
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = DEFAULT_ADDRESS)]
    console: Option<String>,
    /// Play the agent that the demo kills, in this folder
    #[arg(long, hide = true)]
    agent_in: Option<PathBuf>,
    /// The number in that agent's run
    #[arg(long, hide = true, default_value_t = 1)]
    take: u32,
}

pub fn run(args: Args, store: Option<&str>, launcher: &[OsString]) -> anyhow::Result<ExitCode> {
    let out = &mut anstream::stdout();
    if let Some(folder) = args.agent_in {
        let stage = Stage { folder, store: store.unwrap_or_default().into(), take: args.take };
        return crash::agent(out, &stage).map(|()| ExitCode::SUCCESS);
    }
    writeln!(out, "{BOLD}Leeway demo{BOLD:#}")?;
    writeln!(out, "{DIM}The agents and the model provider are scripted. Leeway is real.{DIM:#}")?;
    let folder = tempfile::tempdir()?;
    // A store that is only in the environment is the user's real one, and is left alone unless
    // they are going to look at the runs.
    let is_asked_for = |store: &&str| {
        args.console.is_some() || std::env::var("LEEWAY_STORE").as_deref() != Ok(store)
    };
    let stage = Stage::new(folder.path(), store.filter(is_asked_for))?;
    let runtime = tokio::runtime::Runtime::new()?;
    let upstream = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let mut config = Config::default();
    config.console.record = Recording::Content;
    config.gateway.upstream = Some(format!("http://{}", upstream.local_addr()?));
    let builder = Supervisor::builder().config(config).via(WayIn::Gateway);
    let supervisor = builder.store(&stage.store).build()?;
    let console = Console::new(&supervisor, supervisor.config().console.clone())?;
    let served = args.console.map(|address| console.serve(&address)).transpose()?;
    let gateway = leeway_gateway::Gateway::new(&supervisor, console.observer()?)?;
    runtime.block_on(loops::show(out, &stage, &gateway, upstream))?;
    gateway.flush();
    drift::show(out, &stage)?;
    crash::show(out, launcher, &stage)?;
    push::show(out, &stage)?;
    refund::show(out, &stage)?;
    if let Some(link) = served.and_then(|served| served.sign_in) {
        waiting::leave(&stage)?;
        let invitation =
            format!("\n{BOLD}Three reviews wait for you:{BOLD:#} {link}\nCtrl-C ends the demo.");
        until_stopped(|| Ok(writeln!(out, "{invitation}")?))?;
    }
    Ok(ExitCode::SUCCESS)
}
