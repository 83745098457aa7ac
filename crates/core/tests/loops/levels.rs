//! How the level rises and falls, and the ways out.

use leeway_core::loops::Level::{Block, Nudge, Stop};
use leeway_core::loops::{Access, Detector, Kind, Speaker, Step};
use serde_json::json;

use crate::agent::{Agent, source, word, wrapped};

pub fn repeat(agent: &mut Agent, times: usize) {
    for _ in 0..times {
        agent.shell("search refunds", "Nothing matches that.");
    }
}

fn advance(agent: &mut Agent, turns: usize) {
    for _ in 0..turns {
        agent.call("read", json!({"path": word(agent.turns)}), &source(agent.turns));
    }
}

#[test]
fn a_loop_that_goes_on_is_nudged_then_blocked_then_stopped() {
    let mut agent = Agent::default();
    repeat(&mut agent, 9);
    assert_eq!((agent.levels(), agent.detector.stopped()), (vec![Nudge, Block], None));
    repeat(&mut agent, 1);
    assert_eq!(agent.levels(), [Nudge, Block, Stop]);
    assert_eq!(agent.detector.stopped(), agent.alarms.last());
    assert!(agent.alarms.iter().all(|alarm| alarm.began == 1));
}

#[test]
fn an_alarm_gives_its_evidence_and_the_advice_quotes_no_output() {
    let mut agent = Agent::default();
    repeat(&mut agent, 4);
    let alarm = &agent.alarms[0];
    for evidence in ["search refunds", "4 times", "Nothing matches that."] {
        assert!(alarm.why.contains(evidence), "{}", alarm.why);
    }
    assert!(alarm.advice.contains("`shell`") && !alarm.advice.contains("Nothing matches"));
    assert_eq!(alarm.tool.as_deref(), Some("shell"));
}

#[test]
fn progress_after_a_nudge_starts_the_next_loop_at_a_nudge() {
    let mut agent = Agent::default();
    for _ in 0..5 {
        repeat(&mut agent, 4);
        advance(&mut agent, 8);
    }
    assert_eq!(agent.levels(), [Nudge; 5]);
}

#[test]
fn progress_or_a_person_lifts_a_stop_and_a_runtime_does_not() {
    let stopped = || {
        let mut agent = Agent::default();
        repeat(&mut agent, 10);
        agent
    };
    let (mut by_progress, mut by_person, mut by_runtime) = (stopped(), stopped(), stopped());
    advance(&mut by_progress, 1);
    by_person.hear(Speaker::Unknown, "try again");
    repeat(&mut by_person, 3);
    by_runtime.hear(Speaker::Runtime, "try again");
    assert_eq!((by_progress.detector.stopped(), by_person.detector.stopped()), (None, None));
    assert!(by_runtime.detector.stopped().is_some());
}

#[test]
fn an_unchanged_success_is_nudged_at_widening_gaps_for_a_long_while() {
    let mut agent = Agent::default();
    (0..80).for_each(|_| agent.call("status", json!({"job": 7}), "Der Auftrag läuft noch."));
    assert_eq!(agent.levels(), [Nudge; 4]);
    (0..10).for_each(|_| agent.call("status", json!({"job": 7}), "Der Auftrag läuft noch."));
    agent.assert_stopped();
}

#[test]
fn calls_that_differ_and_find_nothing_are_nudged_for_a_long_while() {
    for nothing in ["[]", "No orders.", "Error: the page is empty"] {
        let mut agent = Agent::default();
        (0..80).for_each(|page| agent.call("list", json!({ "page": page }), nothing));
        assert_eq!(agent.levels().into_iter().max(), Some(Nudge), "{nothing}");
        (80..100).for_each(|page| agent.call("list", json!({ "page": page }), nothing));
        agent.assert_stopped();
    }
}

#[test]
fn an_error_flag_or_an_exit_code_halts_in_any_language_and_overrules_any_word() {
    for said in ["Zugriff verweigert", "Success: the job is still running"] {
        let mut agent = Agent::default();
        (0..10).for_each(|_| agent.flagged().call("wait", json!({"job": 7}), said));
        assert_eq!(agent.levels(), [Nudge, Block, Stop], "{said}");
    }
    let mut agent = Agent::default();
    (0..10).for_each(|_| agent.shell("make", &wrapped(2, "Zugriff verweigert")));
    agent.assert_stopped();
}

#[test]
fn a_declared_effect_overrules_any_word() {
    let mut agent = Agent::default();
    agent.detector.declare("wait_list", Access::Writes);
    (0..10).for_each(|_| agent.call("wait_list", json!({"who": "Ada"}), "status: pending"));
    agent.assert_caught(Kind::RepeatedWrite, 4);
    agent.assert_stopped();

    let mut agent = Agent::default();
    agent.detector.declare("post_status", Access::Reads);
    (0..30).for_each(|_| agent.call("post_status", json!({"id": 7}), "Sent."));
    agent.assert_caught(Kind::IdenticalCall, 4);
    agent.assert_never_halted();
}

#[test]
fn an_empty_result_is_a_success_only_from_a_tool_known_to_write() {
    for empty in ["null", "{}", "\"\"", "", "0", "[]"] {
        for tool in ["lookup", "send_quote"] {
            let mut agent = Agent::default();
            (0..4).for_each(|_| agent.call(tool, json!({"text": "What does it cost?"}), empty));
            agent.assert_caught(Kind::IdenticalCall, 4);
            let advice = &agent.alarms[0].advice;
            assert!(!advice.contains("succeeded") && advice.contains("empty"), "{advice}");
        }
        let mut agent = Agent::default();
        agent.detector.declare("ship", Access::Writes);
        (0..4).for_each(|_| agent.call("ship", json!({"order": 7}), empty));
        assert!(agent.alarms[0].advice.contains("already succeeded"));
    }
}

#[test]
fn a_halt_that_progress_has_lifted_does_not_come_back_on_weak_evidence() {
    let mut agent = Agent::default();
    repeat(&mut agent, 10);
    advance(&mut agent, 1);
    agent.alarms.clear();
    (0..20).for_each(|_| agent.call("browser", json!({"action": "down"}), "900 px"));
    agent.assert_never_halted();
}

#[test]
fn only_the_repeating_call_is_refused_and_refusals_lead_to_a_stop() {
    let mut detector = Detector::default();
    let step = Step::new("search", r#"{"q": "refunds"}"#, "Nothing matches that.");
    let mut levels = Vec::new();
    for _ in 0..10 {
        let refusal = detector.check(step.tool, step.arguments);
        assert_eq!(detector.check("search", r#"{"q": "returns"}"#), None);
        levels.push(refusal.as_ref().map(|alarm| alarm.level));
        if refusal.is_none() {
            detector.record(&step);
        }
    }
    assert_eq!(levels[..7], [None; 7]);
    assert_eq!(levels[7..], [Some(Block), Some(Block), Some(Stop)]);

    detector.record(&Step::new("read", "{}", &source(0)));
    assert_eq!(detector.check(step.tool, step.arguments), None);
}
