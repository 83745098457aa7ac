//! One task that is handed down a chain of subagents, each with a log of its own.

use serde_json::{Value, json};

use crate::{Folder, Outcome, scan_file};

const TASK: &str = "Find out why the nightly export drops the last row, and fix it.";

fn time(second: usize) -> String {
    format!("2026-03-01T10:00:{second:02}Z")
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// The log of a subagent that is given the task at `second`, and whose first call has `text`.
fn claude_code(session: &str, agent: usize, second: usize, text: &str) -> String {
    let record = |role: &str, second: usize, content: Value| {
        json!({
            "type": role, "sessionId": session, "isSidechain": true, "agentId": format!("a{agent}"),
            "uuid": format!("{role}{agent}"), "timestamp": time(second),
            "message": {"id": format!("m{agent}"), "role": role, "content": content},
        })
    };
    let call = json!({"type": "tool_use", "id": "c", "name": "Agent", "input": {"prompt": text}});
    lines(&[record("user", second, TASK.into()), record("assistant", second + 1, json!([call]))])
}

/// Five subagents, in files whose names are in the opposite order.
fn scan_five(log: impl Fn(usize) -> String) -> Outcome {
    let add = |folder: Folder, n: usize| folder.with(&format!("{}.jsonl", 9 - n), log(n));
    (0..5).fold(Folder::new(), add).scan(&["--json", "."])
}

fn alarmed(outcome: &Outcome) -> Vec<String> {
    assert_eq!(outcome.runs().len(), 5, "{outcome:?}");
    let mut alarmed = outcome.verdicts();
    alarmed.retain(|verdict| verdict.ends_with('!'));
    alarmed.sort();
    alarmed
}

#[test]
fn each_subagent_from_the_third_hand_off_is_reported_if_another_took_the_task() {
    let outcome = scan_five(|n| claude_code("s", n, 2 * n, TASK));
    assert_eq!(alarmed(&outcome), ["s/a1!", "s/a2!", "s/a3!"]);
    let runs = outcome.runs();
    let first = runs.iter().find(|run| run["id"] == "s/a1").expect("the second subagent");
    assert_eq!(first["alarms"][0]["kind"], "delegation");
    assert_eq!(first["alarms"][0]["level"], "nudge");
}

#[test]
fn siblings_other_sessions_and_other_work_are_no_chain() {
    let siblings = scan_five(|n| claude_code("s", n, 0, TASK));
    let sessions = scan_five(|n| claude_code(&format!("s{n}"), n, 2 * n, TASK));
    let workers = scan_five(|n| claude_code("s", n, 2 * n, "List the files under src/export."));
    for outcome in [siblings, sessions, workers] {
        assert_eq!(alarmed(&outcome), [""; 0]);
    }
}

#[test]
fn a_chain_of_codex_rollouts_is_seen() {
    let rollout = |n: usize| {
        let source = json!({"subagent": {"thread_spawn": {"depth": n + 1}}});
        let content = json!([{"type": "input_text", "text": TASK}]);
        let arguments = json!({"message": TASK}).to_string();
        lines(&[
            json!({"type": "session_meta", "payload":
                {"id": format!("t{n}"), "timestamp": time(2 * n), "source": source}}),
            json!({"type": "response_item", "timestamp": time(2 * n), "payload":
                {"type": "message", "role": "user", "content": content}}),
            json!({"type": "response_item", "timestamp": time(2 * n + 1), "payload":
                {"type": "function_call", "call_id": "c", "name": "spawn_agent", "arguments": arguments}}),
        ])
    };
    assert_eq!(alarmed(&scan_five(rollout)), ["t1!", "t2!", "t3!"]);
}

#[test]
fn a_chain_inside_one_trajectory_is_seen() {
    let nest = |inner: Vec<Value>, n: usize| {
        let call = json!({"tool_call_id": "c", "function_name": "ask", "arguments": {"q": TASK}});
        vec![json!({
            "schema_version": "ATIF-v1.8", "trajectory_id": format!("t{n}"),
            "steps": [{"source": "user", "message": TASK}, {"source": "agent", "tool_calls": [call]}],
            "subagent_trajectories": inner,
        })]
    };
    assert_eq!(alarmed(&scan_file(lines(&(0..5).rev().fold(Vec::new(), nest)))), ["t2!", "t3!"]);
}

#[test]
fn a_chain_inside_one_trace_is_seen() {
    let span = |id: String, parent: String, start: usize, attributes: &[(&str, &str)]| {
        let attribute = |&(name, text): &(&str, &str)| json!({"key": format!("gen_ai.{name}"), "value": {"stringValue": text}});
        json!({
            "traceId": "t", "spanId": id, "parentSpanId": parent,
            "startTimeUnixNano": start.to_string(), "endTimeUnixNano": (start + 1).to_string(),
            "attributes": attributes.iter().map(attribute).collect::<Vec<_>>(),
        })
    };
    let agent = |n: usize| {
        let name = format!("a{n}");
        let arguments = json!({"q": TASK}).to_string();
        let invocation = [("operation.name", "invoke_agent"), ("agent.name", &name)];
        let request = [
            ("operation.name", "chat"),
            ("prompt.0.role", "user"),
            ("prompt.0.content", TASK),
            ("completion.0.tool_calls.0.name", "ask"),
            ("completion.0.tool_calls.0.arguments", &arguments),
        ];
        [
            span(name.clone(), format!("a{}", n - 1), 10 * n, &invocation),
            span(format!("r{n}"), name.clone(), 10 * n + 1, &request),
        ]
    };
    let spans: Vec<_> = (1..=5).flat_map(agent).collect();
    let export = json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]});
    assert_eq!(alarmed(&scan_file(lines(&[export]))), ["t/a3!", "t/a4!"]);
}
