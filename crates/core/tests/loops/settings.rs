//! What each setting changes.

use leeway_core::loops::Level::{Block, Nudge, Stop};
use leeway_core::loops::{Kind, Settings, Speaker};
use serde_json::json;

use crate::agent::{Agent, source};
use crate::levels::repeat;

const SEARCH: &str = r#"{"command": "search refunds"}"#;

#[test]
fn the_first_level_can_be_a_stop() {
    let mut agent = Agent::with(json!({"first_level": "stop"}));
    repeat(&mut agent, 4);
    assert_eq!(agent.levels(), [Stop]);
}

#[test]
fn no_alarm_rises_past_the_highest_level() {
    let mut agent = Agent::with(json!({"highest_level": "nudge"}));
    repeat(&mut agent, 13);
    assert_eq!(agent.levels(), [Nudge; 4]);
    assert_eq!(agent.detector.check("shell", SEARCH), None);
}

#[test]
fn observing_reports_every_level_and_refuses_nothing() {
    let mut agent = Agent::with(json!({"observe_only": true}));
    repeat(&mut agent, 10);
    assert_eq!(agent.levels(), [Nudge, Block, Stop]);
    assert_eq!(agent.detector.check("shell", SEARCH), None);
    assert_eq!(agent.detector.stopped(), None);
}

#[test]
fn a_tool_can_be_exempt_or_have_its_own_laps() {
    let mut agent = Agent::with(json!({"tools": {"sh*": {"exempt": true}}}));
    repeat(&mut agent, 100);
    agent.assert_left_alone();

    let mut agent = Agent::with(json!({"tools": {"*": {"exempt": true}, "shell": {"laps": 6}}}));
    repeat(&mut agent, 7);
    agent.assert_left_alone();
    repeat(&mut agent, 1);
    agent.assert_caught(Kind::IdenticalCall, 8);
}

fn page(agent: &mut Agent, times: usize) {
    for _ in 0..times {
        agent.call("next_page", json!({}), &source(agent.turns));
    }
}

#[test]
fn the_doom_loop_rule_warns_once_per_streak_whatever_the_results() {
    let mut agent = Agent::with(json!({"doom_loop": {}}));
    page(&mut agent, 4);
    agent.hear(Speaker::Person, "go on");
    page(&mut agent, 4);
    agent.assert_left_alone();
    page(&mut agent, 100);
    agent.assert_caught(Kind::DoomLoop, 9);
    assert_eq!(agent.levels(), [Nudge]);
}

#[test]
fn the_doom_loop_rule_can_refuse_the_nth_call() {
    let mut agent = Agent::with(json!({"doom_loop": {"calls": 3, "block": true}}));
    page(&mut agent, 1);
    assert_eq!(agent.detector.check("next_page", "{}"), None);
    page(&mut agent, 1);
    let refusal = agent.detector.check("next_page", "{}").expect("the third call is refused");
    assert_eq!((refusal.kind, refusal.level), (Kind::DoomLoop, Block));
    assert_eq!(agent.detector.check("search", "{}"), None);
}

#[test]
fn only_a_sign_has_a_switch() {
    let read = serde_json::from_value::<Settings>(json!({"signs": {"drift": false}}));
    assert!(read.expect_err("no switch").to_string().contains("`drift`, expected one of"));
    let mut settings = Settings::default();
    settings.signs.insert(Kind::Budget, false);
    assert!(settings.validate().expect_err("no switch").to_string().starts_with("`signs.budget`"));
}

#[test]
fn a_threshold_that_can_never_be_reached_is_refused_by_name() {
    for (settings, name) in [
        (json!({"attempts": 65}), "`attempts`"),
        (json!({"patience_secs": 0}), "`patience_secs`"),
        (json!({"similarity": 1.5}), "`similarity`"),
        (json!({"tools": {"poll": {"patience": 1}}}), "`tools.poll.patience`"),
        (json!({"first_level": "stop", "highest_level": "block"}), "`first_level`"),
    ] {
        let settings: Settings = serde_json::from_value(settings).expect("known settings");
        let error = settings.validate().expect_err(name).to_string();
        assert!(error.starts_with(name), "{error}");
    }
}

#[test]
fn a_sign_can_be_switched_off_and_the_others_stay_on() {
    let mut agent = Agent::with(json!({"signs": {"identical_call": false, "cycle": true}}));
    repeat(&mut agent, 9);
    agent.assert_left_alone();
    repeat(&mut agent, 2);
    agent.assert_caught(Kind::NoProgress, 11);
}
