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
mod store;
mod terminal;

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::num::{IntErrorKind, ParseIntError};
use std::path::Path;
use std::process::ExitCode;

use clap::error::ContextKind;
use clap::{CommandFactory, Parser, Subcommand};
use leeway::config::{Config, WayIn};

use crate::agents::{doctor, hook, mcp, watch};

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

#[derive(Clone, PartialEq, clap::Args)]
struct ConfigFlags {
    /// The settings file [default: each leeway.toml that applies to this folder]
    #[arg(long, global = true, env = "LEEWAY_CONFIG", value_name = "FILE")]
    config: Option<OsString>,
    /// Where runs are recorded: sqlite:///FILE, postgres://…, s3://…, restate://…, rocksdb:///FOLDER or
    /// memory: [default: a SQLite file in your data folder]
    #[arg(long, global = true, env = "LEEWAY_STORE", hide_env_values = true, value_name = "URL")]
    store: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway: point an agent's base URL at it
    Serve(serve::Args),
    /// Find costs, loops and risky commands in saved transcripts and agents' logs
    Scan(scan::Args),
    /// Watch Leeway at work on scripted agents, with no key and no network
    Demo(demo::Args),
    #[command(flatten)]
    Console(console::Command),
    /// Stand between an MCP client and a server, and supervise the tool calls
    Mcp(mcp::Args),
    /// Supervise Claude Code, Codex, Gemini CLI or opencode through its hooks
    #[command(subcommand)]
    Hook(hook::Command),
    /// Check the setup: show which agents are guarded in this folder, by which rules, and which rules
    /// can never match
    #[command(after_help = "Exit codes: 0 no problem, 1 problems.")]
    Doctor,
    /// Report each coding agent that waits at a prompt, hangs in a call or has died
    Watch(watch::Args),
    #[command(flatten)]
    Records(records::Command),
    #[command(flatten)]
    Control(control::Command),
    /// See what the rules and limits would do
    #[command(subcommand)]
    Rules(rules::Command),
    /// Permanently remove a run's content from the store
    Erase(erase::Args),
    /// Copy or back up a store, or serve one in Restate
    #[command(subcommand)]
    Store(store::Command),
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
    let config = || flags.load();
    match command {
        Command::Serve(args) => serve::run(args, flags.load_one()?),
        Command::Scan(args) => {
            let config = config()?;
            config.unenforced(WayIn::Scan)?;
            scan::run(args, config)
        }
        Command::Demo(args) => demo::run(args, flags.store(), launcher),
        Command::Mcp(args) => mcp::run(args, flags.load_nearest()?),
        // A hook must answer its agent even if the configuration is broken.
        Command::Hook(command) => hook::run(command, &flags, launcher),
        Command::Doctor => doctor::run(&flags),
        Command::Watch(args) => watch::run(&args, config()?),
        Command::Console(command) => console::run(command, config()?),
        Command::Records(command) => records::run(command, config()?),
        Command::Control(command) => control::run(command, config()?),
        Command::Rules(command) => rules::run(command, &flags),
        Command::Erase(args) => erase::run(args, config()?),
        Command::Store(command) => store::run(command),
        Command::Drift(command) => drift::run(command, config()?),
        Command::Setup(command) => setup::run(command, flags.file(), Cli::command()),
    }
}

impl ConfigFlags {
    /// An empty variable is an unset one.
    fn file(&self) -> Option<&Path> {
        self.config.as_ref().filter(|it| !it.is_empty()).map(Path::new)
    }

    fn store(&self) -> Option<&str> {
        self.store.as_deref().filter(|it| !it.is_empty())
    }

    /// The file that is named, or else all that count in the current folder.
    fn load(&self) -> anyhow::Result<Config> {
        if self.file().is_some() { self.load_one() } else { self.load_all(Path::new(".")) }
    }

    /// The file that is named, or else that of the current folder. A server follows one file as it changes.
    fn load_one(&self) -> anyhow::Result<Config> {
        self.with_store(Config::load(self.file())?)
    }

    /// The file that is named, or else the nearest: an agent starts its servers in any subfolder.
    fn load_nearest(&self) -> anyhow::Result<Config> {
        if self.file().is_some() {
            return self.load_one();
        }
        let mut files = Config::files_for(None, Path::new("."));
        files.retain(|file| Some(file) != Config::user_file().as_ref());
        let nearest = files.pop();
        for file in files {
            let warning = format!("{} is not read, since there is a nearer one", file.display());
            writeln!(anstream::stderr(), "{}", terminal::warning(&warning))?;
        }
        self.with_store(nearest.as_deref().map(Config::load_found).transpose()?.unwrap_or_default())
    }

    /// What a hook goes by: the file that is named, and all that count in `folder`.
    fn load_all(&self, folder: &Path) -> anyhow::Result<Config> {
        self.with_store(Config::load_all(self.file(), folder)?)
    }

    fn with_store(&self, mut config: Config) -> anyhow::Result<Config> {
        // Parsed here, since clap would quote a bad URL, password and all.
        if let Some(store) = self.store() {
            config.choose_store(store.parse()?);
        }
        Ok(config)
    }
}
