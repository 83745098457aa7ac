//! What is printed, and the exit code.

use std::io::Write;

use serde_json::json;

use crate::{Folder, Outcome, SESSION, healthy, repeating, scan_file, scan_stdin, start, stuck};

#[test]
fn the_exit_code_tells_clean_from_looping_from_unreadable() {
    let clean = healthy("a").to_string();
    let looping = stuck("b").to_string();
    for flags in [&["--json"][..], &[]] {
        let code = |lines: &[&str]| scan_stdin(flags, lines.join("\n").as_bytes()).code;
        assert_eq!(code(&[&clean]), Some(0));
        assert_eq!(code(&[&clean, &looping]), Some(1));
        assert_eq!(code(&[&looping, "{"]), Some(2));
    }
}

#[test]
fn a_logs_alarms_carry_their_lines_and_its_own_token_counts() {
    let run = &scan_file(SESSION).runs()[0];
    let tokens =
        |turns: std::ops::RangeInclusive<u64>| turns.map(|n| 18_060 + 150 * n).sum::<u64>();
    let alarms = run["alarms"].as_array().unwrap();
    let turn = |alarm: &serde_json::Value, field| alarm[field].as_u64().unwrap().div_ceil(2);
    let first = &alarms[0];
    let last = &alarms[alarms.len() - 1];
    assert_eq!(first["line"], first["message"].as_u64().unwrap() + 1);
    assert_eq!(run["tokens"], tokens(1..=14));
    assert_eq!(run["tokens_after_alarm"], tokens(turn(first, "message") + 1..=14));
    assert_eq!(run["tokens_in_loops"], tokens(turn(first, "began")..=turn(last, "message")));
    assert_eq!(run["tokens_estimated"], false);
}

#[test]
fn only_looping_runs_are_described_and_the_costliest_are_named() {
    let run =
        |times| json!({"id": format!("x{times}"), "messages": repeating("ls", "a.txt", times)});
    let file = [1, 20, 50, 30, 40].map(|times| format!("{}\n", run(times))).concat();
    let report = scan_stdin(&[], file.as_bytes()).stdout;
    assert!(
        report.starts_with("stdin:2\n  transcript x20: 20 turns, 20 calls, about "),
        "{report}"
    );
    assert!(report.contains(": 4 looped, and Leeway would have stopped 0.\n"), "{report}");
    // Its last nudge is long before its end.
    assert!(
        report.contains("about 3,520 tokens\n  A loop began at message 1, and took about 3,520")
    );
    let costliest = report.split("Costliest:").nth(1).unwrap().lines();
    let places: Vec<_> = costliest.filter_map(|line| line.trim().split(',').next()).collect();
    assert_eq!(places, ["stdin:3", "stdin:5", "stdin:4"]);
}

#[test]
fn calls_with_no_recorded_results_are_pointed_out() {
    let calls: Vec<_> = SESSION.lines().filter(|line| !line.contains("tool_result")).collect();
    let report = scan_stdin(&[], calls.join("\n").as_bytes()).stdout;
    assert!(report.ends_with("The calls of 1 run were not judged: no results were recorded.\n"));
}

#[test]
fn loop_settings_come_from_flags_and_the_configuration_file() {
    let folder = Folder::new()
        .with("run.json", stuck("a").to_string())
        .with("leeway.toml", "[loops]\nfirst_level = \"stop\"");
    let first_level = |flags: &[&str]| {
        folder.scan(&[flags, &["--json", "run.json"]].concat()).runs()[0]["alarms"][0]["level"]
            .clone()
    };
    assert_eq!(first_level(&[]), "stop");
    assert_eq!(first_level(&["--first-level", "block"]), "block");
}

#[test]
fn escape_sequences_in_a_run_stay_text() {
    let hostile = "wipe\u{1B}[2J\u{1B}]0;title\u{7}\r\u{9B}1m\u{202E}me\u{200B}\u{E0041}";
    let run = json!({"id": hostile, "messages": repeating(hostile, hostile, 20)});
    let folder = Folder::new().with("run.json", run.to_string());
    let steers = |c: char| {
        (c.is_control() && c != '\n') || matches!(c, '\u{202E}' | '\u{200B}' | '\u{E0041}')
    };
    // With colour off, escape sequences would be stripped whoever wrote them.
    let scan = |arguments: &[&str]| {
        Outcome::of(start(folder.0.path(), arguments, &[("CLICOLOR_FORCE", "1")]))
    };

    let outcome = scan(&["run.json", hostile]);
    let shown = outcome.stdout + &outcome.stderr;
    assert!(shown.contains("\u{1B}[1m") && shown.contains(r"wipe\u{1b}[2J"), "{shown}");
    let own = ["0", "1", "2", "31", "33"].map(|style| format!("\u{1B}[{style}m"));
    assert!(!own.iter().fold(shown, |text, style| text.replace(style, "")).contains(steers));

    let json = scan(&["--json", "run.json"]);
    assert!(!json.stdout.contains(steers), "{:?}", json.stdout);
    assert_eq!(json.runs()[0]["id"], hostile);
}

#[test]
fn a_closed_pipe_ends_the_scan_in_silence() {
    let folder = Folder::new();
    let line = format!("{}\n", stuck("a"));
    for flags in [&["--json"][..], &[]] {
        let mut child = start(folder.0.path(), flags, &[]);
        drop(child.stdout.take());
        let stdin = child.stdin.as_mut().unwrap();
        let stopped_reading = (0..10_000).any(|_| stdin.write_all(line.as_bytes()).is_err());
        let outcome = Outcome::of(child);
        assert_eq!((stopped_reading, outcome.code, outcome.stderr.as_str()), (true, Some(2), ""));
    }
}
