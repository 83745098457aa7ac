//! `leeway store`: copying a store, and serving one that lives in Restate.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use indicatif::ProgressBar;
use leeway::store::Location;
use leeway::store::copy::{Copied, copy};

use crate::serve::LogFlags;
use crate::terminal::{self, count};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy all of one store into another, and verify each chain. Run it again to resume it, or to
    /// bring a backup up to date
    Copy {
        /// The URL of the store to read. Agents may go on using it
        from: String,
        /// The URL of the store to write, which is made if it is new
        to: String,
        /// Make the copy usable even if some runs could not be copied. Their calls may then run again
        #[arg(long)]
        accept_gaps: bool,
    },
    /// Serve the virtual objects that a restate:// store needs
    ServeRestate(RestateArgs),
}

#[derive(clap::Args)]
pub struct RestateArgs {
    /// The address at which Restate reaches it
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9080")]
    listen: String,
    /// Answer only a Restate that signs its requests with this key (publickeyv1_…). Repeat it for several
    #[arg(long, value_name = "KEY")]
    identity_key: Vec<String>,
    #[command(flatten)]
    log: LogFlags,
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Copy { from, to, accept_gaps } => copy_store(&from, &to, accept_gaps)?,
        Command::ServeRestate(args) => serve_restate(args)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn copy_store(from_url: &str, to_url: &str, accepts_gaps: bool) -> anyhow::Result<()> {
    let (from, to) = (lasting(from_url).context("FROM")?, lasting(to_url).context("TO")?);
    crate::records::ensure_exists(&from)?;
    let real_path = |store: &Location| store.path()?.canonicalize().ok();
    let is_one_path = real_path(&from).is_some() && real_path(&from) == real_path(&to);
    ensure!(from_url != to_url && !is_one_path, "FROM and TO are the same store");

    let progress = ProgressBar::new_spinner();
    let copied = copy(&from, &to, accepts_gaps, |so_far| progress.set_message(ledgers(so_far)));
    progress.finish_and_clear();
    let copied = copied?;
    for (ledger, why) in &copied.left_out {
        let warning = terminal::warning(&format!("`{ledger}` is not copied: {why}"));
        writeln!(anstream::stderr(), "{warning}")?;
    }
    let (all, new) = (ledgers(&copied), count(copied.new_events, "new event"));
    writeln!(std::io::stdout(), "Copied and verified {all}, with {new}.")?;
    let gaps = count(copied.left_out.len(), "ledger");
    ensure!(
        !copied.is_unfinished,
        "the copy lacks {gaps}, so it cannot be opened; to use it as it is, add --accept-gaps"
    );
    ensure!(copied.left_out.is_empty() || accepts_gaps, "the copy lacks {gaps}");
    Ok(())
}

fn lasting(url: &str) -> anyhow::Result<Location> {
    let store: Location = url.parse()?;
    ensure!(store.path().is_some() || store.is_remote(), "`{store}` ends with this command");
    Ok(store)
}

fn ledgers(copied: &Copied) -> String {
    format!("{} and {}", count(copied.runs, "run"), count(copied.shared, "shared ledger"))
}

#[cfg(feature = "restate-service")]
fn serve_restate(RestateArgs { listen, identity_key, log }: RestateArgs) -> anyhow::Result<()> {
    log.start();
    tokio::runtime::Runtime::new()?.block_on(async {
        let mut signals = crate::signals::StopSignals::listen()?;
        let listener = tokio::net::TcpListener::bind(&listen).await;
        let listener = listener.with_context(|| format!("cannot listen on {listen}"))?;
        let address = listener.local_addr()?;
        tracing::info!("register it with `restate deployments register http://{address}`");
        Ok(leeway::store::serve_restate(listener, &identity_key, signals.next()).await?)
    })
}

#[cfg(not(feature = "restate-service"))]
fn serve_restate(_: RestateArgs) -> anyhow::Result<()> {
    anyhow::bail!(
        "this build of Leeway cannot serve Restate; build with `--features restate-service`"
    )
}
