use serde_json::{Value, json};

use crate::writers::{STUCK, TOKENS, claude_block, claude_code, claude_user};
use crate::{BLATANT, only_run, outline};

fn with(mut record: Value, field: &str, value: impl Into<Value>) -> Value {
    record[field] = value.into();
    record
}

/// Whether a loop is still found with `record` after each of its turns.
fn loops_through(record: &Value) -> bool {
    let log = claude_code(&[STUCK; BLATANT]).into_iter().zip(0..).flat_map(|(own, n)| {
        let added = (n % 3 == 0).then(|| with(record.clone(), "uuid", format!("added{n}")));
        [own].into_iter().chain(added)
    });
    !only_run(&log.collect::<Vec<_>>()).alarms.is_empty()
}

#[test]
fn parallel_calls_are_one_turn_even_with_results_between_them() {
    let mut log = claude_code(&[STUCK; BLATANT]);
    for record in log.iter_mut().filter(|record| record["type"] == "assistant") {
        record["message"]["id"] = "one".into();
    }
    let run = only_run(&log);
    assert_eq!((run.turns(), run.calls, run.results), (1, BLATANT, BLATANT));
    assert_eq!(run.tokens_from(0), TOKENS);
}

#[test]
fn only_a_person_or_a_new_task_clears_the_window() {
    let said = claude_user("", "Go on.".into());
    let queued = |mode| {
        json!({"type": "attachment", "sessionId": "s",
            "attachment": {"type": "queued_command", "commandMode": mode, "prompt": "Go on."}})
    };
    assert!(!loops_through(&said));
    assert!(!loops_through(&queued("prompt")));
    assert!(loops_through(&queued("task-notification")));
    assert!(loops_through(&with(said.clone(), "isMeta", true)));
    assert!(loops_through(&with(said.clone(), "isCompactSummary", true)));
    assert!(loops_through(&with(said.clone(), "origin", json!({"kind": "peer"}))));
    assert!(!loops_through(&with(said, "origin", json!({"kind": "task-notification"}))));
}

#[test]
fn an_error_notice_is_not_a_turn() {
    let mut notice = claude_block("notice", "n", json!({"type": "text", "text": "API Error"}));
    notice["message"]["model"] = "<synthetic>".into();
    assert_eq!(only_run(&[claude_code(&[STUCK]), vec![notice]].concat()).turns(), 1);
}

#[test]
fn subagents_in_one_file_are_kept_apart_by_name_or_by_chain() {
    for is_named in [true, false] {
        let subagent = |name: &str| {
            let mut log = claude_code(&[STUCK; 2]);
            for record in &mut log {
                record["isSidechain"] = true.into();
                record["agentId"] = is_named.then(|| format!("{name}task")).into();
                for link in ["uuid", "parentUuid"] {
                    record[link] = record[link].as_str().map(|id| format!("{name}{id}")).into();
                }
            }
            log
        };
        let threads = [claude_code(&[STUCK; 2]), subagent("a"), subagent("b")];
        let log = (0..threads[0].len()).flat_map(|n| threads.each_ref().map(|log| log[n].clone()));
        assert_eq!(outline(&log.collect::<Vec<_>>()), ["s 2", "s/atask 2", "s/btask 2"]);
    }
}

#[test]
fn a_rewound_branch_is_a_run_of_its_own() {
    let mut log = claude_code(&[STUCK; BLATANT + 1]);
    let prompt = |uuid, text: &str| with(claude_user(uuid, text.into()), "parentUuid", "result0");
    log.insert(4, prompt("first", "Link it statically."));
    let call = json!({"type": "tool_use", "id": "new", "name": "bash", "input": {}});
    log.extend([prompt("second", "Install libssl."), claude_block("new", "new", call)]);
    assert_eq!(outline(&log), ["s/rewound 12 loops", "s 2"]);
}

#[test]
fn records_that_a_resume_or_a_fork_copies_count_once() {
    let log = claude_code(&[STUCK; 2]);
    assert_eq!(outline(&[log.clone(), log.clone(), log].concat()), ["s 2"]);

    let mut fork = claude_code(&[STUCK; BLATANT]);
    for record in &mut fork[..3 * BLATANT - 2] {
        record["forkedFrom"] = json!({"sessionId": "original"});
    }
    assert_eq!(outline(&fork), ["s 1"]);
}

#[test]
fn another_session_is_another_run() {
    let log = claude_code(&[STUCK; 2]);
    let other = log.iter().map(|record| with(record.clone(), "sessionId", "t")).collect();
    assert_eq!(outline(&[log, other].concat()), ["s 2", "t 2"]);
}
