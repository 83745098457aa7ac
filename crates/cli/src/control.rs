//! `leeway pause`, `resume`, `stop`, `tell`, `orders` and `withdraw`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::ArgGroup;
use leeway::config::Config;
use leeway::control::{Order, OrderKind, Target};
use leeway::{Error, Labels, RunId, Supervisor};

use crate::records::{self, words};
use crate::terminal::{self, BOLD, WARNING, plain};

/// The exit code of a `resume` after which its target is halted still.
const STILL_HALTED: u8 = 1;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Pause one run, the runs with a label, or all runs, until they are resumed
    Pause(OrderArgs),
    /// Lift the pause and the stop of one run, a label, or all runs. Exits with 1 if another order
    /// still halts them
    Resume(OrderArgs),
    /// Stop one run, the runs with a label, or all runs
    Stop(OrderArgs),
    /// Send the model a message, which it gets with its next result
    Tell(TellArgs),
    /// List the pauses, stops and messages that are in force
    Orders {
        /// List every order that was ever given
        #[arg(long)]
        history: bool,
        /// Print a line of JSON for each order
        #[arg(long)]
        json: bool,
    },
    /// Lift one order, such as a message that still waits
    Withdraw {
        /// Its number, as `leeway orders` shows it
        number: u64,
        #[command(flatten)]
        signature: Signature,
    },
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("target").required(true).args(["run", "all", "label"])))]
pub struct OrderArgs {
    /// The run's id
    run: Option<RunId>,
    #[command(flatten)]
    many: ManyRuns,
    #[command(flatten)]
    signature: Signature,
}

#[derive(clap::Args)]
#[command(override_usage = "leeway tell [OPTIONS] <RUN|--all|--label <NAME=VALUE>> <TEXT>")]
pub struct TellArgs {
    /// The run's id, unless --all or --label is given, and then the message
    #[arg(required = true, value_name = "[RUN] TEXT")]
    words: Vec<String>,
    #[command(flatten)]
    many: ManyRuns,
    #[command(flatten)]
    signature: Signature,
}

#[derive(clap::Args)]
struct ManyRuns {
    /// Every run in the store, and any that starts later
    #[arg(long, conflicts_with = "label")]
    all: bool,
    /// Every run with this label
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    label: Option<(String, String)>,
}

#[derive(clap::Args)]
pub struct Signature {
    /// Who gives the order, for the record [default: your user name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// The reason, for the record. An agent that is paused or stopped is told it
    #[arg(long, value_name = "TEXT")]
    why: Option<String>,
}

/// Reads the value of a `--label`.
pub fn label(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    let label = (name.to_owned(), value.to_owned());
    leeway::check_labels(&[label.clone()].into()).map_err(|error| error.to_string())?;
    Ok(label)
}

pub fn run(command: Command, config: Config) -> anyhow::Result<ExitCode> {
    let supervisor = &records::open(config)?;
    let out = &mut anstream::stdout().lock();
    match command {
        Command::Pause(args) => {
            let (target, by, why) = args.parts()?;
            confirm(supervisor, &supervisor.pause(target, &by, why.as_deref())?, out)?;
        }
        Command::Stop(args) => {
            let (target, by, why) = args.parts()?;
            confirm(supervisor, &supervisor.stop(target, &by, why.as_deref())?, out)?;
        }
        Command::Tell(TellArgs { words, many, signature }) => {
            let (target, text) = match (many.target(), &words[..]) {
                (None, [run, text]) => (Target::Run(run.parse()?), text),
                (Some(target), [text]) => (target, text),
                _ => bail!("give a run, --all or --label, and then the message in quotes"),
            };
            let order =
                supervisor.tell(target, text, &signature.by()?, signature.why.as_deref())?;
            confirm(supervisor, &order, out)?;
        }
        Command::Resume(args) => return resume(supervisor, args, out),
        Command::Withdraw { number, signature } => {
            let order = supervisor.withdraw(number, &signature.by()?, signature.why.as_deref())?;
            writeln!(out, "Lifted {}", describe(&order))?;
        }
        Command::Orders { history, json } => {
            let orders = if history { supervisor.order_history()? } else { supervisor.orders()? };
            list(&orders, json, out)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A misspelt id is an order for a run that never comes, so that is pointed out.
fn confirm(supervisor: &Supervisor, order: &Order, out: &mut impl Write) -> anyhow::Result<()> {
    writeln!(out, "Gave {}", describe(order))?;
    if let Target::Run(run) = &order.target
        && let Err(error @ Error::RunNotFound(_)) = supervisor.run_info(run)
    {
        let warning = terminal::warning(&format!("{error}; the order holds if one starts"));
        writeln!(anstream::stderr(), "{warning}")?;
    }
    Ok(())
}

fn resume(
    supervisor: &Supervisor,
    args: OrderArgs,
    out: &mut impl Write,
) -> anyhow::Result<ExitCode> {
    let (target, by, why) = args.parts()?;
    let lifted = supervisor.resume(target.clone(), &by, why.as_deref())?;
    for order in &lifted {
        writeln!(out, "Lifted {}", describe(order))?;
    }
    if lifted.is_empty() {
        writeln!(out, "No pause or stop was given for {}.", plain(&target.to_string()))?;
    }
    let mut standing = supervisor.orders()?;
    standing.retain(|order| order.kind != OrderKind::Tell);
    match &target {
        Target::Run(run) => {
            standing = Vec::from_iter(supervisor.halt_of(run, &Labels::new())?.map(|it| it.order));
        }
        Target::All => {}
        _ => standing.retain(|order| order.target == Target::All),
    }
    for order in &standing {
        writeln!(out, "{WARNING}Still in force:{WARNING:#} {}", describe(order))?;
    }
    let is_halted = target != Target::All && !standing.is_empty();
    Ok(if is_halted { STILL_HALTED.into() } else { ExitCode::SUCCESS })
}

fn list(orders: &[Order], json: bool, out: &mut impl Write) -> anyhow::Result<()> {
    if json {
        return orders.iter().try_for_each(|order| records::write_json(out, order));
    }
    if orders.is_empty() {
        return Ok(writeln!(out, "No orders.")?);
    }
    writeln!(out, "{BOLD}ORDER  GIVEN                       WHAT{BOLD:#}")?;
    for order in orders {
        let given = words::time(order.at);
        writeln!(out, "{:>5}  {given}  {}", order.number, plain(&order.to_string()))?;
    }
    Ok(())
}

fn describe(order: &Order) -> String {
    plain(&format!("order {}: {order}", order.number))
}

impl OrderArgs {
    /// Whom the order is for, who gives it, and why.
    fn parts(self) -> anyhow::Result<(Target, String, Option<String>)> {
        let target = self.run.map(Target::Run).or(self.many.target());
        let target = target.context("give a run, --all or --label")?;
        Ok((target, self.signature.by()?, self.signature.why))
    }
}

impl ManyRuns {
    fn target(self) -> Option<Target> {
        let label = self.label.map(|(name, value)| Target::Label { name, value });
        label.or(self.all.then_some(Target::All))
    }
}

impl Signature {
    fn by(&self) -> anyhow::Result<String> {
        let by = self.by.clone().or_else(leeway_hooks::user_name);
        by.context("say who gives the order, with --by NAME")
    }
}
