//! The trajectories of SWE-agent and mini-swe-agent: Chat messages, in which an action may be part
//! of the reply's text and its result may come in the user's role.

use leeway_core::loops::Speaker;

use super::bills::usage_in;
use super::embedded::Embedded;
use super::node::{Lines, Node};
use super::run::{LogResult, LogRun, LogTurn};
use crate::json::Object;
use crate::message::Role;

pub(super) fn recognises(record: &Object<'_>) -> bool {
    let first = record.get("history").list().first().copied().unwrap_or_default().object();
    (first.has("role") && first.has("content")) || (record.has("environment") && has_steps(record))
}

pub(super) fn recognises_mini(record: &Object<'_>) -> bool {
    record.get("trajectory_format").string().is_some_and(|name| name.starts_with("mini-swe-agent"))
        || record.get("info").get("mini_version").exists()
}

fn has_steps(record: &Object<'_>) -> bool {
    record.get("trajectory").is_list()
}

pub(super) fn read(trajectory: &Object<'_>, lines: &Lines<'_>) -> Vec<LogRun> {
    let mut run = LogRun::new(trajectory.get("instance_id").text());
    let stats = trajectory.get("info").get("model_stats").object();
    run.total_tokens = stats.sum(&["tokens_sent", "tokens_received"]);
    for message in trajectory.get("history").or(trajectory.get("messages")).list() {
        read_message(&mut run, message, lines.of(message));
    }
    if run.entries.is_empty() {
        for step in trajectory.get("trajectory").list() {
            run.reply(read_step(&step.object(), lines.of(step)));
        }
    }
    vec![run]
}

fn read_message(run: &mut LogRun, message: Node<'_>, line: usize) {
    let fields = message.object();
    if fields.get("is_demo").is_true() {
        return;
    }
    if fields.get("object").is("response") {
        return read_response(run, &fields, line);
    }
    let Some(message) = Embedded::read(message, line) else { return };
    let awaited = run.latest_turn().and_then(|turn| turn.awaited()).map(|call| call.id.clone());
    let extra = fields.get("extra").object();
    let at = extra.get("timestamp").or(fields.get("timestamp")).seconds();
    let failed = extra.get("returncode").number().is_some_and(|code| code > 0);
    match (message.role, awaited) {
        (Role::Model, _) => run.reply(reply(&fields, message).at(at)),
        (Role::Tool, awaited) => {
            for mut outcome in message.content.outcomes {
                if outcome.id.is_empty() {
                    outcome.id = awaited.clone().unwrap_or_default();
                }
                outcome.failed |= failed;
                run.answer(outcome.at(at));
            }
        }
        (Role::User, _) if extra.get("interrupt_type").text().starts_with("User") => {
            run.hear(line, Speaker::Person, message.text());
        }
        (Role::User, Some(id)) => {
            run.answer(LogResult::new(line, id, message.text(), failed).at(at))
        }
        (Role::User, None) => run.hear(line, Speaker::Unknown, message.text()),
        (Role::System, _) => run.hear(line, Speaker::Runtime, message.text()),
    }
}

fn reply(fields: &Object<'_>, message: Embedded) -> LogTurn {
    let text = message.text();
    let extra = fields.get("extra").object();
    let mut turn = LogTurn {
        usage: usage_in(extra.get("response").get("usage")),
        model: extra.get("response").get("model").text(),
        ..message.content
    };
    if let Some(thought) = fields.get("thought").string() {
        turn.thoughts.clear();
        turn.think(thought.into());
    }
    if !turn.calls.is_empty() {
        return turn;
    }
    if let Some(action) = fields.get("action").string() {
        turn.run_command(&action);
    } else if let Some((thought, command)) = split_command(&text) {
        turn.thoughts = vec![thought];
        turn.run_command(command);
    } else {
        for action in extra.get("actions").list() {
            turn.run_command(&action.get("command").text());
        }
    }
    turn
}

/// A reply's text and its command. mini-swe-agent runs a reply that has exactly one such block.
fn split_command(reply: &str) -> Option<(String, &str)> {
    ["```bash", "```mswea_bash_command"].into_iter().find_map(|fence| {
        let (before, rest) = reply.split_once(fence)?;
        let (command, after) = rest.split_once("\n```")?;
        (!after.contains(fence)).then(|| (format!("{before}{after}").trim().to_owned(), command))
    })
}

/// With the Responses API, mini-swe-agent keeps each whole response as a message.
fn read_response(run: &mut LogRun, response: &Object<'_>, line: usize) {
    let id = run.entries.len().to_string();
    let usage = usage_in(response.get("usage"));
    for item in response.get("output").list().into_iter().filter_map(|i| Embedded::read(i, line)) {
        run.reply(LogTurn {
            id: id.clone(),
            usage,
            model: response.get("model").text(),
            ..item.content
        });
    }
}

/// A step of `trajectory`, which is all that is left where `history` was stripped to save space.
fn read_step(step: &Object<'_>, line: usize) -> LogTurn {
    let mut turn = LogTurn { line, ..LogTurn::default() };
    turn.think(step.get("thought").text());
    turn.run_command(&step.get("action").text());
    let text = step.get("observation").text();
    let took = step.get("execution_time").seconds();
    turn.outcomes.push(LogResult { took, ..LogResult::new(line, String::new(), text, false) });
    turn
}
