//! The `leeway` command, as a library so that the Python package can carry it too.

mod agents;
mod console;
mod control;
mod demo;
mod drift;
mod erase;
mod loop_flags;
mod records;
mod rules;
mod scan;
mod serve;
mod setup;
mod signals;
mod terminal;

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::num::{IntErrorKind, ParseIntError};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ContextKind;
use clap::{CommandFactory, Parser, Subcommand};
use leeway::config::{Config, WayIn};

use crate::agents::{hook, mcp};

/// The exit code for bad input and for anything else that goes wrong.
const FAILED: u8 = 2;

/// Supervises AI agents.
#[derive(Parser)]
#[command(name = "leeway", bin_name = "leeway", version)]
struct Cli {
    #[command(flatten)]
    flags: ConfigFlags,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
struct ConfigFlags {
    /// The configuration file [default: ./leeway.toml, if it exists]
    #[arg(long, global = true, env = "LEEWAY_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where ledgers are kept: memory:, sqlite:///FILE or postgres://… [default: your data folder]
    #[arg(long, global = true, env = "LEEWAY_STORE", hide_env_values = true, value_name = "URL")]
    store: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway: point an agent's base URL at it
    Serve(serve::Args),
    /// Find loops in saved transcripts and agents' logs
    Scan(scan::Args),
    /// Watch Leeway at work on scripted agents, with no key and no network
    Demo(demo::Args),
    #[command(flatten)]
    Console(console::Command),
    /// Stand between an MCP client and a server, and supervise the tool calls
    Mcp(mcp::Args),
    /// Supervise Claude Code, Codex or Gemini CLI through its hooks
    #[command(subcommand)]
    Hook(hook::Command),
    #[command(flatten)]
    Records(records::Command),
    #[command(flatten)]
    Control(control::Command),
    /// See what the rules and limits would do
    #[command(subcommand)]
    Rules(rules::Command),
    /// Remove a run's content for good
    Erase(erase::Args),
    #[command(flatten)]
    Drift(drift::Command),
    #[command(flatten)]
    Setup(setup::Command),
}

/// Runs the command line `arguments`, whose first item is the program's name. Returns the exit code.
///
/// `launcher` is the command that starts Leeway again: the path of its executable, or such as
/// `python -m leeway` where it runs inside another program.
pub fn main(
    launcher: &[OsString],
    arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>,
) -> u8 {
    let code = match Cli::try_parse_from(arguments).map(|cli| run(cli, launcher)) {
        // An `ExitCode` does not give its number back.
        Ok(Ok(code)) => (0..=u8::MAX).find(|&it| code == it.into()).unwrap_or(FAILED),
        Ok(Err(error)) => {
            // A reader such as `head` closes the pipe once it has seen enough.
            if error.downcast_ref().is_none_or(|e: &io::Error| e.kind() != ErrorKind::BrokenPipe) {
                let _ = writeln!(anstream::stderr(), "{}", terminal::error(&format!("{error:#}")));
            }
            FAILED
        }
        Err(usage) => {
            let usage = about_a_number(&usage).unwrap_or(usage);
            let _ = usage.print();
            if usage.use_stderr() { FAILED } else { 0 }
        }
    };
    // Another program's exit does not flush Rust's buffer.
    let _ = io::stdout().flush();
    code
}

/// Replaces the standard library's words, such as "number would be zero for non-zero type".
fn about_a_number(usage: &clap::Error) -> Option<clap::Error> {
    let wanted = match usage.source()?.downcast_ref::<ParseIntError>()?.kind() {
        IntErrorKind::Zero => "above zero",
        IntErrorKind::PosOverflow => "smaller",
        _ => "a whole number that is not negative",
    };
    let flag = usage.get(ContextKind::InvalidArg)?;
    let message = format!("`{flag}`, or its variable if it has one, must be {wanted}\n");
    Some(clap::Error::raw(usage.kind(), message))
}

fn run(Cli { flags, command }: Cli, launcher: &[OsString]) -> anyhow::Result<ExitCode> {
    let config = || flags.load(None);
    match command {
        Command::Serve(args) => serve::run(args, config()?),
        Command::Scan(args) => {
            let config = config()?;
            config.unenforced(WayIn::Scan)?;
            scan::run(args, config)
        }
        Command::Demo(args) => demo::run(args, launcher),
        Command::Mcp(args) => mcp::run(args, config()?),
        // A hook must answer its agent even if the configuration is broken.
        Command::Hook(command) => hook::run(command, &flags, launcher),
        Command::Console(command) => console::run(command, config()?),
        Command::Records(command) => records::run(command, config()?),
        Command::Control(command) => control::run(command, config()?),
        Command::Rules(command) => rules::run(command, config()?),
        Command::Erase(args) => erase::run(args, config()?),
        Command::Drift(command) => drift::run(command, config()?),
        Command::Setup(command) => setup::run(command, flags.config.as_deref(), Cli::command()),
    }
}

impl ConfigFlags {
    /// Unless a file is named, this reads that of `project`, or else that of the current folder.
    fn load(&self, project: Option<PathBuf>) -> anyhow::Result<Config> {
        let found = Some(project.unwrap_or_default().join("leeway.toml")).filter(|it| it.exists());
        let mut config = match self.config.clone().or(found) {
            Some(file) => Config::load(Some(&file))?,
            None => Config::default(),
        };
        // Parsed here, since clap would quote a bad URL, password and all.
        if let Some(store) = &self.store {
            config.choose_store(store.parse()?);
        }
        Ok(config)
    }
}
