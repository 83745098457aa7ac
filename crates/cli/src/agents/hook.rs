//! `leeway hook`.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use leeway::config::{Config, WayIn};
use leeway::{Labels, Supervisor};
use leeway_hooks::{
    Agent, InputError, MAX_INPUT_BYTES, respond_after_failure, respond_with_labels,
};

use super::install;
use crate::loop_flags::LoopFlags;
use crate::terminal::plain_json;
use crate::{ConfigFlags, control};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add Leeway's hooks to an agent's settings
    Install {
        #[command(flatten)]
        target: install::Args,
        #[command(flatten)]
        labels: LabelFlags,
    },
    /// Take Leeway's hooks out of an agent's settings
    Uninstall(install::Args),
    /// Answer a hook of Claude Code, given on standard input
    ClaudeCode(Args),
    /// Answer a hook of Codex CLI, given on standard input
    Codex(Args),
    /// Answer a hook of Gemini CLI, given on standard input
    Gemini(Args),
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    loops: LoopFlags,
}

#[derive(clap::Args)]
pub struct LabelFlags {
    /// A label for each run, beside those that a hook gives it. Give it once for each
    #[arg(long, value_name = "NAME=VALUE", value_parser = control::label)]
    label: Vec<(String, String)>,
}

pub fn run(
    command: Command,
    flags: &ConfigFlags,
    launcher: &[OsString],
) -> anyhow::Result<ExitCode> {
    let (agent, Args { labels, loops }) = match command {
        Command::Install { target, labels } => {
            return install::install(&target, &labels.label, flags, launcher);
        }
        Command::Uninstall(target) => return install::uninstall(&target),
        Command::ClaudeCode(args) => (Agent::ClaudeCode, args),
        Command::Codex(args) => (Agent::Codex, args),
        Command::Gemini(args) => (Agent::Gemini, args),
    };
    // A hook runs wherever the agent's shell has gone, and the project's rules must follow it there.
    let mut config = flags.load(agent.project_folder());
    if let Ok(config) = &mut config {
        loops.apply(&mut config.loops);
    }

    let mut input = Vec::new();
    io::stdin()
        .take(MAX_INPUT_BYTES as u64 + 1)
        .read_to_end(&mut input)
        .context("cannot read the hook's input")?;
    let input = String::from_utf8_lossy(&input);
    let labels = labels.label.into_iter().collect();
    // An error's exit code denies the call, and a panic's would let it run.
    let output = catch_unwind(AssertUnwindSafe(|| respond(agent, config, &labels, &input)));
    if let Some(output) = output.map_err(|_| anyhow!("Leeway has crashed"))?? {
        writeln!(io::stdout(), "{}", plain_json(&output))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn respond(
    agent: Agent,
    config: anyhow::Result<Config>,
    labels: &Labels,
    input: &str,
) -> Result<Option<String>, InputError> {
    let builder = match &config {
        Ok(config) => || Supervisor::builder().config(config.clone()).via(WayIn::Hooks),
        Err(error) => {
            return respond_after_failure(agent, None, labels, &format!("{error:#}"), input);
        }
    };
    match builder().build() {
        Ok(supervisor) => respond_with_labels(agent, &supervisor, labels, input),
        Err(error) => {
            let rules = builder().store("memory:").build().ok();
            respond_after_failure(agent, rules.as_ref(), labels, &error.to_string(), input)
        }
    }
}
