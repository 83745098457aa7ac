//! Waits, which are measured by the clock where time is known to pass.

use leeway_core::loops::Kind;
use leeway_core::loops::Level::{Block, Nudge, Stop};
use serde_json::json;

use crate::agent::{Agent, source, word, wrapped};

fn poll(agent: &mut Agent, times: usize, result: &str) {
    (0..times).for_each(|_| agent.call("kalo", json!({"job": 7}), result));
}

#[test]
fn a_call_that_takes_seconds_is_a_wait_whatever_it_is_called_or_says() {
    for (seconds, result) in
        [(1.0, ""), (2.0, "仍在运行"), (5.0, &source(0)), (30.0, r#"{"ok": true}"#)]
    {
        let mut agent = Agent::default();
        poll(agent.paced(0.5, seconds), 110, result);
        agent.assert_left_alone();
    }
}

#[test]
fn a_wait_is_nudged_after_an_hour_and_halted_after_three() {
    let mut agent = Agent::default();
    poll(agent.paced(0.0, 30.0), 119, "");
    agent.assert_left_alone();
    poll(&mut agent, 240, "");
    agent.assert_caught(Kind::EndlessWait, 121);
    agent.assert_never_halted();
    poll(&mut agent, 10, "");
    agent.assert_stopped();
    assert!(agent.alarms[0].why.contains("60 minutes"), "{}", agent.alarms[0].why);
}

#[test]
fn patience_in_seconds_can_be_set_for_all_or_for_one_tool() {
    for settings in
        [json!({"patience_secs": 300}), json!({"tools": {"k*": {"patience_secs": 300}}})]
    {
        let mut agent = Agent::with(settings);
        poll(agent.paced(0.0, 30.0), 9, "");
        agent.assert_left_alone();
        poll(&mut agent, 3, "");
        agent.assert_caught(Kind::EndlessWait, 11);
    }
}

#[test]
fn with_no_clock_the_time_is_read_from_the_call_or_its_result() {
    let polls: [fn(&mut Agent, usize); 10] = [
        |agent, _| agent.shell("sleep 30; ci status", "läuft"),
        |agent, _| agent.flagged().shell("sleep 30 && ci checks 88", "Exit code 8\nbuild\t-"),
        |agent, n| {
            agent.shell(&format!("sleep {} && curl shop", 5 + n % 20), &wrapped(7, "refused"))
        },
        |agent, n| {
            poll(agent, 1, &format!("Chunk ID: {n}ab3f9\nWall time: 5.0{n} seconds\nOutput:\n"))
        },
        |agent, n| {
            poll(agent, 1, &format!(r#"{{"elapsed_ms": {}, "state": "läuft"}}"#, 9_000 * (n + 1)))
        },
        |agent, _| agent.call("wait_for", json!({"timeout_ms": 30_000}), r#"{"timed_out": true}"#),
        |agent, n| poll(agent, 1, &format!("Nichts Neues nach 20.{}s", n % 9 + 1)),
        |agent, _| agent.call("kalo", json!({"session": 7, "yield_time_ms": 30_000}), ""),
        |agent, _| agent.flagged().shell("ci watch", "Exit code 8\nbuild pending\ntook 30s"),
        |agent, _| {
            agent.call("sleep", json!({"seconds": 20}), "");
            agent.flagged().shell("ls out/app", "No such file or directory");
        },
    ];
    for (shape, poll) in polls.iter().enumerate() {
        let mut agent = Agent::default();
        (0..100).for_each(|n| poll(&mut agent, n));
        assert_eq!(agent.alarms.first(), None, "poll {shape}");
    }
}

#[test]
fn a_wait_with_no_clock_does_not_go_on_for_ever() {
    let mut agent = Agent::default();
    (0..1_200).for_each(|_| agent.shell("sleep 1; ci status", "läuft"));
    agent.assert_caught(Kind::EndlessWait, 361);
    agent.assert_stopped();
}

#[test]
fn polls_that_vary_in_how_long_they_wait_are_one_wait() {
    let mut agent = Agent::default();
    for n in 0..100 {
        let result = format!("Wall time: {}.1 seconds\nOutput:\n", 5 + n % 9);
        agent.call("kalo", json!({"session": 7, "yield_time_ms": 1_000 * (5 + n)}), &result);
    }
    agent.assert_left_alone();
}

#[test]
fn polls_that_only_say_that_they_wait_are_counted() {
    let mut agent = Agent::default();
    poll(&mut agent, 15, r#"{"state": "pending"}"#);
    agent.assert_left_alone();
    poll(&mut agent, 60, r#"{"state": "pending"}"#);
    agent.assert_caught(Kind::EndlessWait, 16);
    agent.assert_never_halted();
}

#[test]
fn polls_that_the_program_spaces_out_are_a_wait() {
    for (pause, result) in [(15.0, "status: pending"), (120.0, "läuft")] {
        let mut agent = Agent::default();
        poll(agent.paced(pause, 0.01), 28, result);
        agent.assert_left_alone();
    }
}

#[test]
fn a_slow_call_that_fails_or_writes_is_no_wait() {
    let mut agent = Agent::default();
    poll(agent.paced(2.0, 40.0), 10, "FAILED test_total - AssertionError");
    assert_eq!(agent.levels(), [Nudge, Block, Stop]);

    let mut agent = Agent::default();
    agent.paced(2.0, 4.0);
    (0..10).for_each(|n| agent.call("pay", json!({"invoice": 7}), &format!("Paid: ch_{n}f3a9c1e")));
    assert_eq!(agent.levels(), [Nudge, Block, Stop]);
}

#[test]
fn a_poll_with_a_writing_word_in_it_is_no_write() {
    for (command, state) in
        [("sleep 20; curl -X POST api/q", "ok"), ("curl -X POST api/q", "pending")]
    {
        let mut agent = Agent::default();
        (0..15).for_each(|n| agent.shell(command, &format!("{state}, request {n}fa3c9e1")));
        agent.assert_left_alone();
    }
}

#[test]
fn slow_searches_that_are_reworded_are_no_wait() {
    let mut agent = Agent::default();
    agent.paced(2.0, 8.0);
    for n in 0..6 {
        agent.call(
            "search",
            json!({"query": format!("annual refund policy {}", word(n))}),
            &source(0),
        );
    }
    assert_eq!(agent.levels(), [Nudge]);
}
