//! A coding agent tries a force-push, and the preset holds it for a person.

use std::io::Write;
use std::sync::mpsc;

use leeway::config::Preset;
use leeway::reviews::{Approval, Question};
use leeway::{Decision, EffectKind, Error, Run, Tool};
use serde_json::{Value, json};

use super::stage::Stage;
use crate::terminal::{BOLD, DIM, GOOD, WARNING};

pub const RUN: &str = "fix-login";
const ANSWER: &str = "Rebase instead.";

pub fn show(out: &mut impl Write, stage: &Stage) -> anyhow::Result<()> {
    writeln!(out, "\n{BOLD}A force-push is held for a person{BOLD:#}")?;
    let (record, recorded) = mpsc::channel();
    // A scripted shell, which runs nothing. Its remote is ahead until the agent has pulled.
    let shell =
        Tool::new("shell").effect(EffectKind::Idempotent).run(move |arguments: Value, _| {
            let command = arguments["command"].as_str().unwrap_or_default();
            record.send(command.to_owned())?;
            Ok(if command == "git push" {
                "rejected: the remote has newer commits"
            } else {
                "pushed"
            })
        });
    let supervisor = stage.builder().preset(Preset::Coding).tool(shell).build()?;
    let run = supervisor.run(stage.run(RUN)).goal("Push the fix for the login page").open()?;
    call(out, &run, "git push")?;
    call(out, &run, "git push --force")?;
    for review in run.open_reviews()? {
        if let Question::Approval(Approval { description: Some(why), .. }) = &review.question {
            writeln!(out, "  {WARNING}to the person: {why}{WARNING:#}")?;
        }
        writeln!(out, "  $ leeway review reject {} --message '{ANSWER}'", review.id)?;
        let rejection = Decision::Reject { message: Some(ANSWER.into()) };
        supervisor.decide(&review.id, rejection.by("demo"))?;
    }
    call(out, &run, "git pull --rebase && git push")?;
    run.close()?;
    let forced = recorded.try_iter().filter(|command| command.contains("--force")).count();
    Ok(writeln!(out, "  {GOOD}Force-pushes that reached the shell: {forced}.{GOOD:#}")?)
}

fn call(out: &mut impl Write, run: &Run, command: &str) -> anyhow::Result<()> {
    let (style, news) = match run.call("shell", json!({"command": command})) {
        Ok(reply) => (DIM, reply.parse()?),
        Err(waiting @ Error::NeedsReview(_)) => (WARNING, waiting.to_string()),
        Err(error) => return Err(error.into()),
    };
    Ok(writeln!(out, "  $ {command}  {style}{news}{style:#}")?)
}
