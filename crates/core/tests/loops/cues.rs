//! Where neither a flag nor a declaration says what a step did, its words and its form are hints.

use leeway_core::loops::{Kind, Speaker};
use serde_json::{Value, json};

use crate::agent::{Agent, word};

fn after(turns: usize, turn: impl Fn(&mut Agent, usize)) -> Agent {
    let mut agent = Agent::default();
    (0..turns).for_each(|n| turn(&mut agent, n));
    agent
}

fn repeating(turns: usize, tool: &str, arguments: &Value, result: &str) -> Agent {
    after(turns, |agent, _| agent.call(tool, arguments.clone(), result))
}

fn id(n: usize) -> String {
    format!("{:016x}", (n as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

#[test]
fn a_refusal_with_no_flag_is_a_failure() {
    repeating(12, "kalo", &json!({"path": "/srv"}), "Permission denied").assert_stopped();
}

#[test]
fn a_tool_that_is_named_as_a_wait_gets_patience() {
    repeating(12, "wait_for_job", &json!({"job": 7}), "Job 7: kalo.").assert_left_alone();
}

#[test]
fn a_timeout_that_runs_out_is_time_waited() {
    repeating(60, "kalo", &json!({"timeout": 30}), "Timed out.").assert_left_alone();
}

#[test]
fn whole_seconds_that_a_result_says_it_took_are_time_waited() {
    let result = format!("{}\nElapsed: 30 seconds", ["kalo mi nu pe ro zu"; 12].join(" "));
    repeating(60, "kalo", &json!({"job": 7}), &result).assert_left_alone();
}

#[test]
fn a_slow_test_that_has_passed_is_no_wait() {
    let agent = after(6, |agent, _| agent.paced(1.0, 20.0).shell("make test", "12 passed"));
    agent.assert_caught(Kind::IdenticalCall, 4);
}

#[test]
fn a_look_is_no_write_though_its_result_reads_as_a_receipt() {
    let result = |n| format!("Order created. Request {}", id(n));
    let agent = after(20, |agent, n| agent.call("get_order", json!({"order": 7}), &result(n)));
    agent.assert_never_halted();
}

#[test]
fn a_number_that_is_called_an_id_is_no_progress() {
    let result = |n| format!("The shelf is bare. trace id: {}", 90_000 - 317 * n);
    after(6, |agent, n| agent.shell("shelf", &result(n))).assert_caught(Kind::IdenticalCall, 4);
}

#[test]
fn a_page_of_new_ids_is_news() {
    let page = |n: usize| (0..8).map(|row| id(8 * n + row)).collect::<Vec<_>>().join("\n");
    after(30, |agent, n| agent.call("next_page", json!({}), &page(n))).assert_left_alone();
}

#[test]
fn a_number_that_goes_up_and_down_is_no_progress() {
    let result =
        |n: usize| format!("Load is {}.", 500 + if n.is_multiple_of(2) { 7 * n } else { 400 - n });
    after(12, |agent, n| agent.shell("load", &result(n))).assert_caught(Kind::IdenticalCall, 8);
}

#[test]
fn a_block_of_thinking_is_no_call() {
    let agent = after(6, |agent, n| {
        agent.say(&format!("<read>a.txt</read>\n<thinking>{}</thinking>", word(n)));
        agent.hear(Speaker::Unknown, "[read] Result: Error: no such file");
    });
    agent.assert_caught(Kind::IdenticalCall, 4);
}
