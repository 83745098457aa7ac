//! An agent pays invoices in a process of its own, which is killed in mid-payment.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use leeway::{Decision, EffectKind, Error, Run, Source, Tool};
use serde_json::{Value, json};

use super::stage::Stage;
use crate::terminal::{BAD, BOLD, DIM, GOOD, WARNING};

/// The invoice that the bank has paid, and not yet confirmed, when the agent is killed.
const FATAL: &str = "inv-2";
const WAITING: &str = "waiting for the bank";
pub const RUN: &str = "invoices";

pub fn show(out: &mut impl Write, launcher: &[OsString], stage: &Stage) -> anyhow::Result<()> {
    writeln!(out, "\n{BOLD}An agent is killed in mid-payment, and pays nobody twice{BOLD:#}")?;
    let (program, first) =
        launcher.split_first().context("Leeway was not told how to start itself")?;
    let mut command = Command::new(program);
    command
        .args(first)
        .args(["demo", "--take", &stage.take.to_string(), "--agent-in"])
        .arg(&stage.folder);
    // Other users can read a process's arguments, and a store's URL may hold a password.
    command.env("LEEWAY_STORE", &stage.store);
    let mut agent = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start the agent")?;
    let said = BufReader::new(agent.stdout.take().context("the agent has no output")?).lines();
    for line in said.map_while(Result::ok).take_while(|line| line != WAITING) {
        writeln!(out, "{line}")?;
    }
    agent.kill()?;
    let status = agent.wait()?;
    ensure!(paid(stage)?.len() == 2, "the agent ended before it had paid ({status})");
    writeln!(
        out,
        "  pay {FATAL}  {BAD}the bank pays, and the process is killed ({status}){BAD:#}"
    )?;

    writeln!(
        out,
        "  {DIM}It starts again, and this time takes the invoices in another order.{DIM:#}"
    )?;
    let run = open(stage, |_| Ok(()))?;
    ["inv-3", FATAL, "inv-1"].iter().try_for_each(|invoice| pay(out, &run, invoice))?;
    for review in run.open_reviews()? {
        let result = receipt(FATAL);
        writeln!(out, "  {DIM}A person finds it on the bank's statement, and answers:{DIM:#}")?;
        writeln!(out, "  $ leeway review resolve {} --happened '{result}'", review.id)?;
        run.supervisor()
            .decide(&review.id, Decision::Happened { result: result.into() }.by("demo"))?;
    }
    pay(out, &run, FATAL)?;
    run.close()?;
    Ok(writeln!(out, "  {GOOD}The bank's statement: {}.{GOOD:#}", paid(stage)?.join(", "))?)
}

/// The first attempt, in the process that is killed.
pub fn agent(out: &mut impl Write, stage: &Stage) -> anyhow::Result<()> {
    let run = open(stage, |invoice| {
        if invoice == FATAL {
            writeln!(io::stdout(), "{WAITING}")?;
            // The input ends with the parent, so this process cannot outlive it.
            io::read_to_string(io::stdin())?;
        }
        Ok(())
    })?;
    ["inv-1", FATAL].iter().try_for_each(|invoice| pay(out, &run, invoice))
}

/// `confirm` runs between a payment and its receipt.
fn open(stage: &Stage, confirm: fn(&str) -> io::Result<()>) -> anyhow::Result<Run> {
    let statement = stage.folder.join("statement");
    let tool = Tool::new("pay").effect(EffectKind::Irreversible).key(["invoice"]);
    let tool = tool.run(move |arguments: Value, _| {
        let invoice = arguments["invoice"].as_str().unwrap_or_default();
        writeln!(File::options().create(true).append(true).open(&statement)?, "{invoice}")?;
        confirm(invoice)?;
        Ok(receipt(invoice))
    });
    let supervisor = stage.builder().tool(tool).build()?;
    Ok(supervisor.run(stage.run(RUN)).goal("Pay three invoices").open()?)
}

fn pay(out: &mut impl Write, run: &Run, invoice: &str) -> anyhow::Result<()> {
    let (style, news) = match run.call("pay", json!({"invoice": invoice})) {
        Ok(reply) if reply.source == Source::Tool => (DIM, format!("paid: {}", reply.result)),
        Ok(reply) => (GOOD, format!("not paid again: {}", reply.result)),
        Err(waiting @ Error::NeedsReview(_)) => (WARNING, waiting.to_string()),
        Err(error) => return Err(error.into()),
    };
    Ok(writeln!(out, "  pay {invoice}  {style}{news}{style:#}")?)
}

fn receipt(invoice: &str) -> Value {
    json!({"receipt": invoice.replace("inv", "rcpt")})
}

fn paid(stage: &Stage) -> anyhow::Result<Vec<String>> {
    let statement =
        fs::read_to_string(stage.folder.join("statement")).context("the agent paid nothing")?;
    Ok(statement.lines().map(Into::into).collect())
}
