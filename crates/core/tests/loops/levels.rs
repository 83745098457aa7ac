//! How the level rises and falls, and the ways out.

use leeway_core::loops::Level::{Block, Nudge, Stop};
use leeway_core::loops::{Detector, Speaker, Step};
use serde_json::json;

use crate::agent::{Agent, source, word};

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
fn a_batch_whose_acknowledgement_is_not_understood_is_never_blocked() {
    let mut agent = Agent::default();
    for order in 0..200 {
        agent.call("ship", json!({ "order": order }), "Merci, c'est parti.");
    }
    assert_eq!(agent.levels().into_iter().max(), Some(Nudge));
}

#[test]
fn a_counter_that_keeps_finding_nothing_is_stopped() {
    for nothing in ["[]", "No orders."] {
        let mut agent = Agent::default();
        for page in 0..20 {
            agent.call("list", json!({ "page": page }), nothing);
        }
        assert_eq!(agent.levels().into_iter().max(), Some(Stop), "{nothing}");
    }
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
