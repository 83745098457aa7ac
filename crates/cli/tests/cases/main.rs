//! Transcripts with the mechanisms of public bug reports against other loop detectors: loops that
//! they missed, and healthy runs that they stopped. Each label names its report.

use std::process::Command;

use serde_json::Value;

fn values(lines: &[u8]) -> Vec<Value> {
    let values = serde_json::Deserializer::from_slice(lines).into_iter();
    values.collect::<Result<_, _>>().expect("JSON Lines")
}

#[test]
fn each_loop_is_caught_in_time_and_no_healthy_run_raises_an_alarm() {
    let mut scan = Command::new(env!("CARGO_BIN_EXE_leeway"));
    let scanned = scan.args(["scan", "--json", "tests/cases/cases.jsonl"]).output().unwrap();
    let (reports, labels) = (values(&scanned.stdout), values(include_bytes!("labels.jsonl")));
    assert_eq!((reports.len(), labels.len()), (26, 26));
    for (report, label) in reports.iter().zip(&labels) {
        assert_eq!(report["id"], label["id"]);
        let first_alarm = report["alarms"][0]["message"].as_u64();
        let [from, to] = [0, 1].map(|end| label["window"][end].as_u64());
        assert_eq!(label["label"] == "loop", first_alarm.is_some(), "{report}");
        assert!((from..=to).contains(&first_alarm), "{report}");
    }
}
