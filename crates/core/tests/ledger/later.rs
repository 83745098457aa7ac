//! What this release makes of records that a later one may write.

use leeway_core::ledger::{ChainError, Digest, Event, FORMAT_VERSION, Record};
use leeway_core::loops::{Kind, Settings};
use serde_json::{Value, json};

const LATER: u32 = FORMAT_VERSION + 1;

fn read(body: impl ToString) -> Result<Event, ChainError> {
    Record { hash: Digest([0; 32]), body: body.to_string() }.entry(0).map(|entry| entry.event)
}

fn body(version: u32, event: &Value, skippable: bool) -> Value {
    json!({"v": version, "seq": 0, "at": 7, "event": event, "skippable": skippable})
}

fn alarm(kind: &str, level: &str) -> Value {
    let alarm = json!({
        "message": 3, "kind": kind, "level": level, "why": "w", "advice": "a", "began": 1, "tool": null
    });
    json!({"alarm_raised": alarm})
}

/// Events with a name in them that no release knows yet, at any depth.
fn unknown() -> [Value; 5] {
    [
        json!({"invented": {"deep": [1]}}),
        alarm("cycle", "invented"),
        json!({"effect_ended": {"effect": 1, "outcome": {"invented": "x"}}}),
        json!({"review_opened": {"review": 1, "question": {"invented": {}}}}),
        json!({"review_decided": {"review": 1, "ruling": {"decision": "invented", "by": "ann"}}}),
    ]
}

#[test]
fn an_unknown_name_is_from_a_newer_release_unless_the_record_may_be_skipped() {
    for event in unknown() {
        let name = event.as_object().unwrap().keys().next().unwrap();
        for version in 1..=LATER {
            match read(body(version, &event, false)).unwrap_err() {
                ChainError::NewerVersion { version: LATER, .. } => {}
                ChainError::UnknownName { name, .. } => assert_eq!(name, "invented"),
                other => panic!("{event}: {other}"),
            }
            let skipped = read(body(version, &event, true)).unwrap();
            assert_eq!(skipped, Event::Skipped { name: name.clone() });
        }
    }
}

#[test]
fn a_known_event_of_a_later_version_is_never_taken_at_its_word() {
    let event = json!({"person_spoke": {}});
    for newer in [body(LATER, &event, false), json!({"v": LATER, "layout": "another"})] {
        assert!(matches!(read(newer), Err(ChainError::NewerVersion { .. })));
    }
    assert!(matches!(read(body(LATER, &event, true)), Ok(Event::Skipped { .. })));
    assert_eq!(read(body(FORMAT_VERSION, &event, true)).unwrap(), Event::PersonSpoke {});
}

#[test]
fn an_unknown_kind_keeps_its_name_in_an_alarm_and_is_an_error_in_settings() {
    for version in 1..=FORMAT_VERSION {
        let event = alarm("tunnel_vision", "block");
        let kept = read(body(version, &event, false)).unwrap();
        assert_eq!(json!(kept), event);
        let Event::AlarmRaised(alarm) = kept else { panic!("{kept:?}") };
        assert_eq!(alarm.kind.to_string(), "tunnel_vision");
        assert!(matches!(alarm.kind, Kind::Unknown { .. }));
    }
    for unfit in ["x".repeat(65), "\u{1b}[2J".into()] {
        let error = read(body(1, &alarm(&unfit, "block"), false)).unwrap_err();
        assert!(matches!(error, ChainError::UnknownName { .. }), "{error}");
        assert!(!error.to_string().contains(char::is_control));
    }
    let misspelt = serde_json::from_value::<Settings>(json!({"signs": {"cycel": false}}));
    assert!(misspelt.unwrap_err().to_string().contains("cycel"));
}

#[test]
fn unknown_fields_and_refusal_codes_need_no_version() {
    let refused = json!({"tool": "pay", "arguments": {}, "code": "invented", "rule": "later"});
    let event = read(body(1, &json!({"call_refused": refused}), false)).unwrap();
    assert!(matches!(event, Event::CallRefused { code, .. } if code == "invented"));
}

#[test]
fn what_no_release_would_write_is_damage() {
    let misshapen = [json!({"effect_ended": {}}), json!({"effect_ended": 5}), json!(5)];
    let misshapen = misshapen.iter().map(|event| body(1, event, false).to_string());
    let broken = ["", "{", "[]", r#"{"event":{"invented":{}}}"#, r#"{"v":1,"event":{"invented":"#];
    for text in misshapen.chain(broken.map(String::from)) {
        assert!(matches!(read(&text), Err(ChainError::Unreadable { .. })), "{text}");
    }
}
