//! `leeway console` and `leeway forget`, and the console's part in `leeway serve`.

use std::io::Write;
use std::num::NonZeroU32;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use leeway::Supervisor;
use leeway::config::Config;
use leeway_console::{Console, Served, SetupError, Token};

use crate::serve::LogFlags;
use crate::signals::StopSignals;
use crate::terminal::count;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8001";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve the console alone: the inbox, the runs, the API and alerts
    Console(Args),
    /// Delete old runs, but none with an open review, an unknown outcome, an approved call that was
    /// never made, or a live worker
    Forget {
        /// How many days a run must have had no event [default: `retention_days`]
        #[arg(long, value_name = "DAYS")]
        older_than: Option<NonZeroU32>,
    },
}

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    /// The address to listen on [default: 127.0.0.1:8001]
    #[arg(long, visible_alias = "console", env = "LEEWAY_CONSOLE", value_name = "ADDRESS")]
    listen: Option<String>,
    #[command(flatten)]
    log: LogFlags,
    #[command(subcommand)]
    task: Option<Task>,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Make a token for signing in, and print the lines to add to leeway.toml
    Token {
        /// Who the token is for. Their decisions are recorded under this name
        name: String,
        /// Let the token read, but not decide
        #[arg(long)]
        read_only: bool,
    },
}

pub fn run(command: Command, config: Config) -> anyhow::Result<ExitCode> {
    match command {
        Command::Console(Args { task: Some(Task::Token { name, read_only }), .. }) => {
            token(&name, read_only, &config)?;
        }
        Command::Console(Args { listen, log, .. }) => {
            log.start();
            let supervisor = Supervisor::builder().config(config.clone().only_store()).build()?;
            let console = Console::new(&supervisor, config.console.clone())?
                .with_rules(config.rules_in_words());
            let configured = config.console.listen.filter(|address| address != "off");
            let address = listen.or(configured).unwrap_or(DEFAULT_ADDRESS.into());
            until_stopped(|| announce(&console, Some(console.serve(&address)?)))?;
        }
        Command::Forget { older_than } => forget(older_than, config)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Starts a console beside a gateway. Only an address that somebody chose must be free.
pub fn beside_gateway(console: &Console, address: Option<&str>) -> anyhow::Result<()> {
    let served = match address {
        Some("off") => None,
        Some(address) => Some(console.serve(address)?),
        None => match console.serve(DEFAULT_ADDRESS) {
            Err(error @ SetupError::Listen { .. }) => {
                tracing::warn!("{error}");
                None
            }
            served => Some(served?),
        },
    };
    announce(console, served)
}

/// Calls `start`, and then waits for a signal.
pub fn until_stopped(start: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut signals = runtime.block_on(async { StopSignals::listen() })?;
    start()?;
    runtime.block_on(signals.next());
    Ok(())
}

/// The link is a credential, so it goes to standard output and never into the log.
fn announce(console: &Console, served: Option<Served>) -> anyhow::Result<()> {
    console.watch(served.as_ref())?;
    let Some(Served { address, url, sign_in, .. }) = served else { return Ok(()) };
    tracing::info!("the console is at http://{address}");
    let link = sign_in.unwrap_or_else(|| format!("{url}/sign-in"));
    // A service may have no standard output, and must run all the same.
    let _ = writeln!(std::io::stdout(), "Sign in to the console: {link}");
    Ok(())
}

fn token(name: &str, read_only: bool, config: &Config) -> anyhow::Result<()> {
    let is_fit = !name.trim().is_empty() && !name.contains(char::is_control);
    ensure!(is_fit, "a token's name must be one line of text");
    // A second table of one name would make the whole file unreadable.
    ensure!(
        !config.console.tokens.contains_key(name),
        "{name:?} has a token already; to replace it, first remove its table from the settings"
    );
    let token = Token::generate();
    let mut out = std::io::stdout();
    writeln!(std::io::stderr(), "The token, which is shown only now: {}", token.secret())?;
    // A JSON string is a TOML key as well.
    writeln!(out, "\n[console.tokens.{}]", serde_json::json!(name))?;
    writeln!(out, "digest = \"{}\"", token.digest())?;
    if read_only {
        writeln!(out, "read_only = true")?;
    }
    Ok(())
}

fn forget(days: Option<NonZeroU32>, config: Config) -> anyhow::Result<()> {
    let days = days.or(config.console.retention_days);
    let days = days.context("give --older-than DAYS, or set `retention_days` in [console]")?;
    let supervisor = crate::records::open(config)?;
    let runs =
        leeway_console::forget(&supervisor, Duration::from_secs(86_400 * u64::from(days.get())))?;
    let mut out = std::io::stdout();
    writeln!(out, "Deleted {}.", count(runs, "run"))?;
    let kept = supervisor.pending_runs()?.iter().filter(|it| it.summary.unmade_calls > 0).count();
    if kept > 0 {
        let why = "with an approved call that was never made: see `leeway review list --unmade`";
        writeln!(out, "Kept {} {why}.", count(kept, "run"))?;
    }
    Ok(())
}
