//! pi's sessions: a header, and then a record for each message.
//!
//! They form a tree. A branch that was left was still paid for, so all are read in order.

use leeway_core::loops::Speaker;
use leeway_core::money::Usage;

use super::Log;
use super::bills::count;
use super::embedded::content_text;
use super::node::{Lines, Node};
use super::run::{LogCall, LogResult, LogRun, LogTurn};
use crate::json::Object;

#[derive(Default)]
pub(super) struct Pi(LogRun);

pub(super) fn recognises(record: &Object<'_>) -> bool {
    record.get("type").is("session") && record.has("id") && !record.has("sessionId")
}

impl Log for Pi {
    fn read(&mut self, record: &Object<'_>, lines: &Lines<'_>, ended: &mut Vec<LogRun>) {
        let line = lines.first;
        let message = record.get("message").object();
        let at = record.get("timestamp").time();
        let text = || content_text(message.get("content"));
        match (record.get("type").text().as_str(), message.get("role").text().as_str()) {
            ("session", _) => {
                self.finish(ended);
                self.0.id = record.get("id").text();
                self.0.folder = record.get("cwd").string().map(Into::into);
            }
            ("compaction" | "branch_summary", _) => {
                self.0.hear(line, Speaker::Runtime, record.get("summary").text())
            }
            ("custom_message", _) => {
                self.0.hear(line, Speaker::Runtime, content_text(record.get("content")))
            }
            ("message", "user") => self.0.hear(line, Speaker::Unknown, text()),
            ("message", "assistant") => {
                let turn = LogTurn { line, id: record.get("id").text(), ..reply(&message) };
                self.0.reply(turn.at(at));
            }
            ("message", "toolResult") => {
                let failed = message.get("isError").is_true();
                self.0.answer(
                    LogResult::new(line, message.get("toolCallId").text(), text(), failed).at(at),
                );
            }
            _ => {}
        }
    }

    fn finish(&mut self, ended: &mut Vec<LogRun>) {
        ended.push(std::mem::take(&mut self.0));
    }
}

fn reply(message: &Object<'_>) -> LogTurn {
    let counts = message.get("usage").object();
    let [input, cached, cache_write, output] =
        ["input", "cacheRead", "cacheWrite", "output"].map(|it| count(&counts, &[it]));
    let usage = message.has("usage").then_some(Usage {
        input,
        cached,
        cache_write,
        cache_write_1h: 0,
        output,
    });
    let mut turn = LogTurn { usage, model: message.get("model").text(), ..LogTurn::default() };
    for block in message.get("content").list().into_iter().map(Node::object) {
        if block.get("type").is("toolCall") {
            let [id, tool, arguments] =
                ["id", "name", "arguments"].map(|name| block.get(name).text());
            turn.calls.push(LogCall::new(id, tool, arguments));
        } else {
            turn.think(block.get("text").or(block.get("thinking")).text());
        }
    }
    turn
}
