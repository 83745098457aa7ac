//! `leeway hook`.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use leeway::config::{Config, WayIn};
use leeway::{Labels, Supervisor};
use leeway_hooks::{Agent, Basis, InputError, MAX_INPUT_BYTES, Response, respond_on};

use super::{install, judge};
use crate::loop_flags::LoopFlags;
use crate::terminal::{plain, plain_json};
use crate::{ConfigFlags, control};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add Leeway's hooks to an agent's settings
    Install {
        #[command(flatten)]
        target: install::Args,
        #[command(flatten)]
        labels: LabelFlags,
        /// Add a ready-made set of rules to your own leeway.toml, or with --project to this folder's
        #[arg(long, value_name = "NAME", value_parser = ["coding"])]
        preset: Option<String>,
    },
    /// Take Leeway's hooks out of an agent's settings
    Uninstall(install::Args),
    /// Answer a hook of Claude Code, given on standard input
    ClaudeCode(Args),
    /// Answer a hook of Codex CLI, given on standard input
    Codex(Args),
    /// Answer a hook of Gemini CLI, given on standard input
    Gemini(Args),
    /// Answer an event of Leeway's plugin for opencode, given on standard input
    Opencode(Args),
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    loops: LoopFlags,
    /// Ask the judge the questions of an earlier hook, given on standard input
    #[arg(long, hide = true)]
    ask_judge: bool,
}

#[derive(clap::Args)]
pub struct LabelFlags {
    /// A label for each run, beside those that a hook gives it. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = control::label)]
    label: Vec<(String, String)>,
}

pub fn run(
    command: Command,
    flags: &ConfigFlags,
    launcher: &[OsString],
) -> anyhow::Result<ExitCode> {
    let (agent, Args { labels, loops, ask_judge }) = match command {
        Command::Install { target, labels, preset } => {
            return install::install(&target, &labels.label, preset.is_some(), flags, launcher);
        }
        Command::Uninstall(target) => return install::uninstall(&target),
        Command::ClaudeCode(args) => (Agent::ClaudeCode, args),
        Command::Codex(args) => (Agent::Codex, args),
        Command::Gemini(args) => (Agent::Gemini, args),
        Command::Opencode(args) => (Agent::Opencode, args),
    };
    // A hook runs wherever the agent's shell has gone, and the project's rules must follow it there.
    let project = agent.project_folder().unwrap_or_else(|| ".".into());
    let mut config = flags.load_all(&project);
    if let Ok(config) = &mut config {
        loops.apply(&mut config.loops);
    }
    if ask_judge {
        return judge::run(config?);
    }

    let mut input = Vec::new();
    io::stdin()
        .take(MAX_INPUT_BYTES as u64 + 1)
        .read_to_end(&mut input)
        .context("cannot read the hook's input")?;
    let input = String::from_utf8_lossy(&input);
    let labels = labels.label.into_iter().collect();
    // An error's exit code denies the call, and a panic's would let it run.
    let files = || Config::files_for(flags.file(), &project);
    let hand_over = |supervisor: &Supervisor| judge::hand_over(supervisor, agent, flags, launcher);
    let response = catch_unwind(AssertUnwindSafe(|| {
        respond(agent, config, files, hand_over, &labels, &input)
    }));
    let response = response.map_err(|_| anyhow!("Leeway has crashed"))??;
    if let Some(output) = response.output {
        writeln!(io::stdout(), "{}", plain_json(&output))?;
    }
    #[cfg(unix)]
    if let Some(agent) =
        response.terminate.and_then(|pid| rustix::process::Pid::from_raw(pid.try_into().ok()?))
    {
        // It may have ended by itself.
        let _ = rustix::process::kill_process(agent, rustix::process::Signal::TERM);
    }
    if let Some(words) = response.last_words {
        writeln!(io::stderr(), "{}", plain(&words))?;
        return Ok(crate::FAILED.into());
    }
    Ok(ExitCode::SUCCESS)
}

fn respond(
    agent: Agent,
    config: anyhow::Result<Config>,
    files: impl Fn() -> Vec<PathBuf>,
    hand_over: impl Fn(&Supervisor) -> anyhow::Result<()>,
    labels: &Labels,
    input: &str,
) -> Result<Response, InputError> {
    let respond = |basis: Basis<'_>| respond_on(agent, basis, labels, input);
    let builder = match &config {
        Ok(config) => || Supervisor::builder().config(config.clone()).via(WayIn::Hooks),
        Err(error) => return respond(Basis::NoSettings(&files(), &format!("{error:#}"))),
    };
    match builder().build() {
        Ok(supervisor) => {
            let response = respond(Basis::Supervisor(&supervisor));
            // The judge fails open.
            if let Err(error) = hand_over(&supervisor) {
                let _ = writeln!(io::stderr(), "Leeway could not ask the judge: {error}");
            }
            response
        }
        Err(error) => match builder().store("memory:").build() {
            Ok(rules) => respond(Basis::NoLedger(&rules, &error.to_string())),
            Err(_) => respond(Basis::NoSettings(&files(), &error.to_string())),
        },
    }
}
