//! Agents' logs, read through [`Scanner`].

mod claude_code;
mod codex;
mod every_format;
mod gemini;
mod otel;
mod time;
mod trajectories;
mod writers;

use leeway_core::loops::Detector;
use leeway_formats::{Found, Scanned, Scanner};
use serde_json::Value;

/// Repeating a step this often is a loop under any tuning.
const BLATANT: usize = 12;

fn find(lines: &[String]) -> Vec<Found> {
    let detector = Detector::default();
    let mut scanner = Scanner::new(&detector);
    let read = |(line, number): (&String, _)| scanner.read(line.as_bytes(), number);
    let mut found: Vec<_> = lines.iter().zip(1..).flat_map(read).collect();
    found.extend(scanner.finish());
    found
}

/// The runs in a file with a record on each line, which must have no faults.
fn runs(records: &[Value]) -> Vec<Scanned> {
    let run = |found| match found {
        Found::Run(run) => run,
        other => panic!("{other:?}"),
    };
    find(&records.iter().map(Value::to_string).collect::<Vec<_>>()).into_iter().map(run).collect()
}

fn only_run(records: &[Value]) -> Scanned {
    let mut runs = runs(records);
    assert_eq!(runs.len(), 1, "{runs:?}");
    runs.remove(0)
}

/// Each run's id, its number of calls, and whether it loops.
fn outline(records: &[Value]) -> Vec<String> {
    let describe = |run: &Scanned| {
        let verdict = if run.alarms.is_empty() { "" } else { " loops" };
        format!("{} {}{verdict}", run.id.as_deref().unwrap_or("-"), run.calls)
    };
    runs(records).iter().map(describe).collect()
}
