//! The log of a command that keeps running.

use std::io::{self, IsTerminal};

use tracing_subscriber::fmt::format;

use crate::terminal;

#[derive(clap::Args)]
pub struct LogFlags {
    /// How the log is written to standard error
    #[arg(long, env = "LEEWAY_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl LogFlags {
    pub fn start(&self) {
        let log = tracing_subscriber::fmt().with_target(false).with_writer(io::stderr);
        let log = log.log_internal_errors(false);
        // Alarms quote runs, so every field is made plain before it reaches the terminal.
        let fields = format::debug_fn(|line, field, value| {
            let value = terminal::plain(&format!("{value:?}"));
            match field.name() {
                "message" => line.write_str(&value),
                name => write!(line, " {name}={value}"),
            }
        });
        match self.log_format {
            LogFormat::Text => log.with_ansi(io::stderr().is_terminal()).fmt_fields(fields).init(),
            LogFormat::Json => log.json().flatten_event(true).init(),
        }
    }
}
