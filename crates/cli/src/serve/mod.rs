//! `leeway serve`.

mod log;
mod loopshield;

use std::num::NonZeroU64;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io, thread};

use clap::builder::BoolishValueParser;
use leeway::Supervisor;
use leeway::config::{Config, WayIn};
use leeway_console::Console;
use leeway_gateway::Gateway;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;

pub use self::log::LogFlags;
use crate::console;
use crate::loop_flags::LoopFlags;
use crate::signals::StopSignals;

const FOLLOW_EVERY: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on [default: 127.0.0.1:8000]
    #[arg(long, env = "LEEWAY_LISTEN", value_name = "ADDRESS")]
    listen: Option<String>,
    /// Where to send every request [default: each API's own provider]
    #[arg(long, env = "LEEWAY_UPSTREAM", value_name = "URL", hide_env_values = true)]
    upstream: Option<String>,
    /// The console's address, or `off` [default: 127.0.0.1:8001]
    #[arg(long, env = "LEEWAY_CONSOLE", value_name = "ADDRESS")]
    console: Option<String>,
    /// Hold back each tool call until it has been checked and recorded
    #[arg(long, env = "LEEWAY_GUARD_CALLS", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    guard_calls: Option<bool>,
    /// Mask old tool output once a transcript is larger than this
    #[arg(long, env = "LEEWAY_MAX_TOKENS", value_name = "N")]
    max_tokens: Option<NonZeroU64>,
    /// Stop a run after this many turns
    #[arg(long, env = "LEEWAY_BUDGET_TURNS", value_name = "N")]
    budget_turns: Option<NonZeroU64>,
    /// Stop a run once it has read and written this many tokens
    #[arg(long, env = "LEEWAY_BUDGET_TOKENS", value_name = "N")]
    budget_tokens: Option<NonZeroU64>,
    #[command(flatten)]
    loops: LoopFlags,
    #[command(flatten)]
    log: LogFlags,
}

pub fn run(args: Args, mut config: Config) -> anyhow::Result<ExitCode> {
    loopshield::apply_variables(&mut config)?;
    args.log.start();
    args.apply(&mut config);
    let rules = config.rules_in_words();
    let builder = Supervisor::builder().config(config).via(WayIn::Gateway);
    let supervisor = builder.accept_any_tool().build()?;
    for warning in supervisor.unenforced(WayIn::Gateway)? {
        tracing::warn!("{warning}");
    }
    // Each open stream takes two descriptors, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    follow_settings(supervisor.clone())?;
    runtime()?.block_on(serve(supervisor, rules))?;
    Ok(ExitCode::SUCCESS)
}

/// Half the cores serve requests, since handing a request from one thread to another costs about as
/// much as screening it. The others are left for large bodies and the store, which have threads of their own.
fn runtime() -> io::Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    if env::var_os("TOKIO_WORKER_THREADS").is_none() {
        builder.worker_threads(thread::available_parallelism().map_or(1, usize::from).div_ceil(2));
    }
    builder.enable_all().build()
}

/// Elsewhere it is calls that have the supervisor look at its file, and the gateway may make none.
fn follow_settings(supervisor: Supervisor) -> io::Result<()> {
    let follow = move || {
        loop {
            thread::sleep(FOLLOW_EVERY);
            supervisor.follow_settings();
        }
    };
    thread::Builder::new().name("settings".into()).spawn(follow).map(drop)
}

impl Args {
    fn apply(self, config: &mut Config) {
        self.loops.apply(&mut config.loops);
        config.console.listen = self.console.or(config.console.listen.take());
        let gateway = &mut config.gateway;
        gateway.listen = self.listen.unwrap_or_else(|| gateway.listen.clone());
        gateway.upstream = self.upstream.or(gateway.upstream.take());
        gateway.guard_calls = self.guard_calls.unwrap_or(gateway.guard_calls);
        gateway.max_tokens = self.max_tokens.or(gateway.max_tokens);
        gateway.budget.turns = self.budget_turns.or(gateway.budget.turns);
        gateway.budget.tokens = self.budget_tokens.or(gateway.budget.tokens);
    }
}

async fn serve(supervisor: Supervisor, rules: Vec<(String, String)>) -> anyhow::Result<()> {
    let config = supervisor.config();
    let console = Console::new(&supervisor, config.console.clone())?.with_rules(rules);
    let gateway = Gateway::new(&supervisor, console.observer()?)?;
    let listener = gateway.listen(&config.gateway.listen).await?;
    let address = listener.local_addr()?;
    let mut signals = StopSignals::listen()?;
    console::beside_gateway(&console, config.console.listen.as_deref())?;
    tracing::info!("listening on http://{address}");
    tracing::info!(
        "point agents here: OPENAI_BASE_URL=http://{address}/v1 ANTHROPIC_BASE_URL=http://{address} \
         GOOGLE_GEMINI_BASE_URL=http://{address}; Codex takes openai_base_url in its config.toml"
    );
    let drain = Notify::new();
    let second_signal = async {
        signals.next().await;
        tracing::info!("finishing open requests; signal again to quit at once");
        drain.notify_one();
        signals.next().await;
    };
    tokio::select! {
        () = Arc::clone(&gateway).serve(listener, drain.notified()) => gateway.flush(),
        () = second_signal => {}
    }
    Ok(())
}
