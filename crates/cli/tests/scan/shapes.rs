//! The ways in which a transcript may be written and saved.

use serde_json::json;

use crate::{SESSION, healthy, repeating, scan_file, stuck};

#[test]
fn a_request_body_or_a_bare_list_is_read_on_one_line_or_many() {
    let messages = repeating("search", "No results.", 20);
    let one_to_a_line: Vec<_> = messages.iter().map(|message| message.to_string()).collect();
    let body = json!({"model": "m", "messages": messages});
    let list = json!(messages);
    let expected = scan_file(body.to_string());
    assert_eq!(expected.verdicts(), ["runs.jsonl!"]);
    assert_eq!(expected.runs()[0]["calls"], 20);
    let by_hand = format!("[\n{}\n]", one_to_a_line.join(",\n"));
    for file in [format!("{body:#}"), list.to_string(), format!("{list:#}"), by_hand] {
        assert_eq!(scan_file(file).stdout, expected.stdout);
    }
}

#[test]
fn anthropic_messages_and_responses_items_are_read() {
    let anthropic = [
        json!({"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "ls", "input": {}}]}),
        json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "a.txt"}]}),
    ];
    let responses = [
        json!({"type": "function_call", "call_id": "c", "name": "ls", "arguments": "{}"}),
        json!({"type": "function_call_output", "call_id": "c", "output": "a.txt"}),
    ];
    let anthropic =
        json!({"id": "a", "system": "Be brief.", "messages": vec![anthropic; 20].concat()});
    let responses = json!({"id": "r", "input": vec![responses; 20].concat()});
    assert_eq!(scan_file(format!("{anthropic}\n{responses}")).verdicts(), ["a!", "r!"]);
}

#[test]
fn a_run_with_no_id_is_named_by_its_place() {
    let unnamed = &healthy("")["messages"];
    let numbered = json!({"id": 7, "messages": []});
    let outcome = scan_file(format!("{unnamed}\n\n{unnamed:#}\n{numbered}"));
    assert_eq!(outcome.verdicts(), ["runs.jsonl", "runs.jsonl:3", "7"]);
}

#[test]
fn marks_line_endings_and_utf_16_change_nothing() {
    let files = [format!("{}\n{}\n", stuck("é"), healthy("b")), format!("{:#}\n", stuck("é"))];
    for file in files.iter().map(String::as_str).chain([SESSION]) {
        let expected = scan_file(file);
        assert_eq!(expected.code, Some(1));
        let marked = format!("\u{FEFF}{}", file.replace('\n', "\r\n"));
        let saved: [Vec<u8>; 5] = [
            marked.clone().into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            file.trim_end().into(),
            format!("{file}\n \t\r\n").into(),
        ];
        for outcome in saved.map(scan_file) {
            assert_eq!((outcome.stdout, outcome.stderr), (expected.stdout.clone(), String::new()));
        }
    }
}

#[test]
fn blank_lines_are_passed_over_and_counted() {
    let outcome = scan_file(format!("\n{}\n \n\n{}\n", stuck("a"), healthy("b")));
    let lines: Vec<_> = outcome.runs().iter().map(|run| run["line"].clone()).collect();
    assert_eq!(lines, [2, 5]);
    assert_eq!(outcome.stderr, "");
}

#[test]
fn runs_may_be_gathered_in_one_list() {
    let list = json!([stuck("a"), {"messages": [3]}, healthy("b")]);
    for file in [list.to_string(), format!("{list:#}")] {
        let line = file.lines().position(|line| line.trim() == "3").map_or(1, |index| index - 1);
        let outcome = scan_file(file);
        assert_eq!(outcome.verdicts(), ["a!", "b"]);
        assert_eq!(outcome.errors(), [format!("runs.jsonl:{line}: message 0 is not an object")]);
    }
}
