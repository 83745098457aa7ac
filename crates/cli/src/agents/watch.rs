//! `leeway watch`.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use leeway::Supervisor;
use leeway::config::{Config, WayIn};

use crate::terminal::{BOLD, plain};

const PAUSE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(after_help = "Exit codes with --once: 0 no silence, 1 a silence.")]
pub struct Args {
    /// Check once, and exit
    #[arg(long)]
    once: bool,
}

pub fn run(args: &Args, config: Config) -> anyhow::Result<ExitCode> {
    let supervisor =
        Supervisor::builder().config(config).via(WayIn::Hooks).accept_any_tool().build()?;
    loop {
        let silences = supervisor.report_silences()?;
        for (run, alarm) in &silences {
            let labels = supervisor.run_info(run)?.summary.labels;
            let place =
                labels.get("repository").map(|it| format!(" in {}", plain(it))).unwrap_or_default();
            // The bell is dropped where the output is no terminal.
            writeln!(
                anstream::stdout(),
                "\x07{BOLD}{}{BOLD:#}{place}: {}",
                plain(run.as_str()),
                alarm.why
            )?;
        }
        if args.once {
            return Ok(ExitCode::from(u8::from(!silences.is_empty())));
        }
        std::thread::sleep(PAUSE);
    }
}
