//! ATIF, SWE-agent, mini-swe-agent and OpenHands.

use serde_json::{Value, json};

use crate::writers::{STUCK, atif, swe_agent};
use crate::{BLATANT, only_run, outline};

/// The records of a turn, as often as makes a loop.
fn repeated(turn: &[Value]) -> Vec<Value> {
    [turn; BLATANT].concat()
}

#[test]
fn atif_subagents_are_runs_of_their_own_and_copied_steps_are_left_out() {
    let (mut parent, mut child) = (atif(&[STUCK; 2]), atif(&[STUCK; BLATANT]));
    child[0]["trajectory_id"] = "child".into();
    parent[0]["steps"][1]["is_copied_context"] = true.into();
    parent[0]["subagent_trajectories"] = child.into();
    assert_eq!(outline(&parent), ["s 1", "child 12 loops"]);
}

#[test]
fn atif_results_that_name_no_call_still_answer_one() {
    let call = |id| json!({"tool_call_id": id, "function_name": "keys", "arguments": {"keys": id}});
    let screen = json!({"content": [{"type": "text", "text": STUCK.2}]});
    for (calls, screens, expected) in
        [(0, 1, (1, 1)), (2, 1, (2, 1)), (2, 2, (2, 2)), (1, 2, (1, 1))]
    {
        let step = json!({"source": "agent", "message": r#"{"commands": ["make"]}"#,
            "tool_calls": Vec::from_iter((0..calls).map(call)),
            "observation": {"results": vec![&screen; screens]}});
        let run = only_run(&[json!({"schema_version": "ATIF-v1.6", "steps": repeated(&[step])})]);
        assert_eq!((run.calls / BLATANT, run.results / BLATANT), expected);
        assert!(run.alarms[0].why.contains("-lssl"), "{:?}", run.alarms);
    }
}

#[test]
fn a_swe_agent_demonstration_is_not_part_of_the_run() {
    let mut log = swe_agent(&[STUCK; BLATANT]);
    for message in &mut log[0]["history"].as_array_mut().unwrap()[..2 * BLATANT - 1] {
        message["is_demo"] = true.into();
    }
    assert_eq!(outline(&log), ["- 1"]);
}

#[test]
fn swe_agent_tool_calls_and_bare_steps_are_read() {
    let call = json!({"id": "c", "function": {"name": "open", "arguments": "{}"}});
    let history = repeated(&[
        json!({"role": "assistant", "content": "", "action": "open", "tool_calls": [call]}),
        json!({"role": "tool", "content": STUCK.2, "tool_call_ids": ["c"]}),
    ]);
    let steps = repeated(&[json!({"thought": STUCK.0, "action": STUCK.1, "observation": STUCK.2})]);
    assert_eq!(outline(&[json!({"history": history})]), ["- 12 loops"]);
    assert_eq!(outline(&[json!({"environment": "main", "trajectory": steps})]), ["- 12 loops"]);
}

#[test]
fn mini_swe_agent_responses_are_turns() {
    let output = json!([{"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "c", "name": "bash", "arguments": "{}"}]);
    let mut messages = repeated(&[
        json!({"object": "response", "output": output, "usage": {"input_tokens": 9, "output_tokens": 1}}),
        json!({"type": "function_call_output", "call_id": "c", "output": STUCK.2}),
    ]);
    messages.push(json!({"role": "exit", "content": "LimitsExceeded"}));
    let run = only_run(&[json!({"trajectory_format": "mini-swe-agent-1.1", "messages": messages})]);
    assert_eq!((run.turns(), run.calls, run.tokens_from(0)), (BLATANT, BLATANT, 120));
    assert!(!run.alarms.is_empty());
}

#[test]
fn a_mini_swe_agent_reply_with_two_commands_runs_neither() {
    let reply = json!({"role": "assistant", "content": "```bash\nls\n```\n```bash\npwd\n```"});
    let run = only_run(&[json!({"trajectory_format": "mini-swe-agent-1", "messages": [reply]})]);
    assert_eq!((run.turns(), run.calls), (1, 0));
}

#[test]
fn openhands_actions_from_before_tool_calls_are_paired_by_cause() {
    let log = repeated(&[
        json!({"id": 4, "source": "agent", "action": "run", "args": {"command": STUCK.1}}),
        json!({"source": "agent", "observation": "run", "cause": 4, "content": STUCK.2, "extras": {}}),
        json!({"source": "agent", "action": "condensation", "args": {}}),
    ]);
    assert_eq!(outline(&log), ["- 12 loops"]);
}

#[test]
fn openhands_sdk_events_are_read() {
    let turn = |n: usize| {
        let action = |id| {
            json!({"kind": "ActionEvent", "source": "agent", "llm_response_id": format!("m{n}"),
                "thought": [], "tool_name": "terminal", "tool_call_id": id, "action": {"command": id}})
        };
        [
            action("make"),
            action("mkae"),
            json!({"kind": "ObservationEvent", "source": "environment", "tool_call_id": "make",
                "observation": {"content": [{"type": "text", "text": STUCK.2}], "exit_code": 2}}),
            json!({"kind": "AgentErrorEvent", "source": "agent", "tool_call_id": "mkae", "error": "No."}),
        ]
    };
    let run = only_run(&(0..BLATANT).flat_map(turn).collect::<Vec<_>>());
    assert_eq!((run.turns(), run.calls, run.results), (BLATANT, 2 * BLATANT, 2 * BLATANT));
    assert!(run.tokens_estimated && !run.alarms.is_empty());
}
