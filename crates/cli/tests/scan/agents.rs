//! The logs of pi, Copilot CLI and Cline. Those of opencode, and Leeway's exports, are tested with real ones.

use serde_json::{Value, json};

use super::{Folder, scan_file};

const COMMAND: &str = "make build";
const ERROR: &str = "error: config.h: no such file or directory";
const TIMES: usize = 12;

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

/// The format, the calls, the first alarm, the project and the cost of each run.
fn brief(log: String) -> Vec<Value> {
    let brief = |run: Value| {
        json!([
            run["format"],
            run["calls"],
            run["alarms"][0]["kind"],
            run["project"],
            run["cost"]["usd"]
        ])
    };
    scan_file(log).runs().into_iter().map(brief).collect()
}

#[test]
fn pi_is_read_and_its_runtime_is_no_person() {
    let message = |message: Value| json!({"type": "message", "message": message});
    let turn = |n: usize| {
        let call =
            json!({"type": "toolCall", "id": n, "name": "bash", "arguments": {"command": COMMAND}});
        let usage = json!({"input": 1000, "cacheRead": 10_000, "cacheWrite": 0, "output": 100});
        [
            message(
                json!({"role": "assistant", "model": "claude-haiku-4-5", "usage": usage, "content": [call]}),
            ),
            message(
                json!({"role": "toolResult", "toolCallId": n, "isError": true, "content": [{"type": "text", "text": ERROR}]}),
            ),
            json!({"type": "custom_message", "content": format!("Reminder {n}")}),
        ]
    };
    let start = [
        json!({"type": "session", "id": "s", "cwd": "/no/shop"}),
        message(json!({"role": "user", "content": "Build."})),
    ];
    let log = lines(start.into_iter().chain((0..TIMES).flat_map(turn)));
    assert_eq!(brief(log), [json!(["pi", TIMES, "identical_call", "/no/shop", 0.03])]);
}

#[test]
fn copilots_subagent_is_a_run_of_its_own_and_is_paid_for_once() {
    let event = |kind: &str, data: Value| json!({"type": kind, "data": data});
    let turn = |n: usize| {
        let call = json!({"toolCallId": n, "name": "bash", "arguments": {"command": COMMAND}});
        [
            event(
                "assistant.message",
                json!({"messageId": n, "toolRequests": [call], "parentToolCallId": "t"}),
            ),
            event(
                "tool.execution_complete",
                json!({"toolCallId": n, "success": false, "error": {"message": ERROR}, "parentToolCallId": "t"}),
            ),
        ]
    };
    let start = [
        event("session.start", json!({"sessionId": "s", "context": {"cwd": "/no/shop"}})),
        event("user.message", json!({"content": "Build."})),
        event(
            "assistant.message",
            json!({"messageId": "m", "toolRequests": [{"toolCallId": "t", "name": "task"}]}),
        ),
    ];
    let usage = json!({"inputTokens": 2_000_000, "cacheReadTokens": 1_000_000, "outputTokens": 0});
    let end =
        event("session.shutdown", json!({"modelMetrics": {"claude-haiku-4.5": {"usage": usage}}}));
    let log = lines(start.into_iter().chain((0..TIMES).flat_map(turn)).chain([end]));
    let expected = [
        json!(["copilot", 1, null, "/no/shop", 1.1]),
        json!(["copilot", TIMES, "identical_call", "/no/shop", null]),
    ];
    assert_eq!(brief(log), expected);
}

#[test]
fn clines_calls_are_read_as_xml_and_as_blocks() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let surroundings = |n| {
        text(&format!(
            "<environment_details>\nMinute {n}\n# Current Working Directory (/no/shop) Files\n</environment_details>"
        ))
    };
    let heading = format!("[execute_command for '{COMMAND}'] Result:");
    let xml = format!(
        "<thinking>Again.</thinking>\n<execute_command>\n<command>{COMMAND}</command>\n</execute_command>"
    );
    for is_xml in [true, false] {
        let turn = |n: usize| {
            let block = json!({"type": "tool_use", "id": "c", "name": "execute_command", "input": {"command": COMMAND}});
            let result = json!({"type": "tool_result", "tool_use_id": "c", "content": format!("{heading}\n{ERROR}")});
            let (call, answer) = match is_xml {
                true => (text(&xml), json!([text(&heading), text(ERROR), surroundings(n)])),
                false => (block, json!([result, surroundings(n)])),
            };
            [
                json!({"role": "assistant", "content": [call]}),
                json!({"role": "user", "content": answer}),
            ]
        };
        let task =
            json!({"role": "user", "content": [text("<task>\nBuild.\n</task>"), surroundings(0)]});
        let messages = Value::from_iter([task].into_iter().chain((0..TIMES).flat_map(turn)));
        for log in [json!({"id": "t", "messages": messages}), messages] {
            assert_eq!(
                brief(log.to_string()),
                [json!(["cline", TIMES, "identical_call", "/no/shop", null])]
            );
        }
    }
}

#[test]
fn a_subagent_inside_progress_records_counts_unless_it_has_its_own_file() {
    let reply =
        json!({"role": "assistant", "id": "m", "content": [{"type": "text", "text": "Done."}]});
    let inner = json!({"type": "assistant", "message": reply});
    let data = json!({"type": "agent_progress", "agentId": "a1", "message": inner});
    let folder = Folder::new().with(
        "s.jsonl",
        lines([json!({"type": "progress", "sessionId": "s", "uuid": "1", "data": data})]),
    );
    assert_eq!(folder.scan(&["--json", "."]).verdicts(), ["s/a1"]);
    let own = json!({"type": "assistant", "sessionId": "s", "uuid": "2", "isSidechain": true, "agentId": "a1", "message": reply});
    assert_eq!(
        folder.with("s/subagents/agent-a1.jsonl", lines([own])).scan(&["--json", "."]).verdicts(),
        ["s/a1"]
    );
}
