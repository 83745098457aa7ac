use serde_json::{Value, json};

use crate::writers::{STUCK, Step, TOKENS, codex, codex_message, codex_record};
use crate::{BLATANT, only_run, outline};

/// Whether a loop is still found with `record` after each of its turns.
fn loops_through(record: &Value) -> bool {
    let log = codex(&[STUCK; BLATANT]).into_iter().flat_map(|own| {
        let added = (own["payload"]["type"] == "function_call_output").then(|| record.clone());
        [own].into_iter().chain(added)
    });
    !only_run(&log.collect::<Vec<_>>()).alarms.is_empty()
}

#[test]
fn only_a_person_clears_the_window() {
    assert!(!loops_through(&codex_message("user", "Go on.")));
    assert!(loops_through(&codex_message("developer", "Go on.")));
    assert!(loops_through(&codex_message("user", "<goal>Go on.</goal>")));
    assert!(loops_through(&codex_message("user", "# AGENTS.md instructions\nGo on.")));
    assert!(loops_through(&codex_record("compacted", json!({"message": "Go on."}))));
}

#[test]
fn calls_with_no_result_between_them_are_one_turn() {
    let mut log = codex(&[STUCK; 3]);
    log.sort_by_key(|record| record["payload"]["type"] == "function_call_output");
    let run = only_run(&log);
    assert_eq!((run.turns(), run.calls, run.results), (1, 3, 3));
}

#[test]
fn a_count_that_comes_before_its_reply_is_kept() {
    let mut log = codex(&[STUCK]);
    log.swap(2, 5);
    assert_eq!(only_run(&log).tokens_from(0), TOKENS);
}

#[test]
fn output_is_taken_out_of_its_wrapper() {
    let wrapped = r#"{"output": "error: cannot find -lssl", "metadata": {"exit_code": 2}}"#;
    let run = only_run(&codex(&[Step(STUCK.0, STUCK.1, wrapped); BLATANT]));
    assert!(run.alarms[0].why.contains("-lssl") && !run.alarms[0].why.contains("exit_code"));
}

#[test]
fn turns_that_are_rolled_back_are_a_run_of_their_own() {
    let mut log = codex(&[STUCK; BLATANT + 1]);
    log.insert(8, codex_message("user", "Link it statically."));
    log.push(codex_record("event_msg", json!({"type": "thread_rolled_back", "num_turns": 1})));
    assert_eq!(outline(&log), ["s/rewound 12 loops", "s 1"]);
}

#[test]
fn a_subagent_is_not_charged_with_the_history_that_it_inherits() {
    let mut log = codex(&[STUCK; BLATANT]);
    let header = json!({"id": "child", "subagent_history_start_ordinal": log.len() - 5});
    log.insert(0, codex_record("session_meta", header));
    for (ordinal, record) in log.iter_mut().enumerate() {
        record["ordinal"] = ordinal.into();
    }
    assert_eq!(outline(&log), ["child 1"]);
}
