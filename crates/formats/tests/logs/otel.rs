use serde_json::{Value, json};

use crate::writers::{STUCK, export, span};
use crate::{BLATANT, only_run, outline};

fn tool(n: usize, parent: &str) -> Value {
    let arguments = json!({"kvlistValue": {"values": [
        {"key": "argv", "value": {"arrayValue": {"values": [{"stringValue": "make"}, {"intValue": "2"}]}}}
    ]}});
    let attributes = json!({"operation.name": "execute_tool", "tool.name": "bash",
        "tool.call.arguments": arguments, "tool.call.result": STUCK.2});
    span(&format!("tool{n}"), parent, n, attributes)
}

#[test]
fn tool_spans_alone_make_a_run_and_typed_arguments_are_json() {
    let spans: Vec<_> = (0..BLATANT).map(|n| tool(n, "")).collect();
    let run = only_run(&[export(&spans)]);
    assert_eq!(run.turns(), BLATANT);
    assert!(run.alarms[0].why.contains(r#"{"argv":["make",2]}"#), "{:?}", run.alarms);
}

#[test]
fn tool_spans_that_overlap_are_one_turn() {
    let mut spans: Vec<_> = (0..3).map(|n| tool(n, "")).collect();
    spans[0]["endTimeUnixNano"] = 100.into();
    let run = only_run(&[export(&spans)]);
    assert_eq!((run.turns(), run.calls), (1, 3));
}

#[test]
fn each_agent_is_a_run_however_deep_its_spans_lie() {
    let agent = |id, parent| {
        span(id, parent, 0, json!({"operation.name": "invoke_agent", "agent.name": id}))
    };
    let mut spans: Vec<_> = (1..=BLATANT).map(|n| tool(n, "http")).collect();
    spans.extend([span("http", "worker", 0, json!({})), tool(0, "lead")]);
    spans.extend([agent("worker", "lead"), agent("lead", "")]);
    assert_eq!(outline(&[export(&spans)]), ["t/lead 1", "t/worker 12 loops"]);
}

#[test]
fn spans_that_are_their_own_ancestors_are_still_read() {
    assert_eq!(outline(&[export(&[tool(0, "tool1"), tool(1, "tool0")])]), ["t 2"]);
}

#[test]
fn calls_whose_content_was_not_recorded_are_counted_and_not_judged() {
    let spans = (0..4 * BLATANT).map(|n| {
        let chat = json!({"operation.name": "chat", "usage.input_tokens": 7});
        let tool = json!({"operation.name": "execute_tool", "tool.name": "bash"});
        span(&n.to_string(), "", n, if n % 2 == 0 { chat } else { tool })
    });
    let run = only_run(&[export(&spans.collect::<Vec<_>>())]);
    assert_eq!((run.calls, run.results, run.tokens_from(0)), (2 * BLATANT, 0, 14 * BLATANT as u64));
    assert_eq!(run.alarms, []);
}

#[test]
fn a_request_that_two_libraries_record_counts_once_and_gets_its_results_from_the_next() {
    let turn = |n: usize| {
        let outer = json!({"operation.name": "generate_content", "usage.input_tokens": 7});
        let inner = json!({"usage.prompt_tokens": 7, "prompt.0.role": "user", "prompt.0.content": "Go.",
            "prompt.1.role": "assistant", "prompt.2.role": "tool", "prompt.2.content": STUCK.2,
            "prompt.2.tool_call_id": format!("c{}", n - 1),
            "completion.0.tool_calls.0.id": format!("c{n}"), "completion.0.tool_calls.0.name": "bash",
            "completion.0.tool_calls.0.arguments": "{}"});
        let id = format!("outer{n}");
        [span(&format!("inner{n}"), &id, n, inner), span(&id, "", n, outer)]
    };
    let spans: Vec<_> = (1..=BLATANT).flat_map(turn).collect();
    let run =
        only_run(&[json!({"batches": [{"instrumentationLibrarySpans": [{"spans": spans}]}]})]);
    assert_eq!((run.turns(), run.results, run.tokens_from(0)), (BLATANT, BLATANT - 1, 84));
    assert!(!run.alarms.is_empty());
}

#[test]
fn calls_with_no_ids_are_paired_in_order_with_tool_spans_or_the_next_request() {
    let call = json!({"type": "tool_call", "name": "bash", "arguments": {}});
    let result = json!({"type": "tool_call_response", "response": STUCK.2});
    let reply = json!({"role": "assistant", "parts": [call, call]});
    let input = json!([reply, {"role": "tool", "parts": [result, result]}]);
    let first = span("first", "", 0, json!({"operation.name": "chat", "output.messages": [reply]}));
    let next = span("next", "", 9, json!({"operation.name": "chat", "input.messages": input}));
    let spans = [first, tool(1, ""), tool(2, ""), next];
    for chosen in [&[0, 1, 2][..], &[0, 3], &[0, 1, 2, 3]] {
        let run = only_run(&[export(&Vec::from_iter(chosen.iter().map(|&n| spans[n].clone())))]);
        assert_eq!((run.calls, run.results), (2, 2), "{chosen:?}");
    }
}
