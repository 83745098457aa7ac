//! Copilot CLI's sessions: events, each with its `data`.

use std::collections::BTreeMap;

use leeway_core::loops::Speaker;
use leeway_core::money::Usage;

use super::bills::count;
use super::node::{Lines, Node};
use super::run::{LogCall, LogResult, LogRun, LogTurn};
use super::{Bill, Log};
use crate::json::Object;

#[derive(Default)]
pub(super) struct Copilot {
    main: LogRun,
    subagents: BTreeMap<String, LogRun>,
}

pub(super) fn recognises(record: &Object<'_>) -> bool {
    let kinds = ["session.start", "user.message", "assistant.message"];
    record.has("data") && kinds.iter().any(|kind| record.get("type").is(kind))
}

impl Log for Copilot {
    fn read(&mut self, record: &Object<'_>, lines: &Lines<'_>, ended: &mut Vec<LogRun>) {
        let line = lines.first;
        let data = record.get("data").object();
        let at = record.get("timestamp").time();
        let kind = record.get("type").text();
        if kind == "session.start" {
            self.finish(ended);
            self.main.id = data.get("sessionId").text();
            self.main.folder = data.get("context").get("cwd").string().map(Into::into);
        }
        let run = match record.get("agentId").or(data.get("parentToolCallId")).string() {
            None => &mut self.main,
            Some(agent) => self.subagents.entry(agent.into()).or_insert_with_key(|agent| {
                let mut run = LogRun::new(format!("{}/{agent}", self.main.id));
                run.family = Some(self.main.id.clone());
                run.folder.clone_from(&self.main.folder);
                run.began = at;
                run
            }),
        };
        match kind.as_str() {
            "user.message" => {
                let is_own = data.get("isAutopilotContinuation").is_true()
                    || (data.has("source") && !data.get("source").is("user"));
                run.hear(
                    line,
                    if is_own { Speaker::Runtime } else { Speaker::Unknown },
                    data.get("content").text(),
                );
            }
            "assistant.message" => run.reply(LogTurn { line, ..reply(&data) }.at(at)),
            "tool.execution_complete" => {
                let text =
                    data.get("result").get("content").or(data.get("error").get("message")).text();
                let failed = data.get("success").json() == "false";
                run.answer(
                    LogResult::new(line, data.get("toolCallId").text(), text, failed).at(at),
                );
            }
            // Only this has the tokens that were read, for the session and its subagents together.
            "session.shutdown" => {
                run.totals.clear();
                data.get("modelMetrics").object().for_each(|model, metrics| {
                    let counts = Node::parse(metrics).get("usage").object();
                    let [input, cached, written, output] =
                        ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"]
                            .map(|it| count(&counts, &[it]));
                    let usage = Usage::within(input, cached, written, output);
                    run.totals.push(Bill { model: model.into(), usage, at, ..Bill::default() });
                });
            }
            _ => {}
        }
    }

    fn finish(&mut self, ended: &mut Vec<LogRun>) {
        let Self { main, subagents } = std::mem::take(self);
        let is_counted_above = !main.totals.is_empty();
        ended.push(main);
        for mut subagent in subagents.into_values() {
            subagent.is_counted_above = is_counted_above;
            ended.push(subagent);
        }
    }
}

fn reply(data: &Object<'_>) -> LogTurn {
    let mut turn = LogTurn { id: data.get("messageId").text(), ..LogTurn::default() };
    turn.think(data.get("reasoningText").text());
    turn.think(data.get("content").text());
    for call in data.get("toolRequests").list().into_iter().map(Node::object) {
        let [id, tool, arguments] =
            ["toolCallId", "name", "arguments"].map(|name| call.get(name).text());
        turn.calls.push(LogCall::new(id, tool, arguments));
    }
    turn
}
