//! `leeway rules`: what the rules and limits would do. Nothing runs, and nothing is stored.

mod commands;
mod ledgers;
mod logs;
mod replay;
mod report;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use leeway::config::{Config, WayIn};
use leeway::policy::{Rehearsal, Trial};
use leeway::{Arguments, Call, EffectKind, Labels};
use leeway_hooks::Agent;

use self::commands::Found;
use crate::{ConfigFlags, control, records};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show which rules and limits match a call, and the verdict
    Try(TryArgs),
    /// Show what the rules and limits would have done to the calls in the store, or in logs
    Replay(replay::Args),
}

#[derive(clap::Args)]
#[command(after_help = r#"Examples: leeway rules try --tool refund --args '{"amount": 9000}'
          leeway rules try --command 'git -C app push -f'"#)]
pub struct TryArgs {
    /// The tool's name
    #[arg(long, value_name = "NAME", required_unless_present = "command")]
    tool: Option<String>,
    /// A shell command, in place of a tool's arguments
    #[arg(long, value_name = "TEXT", conflicts_with = "args", allow_hyphen_values = true)]
    command: Option<String>,
    /// The tool's arguments, as a JSON object
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: String,
    #[command(flatten)]
    flags: RulesFlags,
}

#[derive(clap::Args)]
struct RulesFlags {
    /// A label of the run, unless it has its own. May be repeated
    #[arg(long = "label", value_name = "K=V", value_parser = control::label)]
    labels: Vec<(String, String)>,
    /// Take only the tables that are for this way in [default: all of them]
    #[arg(long, value_name = "WAY", value_parser = way_in())]
    via: Option<WayIn>,
    /// Print a line of JSON for each call
    #[arg(long)]
    json: bool,
}

pub fn run(command: Command, flags: &ConfigFlags) -> anyhow::Result<ExitCode> {
    match command {
        Command::Try(args) if args.command.is_some() || args.flags.via == Some(WayIn::Hooks) => {
            try_call(&args, flags.load_all(Path::new("."))?)
        }
        Command::Try(args) => try_call(&args, flags.load()?),
        Command::Replay(args) => replay::run(&args, flags.load()?),
    }
}

fn try_call(
    TryArgs { tool, command, args, flags }: &TryArgs,
    config: Config,
) -> anyhow::Result<ExitCode> {
    let tool = tool.as_deref().unwrap_or(Agent::ClaudeCode.shell());
    let arguments = match command {
        Some(command) => {
            Arguments::of(&serde_json::json!({"command": command})).context("in --command")?
        }
        None => Arguments::from_text(args).context("in --args")?,
    };
    let call = Call::new(tool, arguments);
    let mut rehearsal = Rehearsal::<()>::new(config, flags.via)?;
    let kind = Agent::ALL.into_iter().find_map(|agent| kind_for(agent, tool));
    rehearsal.learn(tool, kind.filter(|_| flags.via == Some(WayIn::Hooks)), None)?;
    let labels = flags.labels()?;
    let trial = rehearsal.try_call(&call, &labels)?;
    let out = &mut anstream::stdout().lock();
    let once = rehearsal.declared_commands(&call, &labels)?;
    let found = command.is_some().then(|| Found::new(rehearsal.read_commands(&call), once));
    if flags.json {
        #[derive(serde::Serialize)]
        struct Row {
            #[serde(flatten)]
            trial: Trial,
            #[serde(flatten)]
            found: Option<Found>,
        }
        records::write_json(out, &Row { trial, found })?;
    } else {
        report::write_trial(out, tool, &trial, rehearsal.guards(tool) || found.is_some())?;
        found.iter().try_for_each(|found| found.write(out))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// What the hooks know of one of an agent's own tools.
fn kind_for(agent: Agent, tool: &str) -> Option<EffectKind> {
    agent.read_only_tools().contains(&tool).then_some(EffectKind::ReadOnly)
}

impl RulesFlags {
    fn labels(&self) -> anyhow::Result<Labels> {
        let labels = self.labels.iter().cloned().collect();
        leeway::check_labels(&labels)?;
        Ok(labels)
    }
}

fn way_in() -> impl TypedValueParser<Value = WayIn> {
    PossibleValuesParser::new(["sdk", "hooks", "mcp"])
        .try_map(|name| serde_json::from_value(name.into()))
}
