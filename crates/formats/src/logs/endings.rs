//! Whether a coding agent's own log shows that it refused a call, so that the tool never started.
//!
//! Only fields and words that the agent itself writes count. A tool's output can say anything, and
//! a log that is not understood shows no refusal.

use std::collections::HashMap;
use std::time::Duration;

use super::embedded::content_text;
use super::node::Node;
use crate::json::Object;

/// What a log says of one call.
#[derive(Debug)]
pub struct CallEnding {
    /// When it ended, since 1970. None if the log does not say, as of a call that is not over.
    pub at: Option<Duration>,
    /// What the model was told, if the call was refused before it started.
    pub refusal: Option<String>,
}

impl CallEnding {
    /// What the model was told of the call with this id in Claude Code's transcript.
    pub fn told_in_claude_code(log: &str, id: &str) -> Option<String> {
        let results =
            records(log, id).flat_map(|record| record.get("message").get("content").list());
        results
            .filter(|block| block.get("tool_use_id").is(id))
            .last()
            .map(|it| it.get("content").text())
    }

    /// Whether Codex's rollout says that the command with this id has failed.
    pub fn has_failed_in_codex(log: &str, id: &str) -> bool {
        let mut items = records(log, id).map(|record| record.get("payload").get("item").object());
        items.any(|item| item.get("id").is(id) && item.get("status").is("failed"))
    }

    /// What the model was told of the call with this id in Codex's rollout, and whether it failed.
    /// Nothing if it is not over.
    pub fn result_in_codex(log: &str, id: &str) -> Option<(String, bool)> {
        let mut has_worked = false;
        let mut told = None;
        for record in records(log, id) {
            let payload = record.get("payload").object();
            let item = payload.get("item").object();
            if payload.get("type").is("item_completed") && item.get("id").is(id) {
                has_worked = item.get("status").is("completed");
            } else if payload.get("call_id").is(id) {
                told = payload.has("output").then(|| content_text(payload.get("output")));
            }
        }
        let told = told?;
        // What stands before the output is new each time.
        let (heading, output) = told.split_once("\nOutput:").unwrap_or(("", &told));
        has_worked |= heading.starts_with("Exit code: 0");
        (!heading.contains("Process running")).then(|| (output.trim().into(), !has_worked))
    }

    /// Those of the call with this id in Claude Code's transcript.
    pub fn in_claude_code(log: &str, id: &str) -> Vec<Self> {
        let read = |record: Object<'_>| {
            let blocks = record.get("message").get("content").list();
            let result = blocks.iter().find(|block| block.get("tool_use_id").is(id))?;
            // `toolDenialKind` is no evidence: a call that is interrupted as it runs has it too.
            let is_refused = record.get("toolDenialBeforeRun").is_true()
                || record.get("permissionDecision").get("decision").is("reject");
            let refusal = (is_refused && blocks.len() == 1).then(|| result.get("content").text());
            Some(Self { at: record.get("timestamp").time(), refusal })
        };
        records(log, id).filter_map(read).collect()
    }

    /// Those of the call with this id in Codex's rollout.
    pub fn in_codex(log: &str, id: &str) -> Vec<Self> {
        let mut endings = Vec::new();
        let mut has_item = false;
        for record in records(log, id) {
            let payload = record.get("payload").object();
            let at = record.get("timestamp").time();
            let item = payload.get("item").object();
            let output = payload.get("output");
            if payload.get("type").is("item_completed") && item.get("id").is(id) {
                endings.push(Self { at, refusal: skipped_mcp_call(&item) });
                has_item = true;
            } else if payload.get("call_id").is(id) && output.exists() {
                // A call that started has an item before its output, which a hook may replace.
                if !std::mem::take(&mut has_item) {
                    let refusal = output.string().filter(|it| opens_with(it, CODEX_REFUSALS));
                    endings.push(Self { at, refusal: refusal.map(Into::into) });
                }
            }
        }
        endings
    }

    /// Those of the calls to `tool` in Gemini CLI's session whose arguments, as JSON, are wanted.
    ///
    /// It rewinds past a call that the user denies, so rewinding is not applied.
    pub fn in_gemini(log: &str, tool: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<Self> {
        let mut latest = HashMap::new();
        for record in records(log, tool) {
            for call in record.get("toolCalls").list().into_iter().map(Node::object) {
                if call.get("name").is(tool) && is_wanted(call.get("args").json()) {
                    let at = call.get("timestamp").time().filter(|_| call.has("result"));
                    latest
                        .insert(call.get("id").text(), Self { at, refusal: gemini_refusal(&call) });
                }
            }
        }
        latest.into_values().collect()
    }
}

/// A command that the user rejects is not among these, since it may have run in the sandbox first.
const CODEX_REFUSALS: &[&str] = &[
    "Command blocked by PreToolUse hook: ",
    "Tool call blocked by PreToolUse hook: ",
    r#"exec_command failed: CreateProcess { message: "Rejected(\"approval required by policy"#,
    // A rule that forbids a command quotes it.
    r#"exec_command failed: CreateProcess { message: "Rejected(\"`"#,
];

const GEMINI_REFUSALS: &[&str] = &[
    "Tool execution denied by policy.",
    "Tool execution blocked: ",
    "Agent execution stopped by hook: ",
];
const GEMINI_USER_DENIAL: &str = "[Operation Cancelled] Reason: User denied execution.";

/// Codex times every MCP call that it sends, to the nanosecond.
fn skipped_mcp_call(item: &Object<'_>) -> Option<String> {
    let took_no_time =
        ["secs", "nanos"].map(|it| item.get("duration").get(it).number()) == [Some(0); 2];
    let why = item.get("error").get("message").string()?;
    let is_skipped = item.get("type").is("McpToolCall") && took_no_time;
    (is_skipped && !why.starts_with("tool call error")).then(|| why.into())
}

fn gemini_refusal(call: &Object<'_>) -> Option<String> {
    let [part] = call.get("result").list()[..] else { return None };
    let why = part.get("functionResponse").get("response").get("error").string()?;
    // The errors of an MCP tool, and of a hook after a call, are displayed in other words.
    let is_refused = match &*call.get("status").string()? {
        "error" => opens_with(&why, GEMINI_REFUSALS) && call.get("resultDisplay").is(&why),
        "cancelled" => why == GEMINI_USER_DENIAL,
        _ => false,
    };
    is_refused.then(|| why.into())
}

fn opens_with(text: &str, openings: &[&str]) -> bool {
    openings.iter().any(|opening| text.starts_with(opening))
}

fn records<'a>(log: &'a str, word: &'a str) -> impl Iterator<Item = Object<'a>> {
    log.lines().filter(move |line| line.contains(word)).map(|line| Node::parse(line).object())
}
