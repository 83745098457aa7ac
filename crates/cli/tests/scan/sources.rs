//! Files, folders, standard input and compression.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::json;

use crate::{Folder, SESSION, healthy, scan_file, scan_stdin, stuck};

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).expect("gzip")
}

pub fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).expect("zstd")
}

#[test]
fn compression_is_known_by_content_and_may_come_in_pieces() {
    for pack in [gzip, zstd, |text: &str| text.into()] {
        let bytes = [stuck("a"), healthy("b")].map(|run| pack(&format!("{run}\n"))).concat();
        assert_eq!(scan_file(&bytes).verdicts(), ["a!", "b"]);
        assert_eq!(scan_stdin(&["--json"], &bytes).verdicts(), ["a!", "b"]);
        assert_eq!(scan_stdin(&["--json", "-"], &bytes).verdicts(), ["a!", "b"]);
    }
}

#[test]
fn a_folder_is_searched_in_order_whatever_the_case_of_its_extensions() {
    let folder = Folder::new()
        .with("b/deep/RUN.JSON", healthy("2").to_string())
        .with("a.ndjson", stuck("1").to_string())
        .with("c.Jsonl.GZ", gzip(&healthy("3").to_string()))
        .with("d.jsonl.zst", zstd(&healthy("4").to_string()))
        .with("e.json/f.traj", healthy("5").to_string())
        .with("named.txt", healthy("6").to_string());
    let outcome = folder.scan(&["--json", ".", "named.txt"]);
    assert_eq!(outcome.verdicts(), ["1!", "2", "3", "4", "5", "6"]);
    assert_eq!(outcome.stderr, "");
}

#[test]
fn an_agents_folder_is_scanned_with_all_else_that_it_holds() {
    let subagent = SESSION.replace(r#"{"type":"#, r#"{"isSidechain":true,"agentId":"a1","type":"#);
    let folder = Folder::new()
        .with(".claude/projects/-repo/4f1c.jsonl", format!("{SESSION}{{\"type\":\"assis"))
        .with(".claude/projects/-repo/._4f1c.jsonl", [0, 5, 22, 7, 255])
        .with(".claude/projects/-repo/4f1c/subagents/agent-a1.jsonl", subagent)
        .with(".claude/projects/-repo/4f1c/subagents/agent-a1.meta.json", r#"{"agentType":"Plan"}"#)
        .with(".claude/projects/-repo/4f1c/tool-results/t.json", r#"[{"type":"text","text":"x"}]"#)
        .with(".claude/projects/-repo/empty.jsonl", "")
        .with(".claude/projects/-repo/titles.jsonl", r#"{"type":"summary","leafUuid":"u"}"#)
        .with(".claude/projects/-repo/memory/MEMORY.md", "# Notes");
    let outcome = folder.scan(&["--json", ".claude/projects"]);
    assert_eq!(outcome.verdicts(), ["4f1c/a1!", "4f1c!"]);
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(1), ""));
    assert!(
        folder
            .scan(&[".claude"])
            .stdout
            .ends_with("Passed over 3 files with no transcript or log.\n")
    );
}

#[test]
fn a_folder_with_one_openhands_event_in_each_file_is_one_run() {
    let event = |n: usize| match n % 2 {
        0 => json!({"id": n, "source": "agent", "action": "run", "args": {"command": "make"}}),
        _ => json!({"source": "agent", "observation": "run", "cause": n - 1,
            "content": "make: no rule", "extras": {}}),
    };
    let folder = (0..24).fold(Folder::new(), |folder, n| {
        folder
            .with(&format!("a/events/{n}.json"), event(n).to_string())
            .with(&format!("b/events/event-{n:05}-x.json"), format!("\n{:#}", event(n)))
    });
    let folder = folder.with("a/event_cache/0-25.json", json!([event(0), event(1)]).to_string());
    let outcome = folder.scan(&["--json", "a", "b"]);
    assert_eq!(outcome.verdicts(), ["a/events!", "b/events!"]);
    let runs = outcome.runs();
    assert_eq!([&runs[0]["results"], &runs[1]["results"]], [12, 12]);
    assert_eq!(runs[0]["alarms"], runs[1]["alarms"]);
}

#[test]
fn a_file_scanned_on_all_cores_reads_as_it_does_line_by_line() {
    let record = |n: usize| match n % 7 {
        0 | 1 | 5 => stuck(&n.to_string()).to_string(),
        2 | 6 => healthy(&n.to_string()).to_string(),
        3 => r#"{"id": "no messages"}"#.into(),
        _ => r#"{"id": "damaged", "messages": [}"#.into(),
    };
    let lines = (0..70).map(record).collect::<Vec<_>>().join("\n");
    let batched = scan_file(lines.as_bytes());
    let piped = scan_stdin(&["--json"], lines.as_bytes());
    assert_eq!((batched.verdicts().len(), batched.errors().len()), (50, 20));
    assert_eq!(batched.verdicts(), piped.verdicts());
}
