//! A customer asks for one refund in two conversations, and a key that they share pays it once.

use std::io::Write;
use std::sync::mpsc;

use leeway::{EffectKind, Tool};
use serde_json::{Value, json};

use super::stage::Stage;
use crate::terminal::{BOLD, DIM, GOOD};

pub const RUNS: [&str; 2] = ["chat-monday", "chat-tuesday"];
const ORDER: &str = "A-1017";

pub fn show(out: &mut impl Write, stage: &Stage) -> anyhow::Result<()> {
    writeln!(out, "\n{BOLD}Two conversations ask for one refund, and it is paid once{BOLD:#}")?;
    let (pay, paid) = mpsc::channel();
    let tool = Tool::new("refund").effect(EffectKind::Irreversible).key(["order"]).scope("store");
    // A key outlasts its runs, so it must not be one that the user's store has, or will need.
    let folder = stage.folder.file_name().unwrap_or_default();
    let tool = tool.operation(format!("demo refund {}", folder.display()));
    let tool = tool.run(move |arguments: Value, _| {
        pay.send(())?;
        Ok(format!("refunded ${}", arguments["amount"]))
    });
    let supervisor = stage.builder().tool(tool).build()?;
    for name in RUNS {
        let run = supervisor.run(stage.run(name)).goal("Refund the broken kettle").open()?;
        let reply = run.call("refund", json!({"order": ORDER, "amount": 40}))?;
        let result: String = reply.parse()?;
        let (style, news) = match reply.notes.first_run {
            None => (DIM, result),
            Some(first) => (GOOD, format!("not paid again: {result} in {first}")),
        };
        writeln!(out, "  {:12}  refund {ORDER}  {style}{news}{style:#}", stage.run(name))?;
        run.close()?;
    }
    Ok(writeln!(
        out,
        "  {GOOD}Refunds that reached the bank: {}.{GOOD:#}",
        paid.try_iter().count()
    )?)
}
