//! A log's timestamps tell a wait from a loop, in each format's own unit.

use serde_json::{Value, json};

use crate::only_run;
use crate::writers::{self, ALL, Step, Writer};

/// Nothing in its words says that it waits.
const POLLS: [Step; 12] = [Step("", "job 7", "Job 7 is in the pipeline."); 12];

/// The time of the `n`th thing that happens, where a call and its result are two things.
type Clock<'a> = &'a dyn Fn(u64) -> Value;

fn iso(seconds: u64, ending: &str) -> Value {
    format!("2026-03-01T10:{:02}:{:02}{ending}", seconds / 60, seconds % 60).into()
}

/// Each call takes `seconds`, and the model takes two.
fn second_of(thing: u64, seconds: u64) -> u64 {
    thing / 2 * (seconds + 2) + thing % 2 * seconds
}

/// Sets `field` on each of the `records` that has one of the `marks`.
fn stamp(records: &mut [Value], marks: &[&str], field: &str, clock: Clock<'_>) {
    let is_marked = |record: &&mut Value| marks.iter().any(|it| record.to_string().contains(it));
    for (record, thing) in records.iter_mut().filter(is_marked).zip(0..) {
        record[field] = clock(thing);
    }
}

fn writer(name: &str) -> Writer {
    ALL.iter().find(|(format, _)| *format == name).expect("a format").1
}

/// The polls in each format that has ISO times for both a call and its result.
fn logs(clock: Clock<'_>) -> Vec<Vec<Value>> {
    let stamped = |format, marks: &[&str]| {
        let mut log = writer(format)(&POLLS);
        stamp(&mut log, marks, "timestamp", clock);
        log
    };
    let mut gemini = writers::gemini(&POLLS);
    for (reply, n) in gemini.iter_mut().filter(|it| it["toolCalls"].is_array()).zip(0..) {
        reply["timestamp"] = clock(2 * n);
        reply["toolCalls"][0]["timestamp"] = clock(2 * n + 1);
    }
    vec![
        stamped("claude-code", &["tool_use"]),
        stamped("codex", &["function_call"]),
        stamped("openhands", &["tool_call_metadata"]),
        gemini,
    ]
}

fn loops(log: &[Value]) -> bool {
    !only_run(log).alarms.is_empty()
}

#[test]
fn a_slow_call_is_a_wait_and_a_quick_one_is_not() {
    for ending in ["Z", ".250Z", "+05:30", ".900854"] {
        for seconds in [0, 20] {
            for log in logs(&|thing| iso(second_of(thing, seconds), ending)) {
                assert_eq!(loops(&log), seconds == 0, "{seconds} s, {ending}: {}", log[2]);
            }
        }
    }
}

#[test]
fn a_time_that_is_missing_bad_or_backward_is_no_evidence() {
    let slow = |thing| iso(second_of(thing, 20), "Z");
    let clocks: [Clock<'_>; 5] = [
        &|_| json!("yesterday"),
        &|thing| json!(thing * 20),
        &|thing| iso(3_000 - second_of(thing, 20), "Z"),
        &|thing| if thing % 2 == 0 { Value::Null } else { slow(thing) },
        &|thing| if thing % 2 == 0 { json!("1970-01-01T00:00:00Z") } else { slow(thing) },
    ];
    for (number, clock) in clocks.into_iter().enumerate() {
        assert!(logs(clock).iter().all(|log| loops(log)), "clock {number}");
    }
}

#[test]
fn spans_count_nanoseconds() {
    for seconds in [0, 20] {
        let mut log = writer("otel")(&POLLS);
        for (batch, thing) in log.iter_mut().rev().zip(0..) {
            let span = &mut batch["resourceSpans"][0]["scopeSpans"][0]["spans"][0];
            let nanos = |thing| (1_777_555_053 + second_of(thing, seconds)) * 1_000_000_000;
            span["startTimeUnixNano"] = (nanos(thing + 1) + thing).to_string().into();
            span["endTimeUnixNano"] = (nanos(thing + 2) + thing).into();
        }
        assert_eq!(loops(&log), seconds == 0);
    }
}

#[test]
fn mini_swe_agent_counts_seconds() {
    for seconds in [0, 20] {
        let mut log = writer("mini-swe-agent")(&POLLS);
        let clock = |thing| json!({"timestamp": 1.8e9 + second_of(thing, seconds) as f64 + 0.5});
        stamp(&mut log[0]["messages"].as_array_mut().unwrap()[1..], &["role"], "extra", &clock);
        assert_eq!(loops(&log), seconds == 0);
    }
}

#[test]
fn steps_that_lie_minutes_apart_are_a_wait() {
    for seconds in [2, 120] {
        let mut log = writers::atif(&POLLS);
        let steps = log[0]["steps"].as_array_mut().unwrap();
        stamp(steps, &["tool_calls"], "timestamp", &|step| iso(step * seconds, "Z"));
        assert_eq!(loops(&log), seconds == 2);
    }
}

#[test]
fn codexs_wrapper_says_how_long_a_call_took() {
    let quick = r#"{"output": "Job 7.", "metadata": {"exit_code": 0, "duration_seconds": 0.1}}"#;
    let slow = r#"{"output": "Job 7.", "metadata": {"exit_code": 0, "duration_seconds": 20.0}}"#;
    assert!(loops(&writers::codex(&[Step("", "job 7", quick); 12])));
    assert!(!loops(&writers::codex(&[Step("", "job 7", slow); 12])));
}
