//! `leeway mcp`.

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use clap::ArgGroup;
use leeway::config::Config;
use leeway_mcp::{Options, Proxy, Target};
use tracing_subscriber::fmt::format::debug_fn;

use crate::loop_flags::LoopFlags;
use crate::{control, terminal};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("server").required(true).args(["url", "command"])))]
pub struct Args {
    /// The run to open or resume [default: a new one]
    #[arg(long, env = "LEEWAY_RUN", value_name = "ID")]
    run: Option<String>,
    /// What the agent was asked, for the judge and the console
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// A label for the run. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = control::label)]
    label: Vec<(String, String)>,
    /// The address of a Streamable HTTP server
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// A header for that server, as 'Name: value'. The variable takes one header on each line
    #[arg(long, env = "LEEWAY_MCP_HEADERS", hide_env_values = true, value_delimiter = '\n')]
    header: Vec<String>,
    /// How long a call waits for a review or the end of a pause, before the model is told
    #[arg(long, env = "LEEWAY_WAIT_SECS", value_name = "SECONDS", default_value_t = 0)]
    wait_secs: u32,
    /// Never ask the client's user for an approval through an MCP form
    #[arg(long)]
    no_elicitation: bool,
    /// Let the configuration name tools that this server lacks
    #[arg(long)]
    allow_unknown_tools: bool,
    /// The server to start, and its arguments
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    loops: LoopFlags,
}

pub fn run(args: Args, mut config: Config) -> anyhow::Result<ExitCode> {
    args.loops.apply(&mut config.loops);
    // Clients keep a server's standard error as its log.
    let plain = debug_fn(|line, _, value| line.write_str(&terminal::plain(&format!("{value:?}"))));
    tracing_subscriber::fmt().with_ansi(false).with_writer(io::stderr).fmt_fields(plain).init();
    let mut options = Options::default();
    options.run = args.run;
    options.goal = args.goal;
    options.labels = args.label.into_iter().collect();
    options.wait = Duration::from_secs(args.wait_secs.into());
    options.no_elicitation = args.no_elicitation;
    options.allow_unknown_tools = args.allow_unknown_tools;
    let target = match args.command.split_first() {
        Some((program, arguments)) => {
            Target::Command { program: program.clone(), arguments: arguments.into() }
        }
        None => {
            let headers = args.header.into_iter().filter(|line| !line.trim().is_empty()).collect();
            Target::Http { url: args.url.unwrap_or_default(), headers }
        }
    };
    let proxy = Proxy::start(config, options, target, io::stdout())?;
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
        let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
        let stopper = proxy.stopper();
        std::thread::spawn(move || signals.forever().for_each(|_| stopper.stop()));
    }
    proxy.serve(io::stdin())?;
    Ok(ExitCode::SUCCESS)
}
