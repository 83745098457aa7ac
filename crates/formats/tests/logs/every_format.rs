//! What holds for all formats alike.

use leeway_core::loops::Detector;
use leeway_formats::{Found, ReadError, Scanner};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::writers::{self, ALL, STUCK, Step, TOKENS};
use crate::{BLATANT, find, only_run, outline, runs};

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let thought = select(vec!["Let me build it.", "Now the tests.", "Encore une fois, 再试一次."]);
    let command = select(vec!["make all", "cat \"a b.txt\"", "pytest -q\necho done"]);
    let output = select(vec!["error: cannot find -lssl", "3 passed", "a\tb\n\"c\" é"]);
    let stretch = (thought, command, output, 1..7_usize)
        .prop_map(|(thought, command, output, times)| vec![Step(thought, command, output); times]);
    prop::collection::vec(stretch, 1..5).prop_map(|stretches| stretches.concat())
}

fn lines(records: &[Value]) -> Vec<String> {
    records.iter().map(Value::to_string).collect()
}

/// The JSON pointer of every value inside `value`.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), value)).collect(),
        Value::Array(list) => list.iter().enumerate().map(|(n, v)| (n.to_string(), v)).collect(),
        _ => Vec::new(),
    };
    let below = |(name, child)| {
        [String::new()].into_iter().chain(pointers(child)).map(move |rest| format!("/{name}{rest}"))
    };
    children.into_iter().flat_map(below).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_log_raises_the_alarms_of_the_same_run_as_a_transcript(steps in steps()) {
        let expected = only_run(&writers::transcript(&steps));
        for (format, write) in ALL {
            let run = only_run(&write(&steps));
            let count = steps.len();
            prop_assert_eq!(
                (run.format, run.turns(), run.calls, run.results, run.messages),
                (format, count, count, count, expected.messages)
            );
            prop_assert_eq!(&run.alarms, &expected.alarms, "{}", format);
            let tokens = (run.tokens_from(0), run.tokens_estimated);
            prop_assert_eq!(tokens, (TOKENS * count as u64, false), "{}", format);
        }
    }

    #[test]
    fn a_field_of_the_wrong_type_is_survived_and_multiplies_nothing(
        places in prop::collection::vec(any::<Index>(), 8),
        odd in select(vec![json!(null), json!(u64::MAX), json!(-1.5), json!("x"), json!([[]]), json!({})]),
    ) {
        for ((_, write), place) in ALL.iter().flat_map(|f| places.iter().map(move |p| (f, p))) {
            let mut log = Value::from(write(&[STUCK; 3]));
            let pointer = place.get(&pointers(&log)).clone();
            *log.pointer_mut(&pointer).unwrap() = odd.clone();
            let calls = find(&lines(log.as_array().unwrap())).into_iter().map(|found| match found {
                Found::Run(run) => run.calls,
                _ => 0,
            });
            // Its own record may pass for one more call.
            prop_assert!(calls.sum::<usize>() <= 4, "{} in {}", pointer, log);
        }
    }
}

#[test]
fn a_blatant_loop_is_found() {
    for (format, write) in ALL {
        let run = only_run(&write(&[STUCK; BLATANT]));
        assert_eq!(run.alarms.first().and_then(|a| a.tool.as_deref()), Some("bash"), "{format}");
    }
}

#[test]
fn logs_that_follow_each_other_in_one_stream_stay_apart() {
    let mut stream = writers::transcript(&[STUCK]);
    stream.extend(ALL.iter().flat_map(|(_, write)| write(&[STUCK; 2])));
    stream.extend(writers::transcript(&[STUCK]));
    let found: Vec<_> = runs(&stream).iter().map(|run| (run.format, run.calls)).collect();
    let logs = ALL.iter().map(|&(format, _)| (format, 2));
    let transcript = [("transcript", 1)];
    assert_eq!(found, transcript.into_iter().chain(logs).chain(transcript).collect::<Vec<_>>());
}

