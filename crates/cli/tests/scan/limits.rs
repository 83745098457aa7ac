use std::io::{self, BufRead, BufReader, Read, Write};

use leeway_formats::{MAX_ITEMS, MAX_NESTING};

use crate::{Folder, Outcome, healthy, scan_file, start};

#[test]
fn a_message_may_be_nested_to_the_limit_on_any_line() {
    let run = |depth: usize| {
        let value = format!("{}{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
        format!("{{\"id\": \"deep\", \"messages\": [{{\"role\": \"user\", \"x\": {value}}}]}}\n")
    };
    assert_eq!(scan_file(run(MAX_NESTING).repeat(2)).verdicts(), ["deep", "deep"]);
    for depth in [MAX_NESTING + 1, 100_000] {
        let expected =
            [1, 2].map(|n| format!("runs.jsonl:{n}: the JSON is nested more than 256 levels deep"));
        assert_eq!(scan_file(run(depth).repeat(2)).errors(), expected);
    }
}

#[test]
fn subagents_may_be_nested_to_the_limit() {
    let trajectory = |agents: usize| {
        let opening = r#"{"schema_version":"ATIF-v1.8","steps":[{"source":"agent"}],"subagent_trajectories":["#;
        format!("{}{}", opening.repeat(agents), "]}".repeat(agents))
    };
    assert_eq!(scan_file(trajectory(MAX_NESTING / 2 - 1)).runs().len(), MAX_NESTING / 2 - 1);
    assert!(scan_file(trajectory(MAX_NESTING / 2)).errors()[0].ends_with("256 levels deep"));
}

#[test]
fn a_list_may_be_as_long_as_the_limit() {
    let run =
        |blocks: usize| format!(r#"[{{"role":"user","content":[{}0]}}]"#, "0,".repeat(blocks - 1));
    let outcome = scan_file([run(MAX_ITEMS), run(MAX_ITEMS + 1)].join("\n"));
    assert_eq!(outcome.verdicts(), ["runs.jsonl"]);
    assert_eq!(outcome.errors(), ["runs.jsonl:2: a list has more than 1000000 entries"]);
}

#[test]
fn a_record_over_the_size_limit_costs_only_itself() {
    let folder = Folder::new();
    let mut child = start(folder.0.path(), &["--json"], &[]);
    let stdin = child.stdin.as_mut().unwrap();
    io::copy(&mut io::repeat(b'x').take(512 << 20), stdin).unwrap();
    writeln!(stdin, "\n{}", healthy("a")).unwrap();
    let outcome = Outcome::of(child);
    assert_eq!(outcome.errors(), ["stdin:1: larger than the limit of 512 MiB"]);
    assert_eq!(outcome.verdicts(), ["a"]);
}

#[test]
#[cfg(target_os = "linux")]
fn memory_follows_the_largest_run_and_not_the_file() {
    const RUN_KIB: usize = 512;
    let padding = "x".repeat(RUN_KIB << 10);
    let transcript = |_| format!(r#"{{"tools":"{padding}","messages":[]}}"#);
    let session = |n| {
        let message = format!(
            r#"{{"role":"assistant","content":[{{"type":"tool_use","input":"{padding}"}}]}}"#
        );
        format!(r#"{{"type":"assistant","sessionId":"{n}","message":{message}}}"#)
    };
    for record in [&transcript as &dyn Fn(usize) -> String, &session] {
        let folder = Folder::new();
        let mut child = start(folder.0.path(), &["--json"], &[]);
        let mut stdin = child.stdin.take().unwrap();
        let mut reports = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut peak_kib_after = |runs: std::ops::Range<usize>| {
            runs.clone().for_each(|n| writeln!(stdin, "{}", record(n)).unwrap());
            // A session is reported only when the next one begins.
            assert_eq!(reports.by_ref().take(runs.len() - 1).count(), runs.len() - 1);
            let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
            let peak =
                status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
            peak.unwrap().parse::<usize>().unwrap()
        };
        let early = peak_kib_after(0..4);
        let late = peak_kib_after(4..36);
        assert!(late < early + 8 * RUN_KIB, "{early} KiB grew to {late}");
        drop(stdin);
        assert!(child.wait().unwrap().success());
    }
}
