//! The Agent Trajectory Interchange Format: steps that each hold a reply and its results.

use leeway_core::loops::Speaker;

use super::bills::{count, usage_in};
use super::embedded::content_text;
use super::node::{Lines, Node};
use super::run::{LogCall, LogResult, LogRun, LogTurn};
use crate::json::Object;

pub(super) fn recognises(record: &Object<'_>) -> bool {
    record.get("schema_version").string().is_some_and(|version| version.starts_with("ATIF"))
}

/// The trajectory's run, then those of its subagents.
pub(super) fn read(trajectory: &Object<'_>, lines: &Lines<'_>) -> Vec<LogRun> {
    let mut run =
        LogRun::new(trajectory.get("trajectory_id").or(trajectory.get("session_id")).text());
    let totals = trajectory.get("final_metrics").object();
    let [prompts, cached, written] =
        ["total_prompt_tokens", "total_cached_tokens", "total_completion_tokens"]
            .map(|it| count(&totals, &[it]));
    let usage = leeway_core::money::Usage::within(prompts, cached, 0, written);
    let model = trajectory.get("agent").get("model_name").text();
    run.totals.push(super::Bill { model, usage, ..super::Bill::default() });
    for step in trajectory.get("steps").list() {
        let line = lines.of(step);
        let step = step.object();
        let message = content_text(step.get("message"));
        match step.get("source").string().as_deref() {
            _ if step.get("is_copied_context").is_true() => {}
            Some("agent") => run.reply(turn(&step, message, line)),
            Some("user") => run.hear(line, Speaker::Unknown, message),
            _ => run.hear(line, Speaker::Runtime, message),
        }
    }
    let subagents = trajectory.get("subagent_trajectories").list().into_iter();
    let mut runs: Vec<_> = subagents.flat_map(|inner| read(&inner.object(), lines)).collect();
    let family = format!("{}:{}", run.id, lines.first);
    runs.iter_mut().for_each(|inner| inner.family = Some(family.clone()));
    runs.insert(0, run);
    runs
}

fn turn(step: &Object<'_>, message: String, line: usize) -> LogTurn {
    let mut turn = LogTurn {
        line,
        usage: usage_in(step.get("metrics")),
        model: step.get("model_name").text(),
        ..LogTurn::default()
    };
    for call in step.get("tool_calls").list().into_iter().map(Node::object) {
        let [id, tool, arguments] =
            ["tool_call_id", "function_name", "arguments"].map(|name| call.get(name).text());
        turn.calls.push(LogCall::new(id, tool, arguments));
    }
    let is_alone = turn.calls.len() == 1;
    let mut unpaired = Vec::new();
    for result in step.get("observation").get("results").list().into_iter().map(Node::object) {
        let text = content_text(result.get("content"));
        let failed = is_flagged(&result) || (is_alone && is_flagged(step));
        match result.get("source_call_id").string() {
            Some(id) => turn.outcomes.push(LogResult::new(line, id.into(), text, failed)),
            None => unpaired.push(text),
        }
    }
    if turn.outcomes.is_empty() && !unpaired.is_empty() {
        if turn.calls.is_empty() {
            // The runtime read the action from the reply, which Terminus writes as JSON.
            let commands = Node::parse(&message).get("commands");
            turn.run_command(if commands.exists() { commands.json() } else { &message });
        }
        pair(&mut turn, unpaired);
    }
    turn.think(step.get("reasoning_content").text());
    turn.think(message);
    turn.at(step.get("timestamp").time())
}

/// The format has no error flag of its own, so converters keep the agent's among the extras.
fn is_flagged(record: &Object<'_>) -> bool {
    let extra = record.get("extra").object();
    extra.get("is_error").is_true() || extra.get("tool_result_is_error").is_true()
}

/// Results that name no call answer one each, or else are one screen that follows the last call.
fn pair(turn: &mut LogTurn, mut texts: Vec<String>) {
    if texts.len() != turn.calls.len() {
        texts = vec![texts.join("\n")];
    }
    let answered = &turn.calls[turn.calls.len() - texts.len()..];
    for (call, text) in answered.iter().zip(texts) {
        turn.outcomes.push(LogResult::new(turn.line, call.id.clone(), text, false));
    }
}
