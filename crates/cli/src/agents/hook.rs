//! `leeway hook`.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use leeway::Supervisor;
use leeway::config::{Config, WayIn};
use leeway_hooks::{Agent, InputError, MAX_INPUT_BYTES, respond_after_failure};

use super::install;
use crate::ConfigFlags;
use crate::loop_flags::LoopFlags;
use crate::terminal::plain_json;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add Leeway's hooks to an agent's settings
    Install(install::Args),
    /// Take Leeway's hooks out of an agent's settings
    Uninstall(install::Args),
    /// Answer a hook of Claude Code, given on standard input
    ClaudeCode(LoopFlags),
    /// Answer a hook of Codex CLI, given on standard input
    Codex(LoopFlags),
    /// Answer a hook of Gemini CLI, given on standard input
    Gemini(LoopFlags),
}

pub fn run(
    command: Command,
    flags: &ConfigFlags,
    launcher: &[OsString],
) -> anyhow::Result<ExitCode> {
    let (agent, loops) = match command {
        Command::Install(target) => return install::install(&target, flags, launcher),
        Command::Uninstall(target) => return install::uninstall(&target),
        Command::ClaudeCode(loops) => (Agent::ClaudeCode, loops),
        Command::Codex(loops) => (Agent::Codex, loops),
        Command::Gemini(loops) => (Agent::Gemini, loops),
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
    // An error's exit code denies the call, and a panic's would let it run.
    let output =
        catch_unwind(AssertUnwindSafe(|| respond(agent, config, &String::from_utf8_lossy(&input))));
    if let Some(output) = output.map_err(|_| anyhow!("Leeway has crashed"))?? {
        writeln!(io::stdout(), "{}", plain_json(&output))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn respond(
    agent: Agent,
    config: anyhow::Result<Config>,
    input: &str,
) -> Result<Option<String>, InputError> {
    let builder = match &config {
        Ok(config) => || Supervisor::builder().config(config.clone()).via(WayIn::Hooks),
        Err(error) => return respond_after_failure(agent, None, &format!("{error:#}"), input),
    };
    match builder().build() {
        Ok(supervisor) => leeway_hooks::respond(agent, &supervisor, input),
        Err(error) => {
            let rules = builder().store("memory:").build().ok();
            respond_after_failure(agent, rules.as_ref(), &error.to_string(), input)
        }
    }
}
