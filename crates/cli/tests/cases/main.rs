//! Transcripts with the mechanisms of public bug reports and of faults seen in real use: loops that
//! a detector missed, and healthy runs that one stopped. They are model-labelled, and each label
//! names its origin.

use std::io::Write;
use std::process::Command;

use serde_json::Value;

const TRANSCRIPTS: [&str; 2] = [include_str!("cases.jsonl"), include_str!("real-work.jsonl")];
const LABELS: [&str; 2] = [include_str!("labels.jsonl"), include_str!("real-work-labels.jsonl")];
/// Its calls and results are all in new words, so only their meaning shows the loop.
const NEEDS_UNDERSTANDING: &str = "redelegate";

fn values(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).expect("JSON Lines")).collect()
}

/// Each case's label, and the alarms that `leeway scan` gives for its transcript after `change`.
fn scan(change: fn(&mut Value)) -> Vec<(Value, Vec<Value>)> {
    let mut file = tempfile::NamedTempFile::new().expect("a file");
    for mut transcript in values(&TRANSCRIPTS.concat()) {
        change(&mut transcript["messages"]);
        writeln!(file, "{transcript}").expect("room for it");
    }
    let mut scan = Command::new(env!("CARGO_BIN_EXE_leeway"));
    let scanned = scan.args(["scan", "--json"]).arg(file.path()).output().expect("the command");
    let reports = values(&String::from_utf8_lossy(&scanned.stdout));
    let labels = values(&LABELS.concat());
    assert_eq!((reports.len(), labels.len()), (55, 55));
    let pair = |(label, report): (Value, Value)| {
        assert_eq!(report["id"], label["id"]);
        (label, report["alarms"].as_array().cloned().expect("a list of alarms"))
    };
    labels.into_iter().zip(reports).map(pair).collect()
}

#[test]
fn each_loop_is_caught_in_time_and_no_healthy_run_raises_an_alarm() {
    for (label, mut alarms) in scan(|_| {}) {
        alarms.retain(|alarm| alarm["level"] != label["tolerates"]);
        let first = alarms.first().and_then(|alarm| alarm["message"].as_u64());
        let [from, to] = [0, 1].map(|end| label["window"][end].as_u64());
        let is_right = (from..=to).contains(&first);
        assert_eq!(is_right, label["id"] != NEEDS_UNDERSTANDING, "{label}: {alarms:?}");
    }
}

#[test]
fn in_a_language_that_no_list_knows_no_healthy_run_is_halted_and_most_loops_are_caught() {
    let cases = scan(|messages| encipher(messages, false));
    let (loops, healthy): (Vec<_>, _) =
        cases.iter().partition(|(label, _)| label["label"] == "loop");
    for (label, alarms) in healthy {
        assert!(alarms.iter().all(|alarm| alarm["level"] == "nudge"), "{label}: {alarms:?}");
    }
    let caught = loops.iter().filter(|(_, alarms)| !alarms.is_empty()).count();
    assert!(caught >= 22, "{caught} of {}", loops.len());
}

/// Shifts the letters of every word that is said, and leaves the transcript's structure.
fn encipher(value: &mut Value, is_said: bool) {
    match value {
        Value::String(text) if is_said => *text = shifted(text),
        Value::Array(items) => items.iter_mut().for_each(|item| encipher(item, is_said)),
        Value::Object(fields) => {
            let said = ["content", "text", "reasoning_content", "name", "arguments"];
            fields
                .iter_mut()
                .for_each(|(key, field)| encipher(field, said.contains(&key.as_str())));
        }
        _ => {}
    }
}

/// Ids keep their form, and so do JSON's literals and escapes.
fn shifted(text: &str) -> String {
    let shift = |letter: char| match letter {
        'a'..='m' | 'A'..='M' => char::from(letter as u8 + 13),
        'n'..='z' | 'N'..='Z' => char::from(letter as u8 - 13),
        other => other,
    };
    let mut is_escaped = false;
    let shift_word = |piece: &str| {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        let stays = std::mem::replace(&mut is_escaped, piece.ends_with('\\'))
            || word.contains(|c: char| c.is_ascii_digit())
            || ["true", "false", "null"].contains(&word);
        if stays { piece.to_owned() } else { piece.chars().map(shift).collect() }
    };
    text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()).map(shift_word).collect()
}
