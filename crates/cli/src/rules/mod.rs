//! `leeway rules`: what the rules and limits would do. Nothing runs, and nothing is stored.

mod ledgers;
mod logs;
mod replay;
mod report;

use std::process::ExitCode;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use leeway::config::{Config, WayIn};
use leeway::policy::Rehearsal;
use leeway::{Arguments, Call, EffectKind, Labels};
use leeway_hooks::Agent;

use crate::records;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show which rules and limits match a call, and the verdict
    Try(TryArgs),
    /// Show what the rules and limits would have done to the calls in the store, or in logs
    Replay(replay::Args),
}

#[derive(clap::Args)]
#[command(after_help = r#"Example: leeway rules try --tool refund --args '{"amount": 9000}'"#)]
pub struct TryArgs {
    /// The tool's name
    #[arg(long, value_name = "NAME")]
    tool: String,
    /// Its arguments, as a JSON object
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: String,
    #[command(flatten)]
    flags: RulesFlags,
}

#[derive(clap::Args)]
struct RulesFlags {
    /// A label of the run, unless it has its own. May be repeated
    #[arg(long = "label", value_name = "K=V", value_parser = label)]
    labels: Vec<(String, String)>,
    /// Take only the tables that are for this way in [default: all of them]
    #[arg(long, value_name = "WAY", value_parser = way_in())]
    via: Option<WayIn>,
    /// Print a line of JSON for each call
    #[arg(long)]
    json: bool,
}

pub fn run(command: Command, config: Config) -> anyhow::Result<ExitCode> {
    match command {
        Command::Try(args) => try_call(&args, config),
        Command::Replay(args) => replay::run(&args, config),
    }
}

fn try_call(TryArgs { tool, args, flags }: &TryArgs, config: Config) -> anyhow::Result<ExitCode> {
    let call = Call::new(tool, Arguments::from_text(args).context("in --args")?);
    let mut rehearsal = Rehearsal::<()>::new(config, flags.via)?;
    let agents = [Agent::ClaudeCode, Agent::Codex, Agent::Gemini];
    let kind = agents.into_iter().find_map(|agent| kind_for(agent, tool));
    rehearsal.learn(tool, kind.filter(|_| flags.via == Some(WayIn::Hooks)), None)?;
    let trial = rehearsal.try_call(&call, &flags.labels()?)?;
    let out = &mut anstream::stdout().lock();
    if flags.json {
        records::write_json(out, &trial)?;
    } else {
        report::write_trial(out, tool, &trial, rehearsal.guards(tool))?;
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

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("a label is written NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn way_in() -> impl TypedValueParser<Value = WayIn> {
    PossibleValuesParser::new(["sdk", "hooks", "mcp"])
        .try_map(|name| serde_json::from_value(name.into()))
}