#[test]
fn records_of_unknown_types_are_passed_over_wherever_they_are() {
    for write in [writers::claude_code, writers::codex, writers::gemini] {
        let unknown = json!({"type": "from-next-year", "content": [1]});
        let log = write(&[STUCK; BLATANT]).into_iter().flat_map(|record| [unknown.clone(), record]);
        assert_eq!(outline(&log.collect::<Vec<_>>()), ["s 12 loops"]);
    }
}

#[test]
fn a_half_written_line_is_a_fault_unless_it_is_the_last() {
    for write in [writers::claude_code, writers::codex, writers::gemini] {
        let mut log = lines(&write(&[STUCK; 2]));
        log.push(r#"{"type": "assist"#.into());
        assert!(matches!(&find(&log)[..], [Found::Run(run)] if run.calls == 2));
        log.rotate_right(1);
        log.swap(0, 1);
        let found = find(&log);
        assert!(
            matches!(&found[..], [
                Found::Unreadable { line: 2, error: ReadError::Syntax { .. } },
                Found::Run(run)
            ] if run.calls == 2),
            "{found:?}"
        );
    }
}

#[test]
fn a_message_is_traced_to_its_line() {
    let log = only_run(&writers::claude_code(&[STUCK; 2]));
    let lines: Vec<_> = (0..6).map(|position| log.line_of(position)).collect();
    assert_eq!(lines, [Some(1), Some(2), Some(4), Some(5), Some(7), None]);

    let document = format!("{:#}", writers::atif(&[STUCK; 2])[0]);
    let steps = document.lines().zip(1..).filter(|(line, _)| *line == "    {");
    let steps: Vec<_> = steps.map(|(_, number)| Some(number)).collect();
    let [Found::Run(run)] = &find(&[document])[..] else { panic!("not one run") };
    assert_eq!((run.line, [0, 1, 3].map(|position| run.line_of(position)).to_vec()), (1, steps));
    assert_eq!(only_run(&writers::atif(&[STUCK; 2])).line_of(1), None);
}

#[test]
fn other_files_that_agents_keep_are_unrelated() {
    let files = [
        json!({"version": 1, "entries": [{"sessionId": "s", "firstPrompt": "hi"}]}),
        json!({"agentType": "Explore", "description": "Find the tests"}),
        json!([{"type": "text", "text": "a long tool result"}]),
        json!([{"content": "write tests", "status": "pending", "id": "1"}]),
        json!([]),
        json!({"display": "hi", "sessionId": "s", "project": "/repo"}),
        json!([{"sessionId": "s", "messageId": 0, "type": "user", "message": "hi"}]),
        json!({"history": [{"role": "user", "parts": [{"text": "hi"}]}]}),
        json!({"messages": {"greeting": "Hello"}}),
    ];
    for file in files {
        assert!(matches!(find(&[file.to_string()])[..], [Found::Unrelated]), "{file}");
    }
}

#[test]
fn a_last_line_is_excused_only_if_it_was_cut_off() {
    let log = lines(&writers::claude_code(&[Step("Voilà.", "ls", "1.5e3 é \\ \u{1} 再")]));
    let faults = |last: &[u8]| {
        let detector = Detector::default();
        let mut scanner = Scanner::new(&detector);
        let found = [scanner.read(log[0].as_bytes(), 1), scanner.read(last, 2), scanner.finish()];
        found.iter().flatten().filter(|found| matches!(found, Found::Unreadable { .. })).count()
    };
    for last in log[1..].iter().map(String::as_bytes) {
        assert_eq!((1..last.len()).find(|&length| faults(&last[..length]) > 0), None);
    }
    assert_eq!(faults(br#"{"type": "user",}"#), 1);
}

#[test]
fn a_count_may_be_written_with_a_point() {
    let mut log = writers::atif(&[STUCK]);
    log[0]["steps"][1]["metrics"] = json!({"prompt_tokens": 100.0, "completion_tokens": 10.0});
    assert_eq!(only_run(&log).tokens_from(0), TOKENS);
}
