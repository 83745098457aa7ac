//! `leeway keys`.

use std::io::Write;

use anyhow::Context;
use leeway::{RunId, Supervisor};
use serde_json::json;

use super::write_json;
use crate::terminal::{DIM, plain};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the keys that a run's calls hold across runs
    List {
        /// The run that made the calls
        run: RunId,
        /// Print a line of JSON for each key
        #[arg(long)]
        json: bool,
    },
    /// Allow the operation with this key once more
    Release {
        /// The key's id, from `leeway keys list` or from a refusal
        key: String,
        /// Who releases it, for the record [default: your user name]
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
        /// The reason, for the record
        #[arg(long, value_name = "TEXT")]
        why: Option<String>,
    },
}

pub fn run(command: Command, supervisor: &Supervisor, out: &mut impl Write) -> anyhow::Result<()> {
    match command {
        Command::List { run, json } => {
            let keys = supervisor.keys_of(&run)?;
            if keys.is_empty() && !json {
                writeln!(out, "Run {} holds no key.", plain(run.as_str()))?;
            }
            for (key, effect) in keys {
                let intent = &effect.intent;
                if json {
                    write_json(
                        out,
                        &json!({"key": key, "effect": intent.effect, "tool": intent.tool}),
                    )?;
                } else {
                    let call = plain(&format!("{} {}", intent.tool, intent.arguments));
                    writeln!(out, "{key}  {DIM}effect {}{DIM:#}  {call}", intent.effect)?;
                }
            }
        }
        Command::Release { key, by, why } => {
            let by = by
                .or_else(leeway_hooks::user_name)
                .context("say who releases it, with --by NAME")?;
            supervisor.release_key(&key, &by, why.as_deref())?;
            writeln!(out, "Key {} is released: its operation may run once more.", plain(&key))?;
        }
    }
    Ok(())
}
