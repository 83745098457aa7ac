//! Agents' logs, as `leeway scan` and the hooks read them.

#[path = "../../crates/cli/src/scan/records.rs"]
mod records;

use leeway_formats::{Bill, CallEnding, Found, Scanner};

use self::records::{MAX_BYTES, Records};
use crate::prose::questioning_detector;

/// Every alarm and every record lies within the file.
pub(crate) fn scan(file: &[u8]) -> bool {
    let detector = questioning_detector();
    let mut records = Records::new(file, MAX_BYTES);
    let mut scanner = Scanner::new(&detector).keeping_calls();
    let mut found = Vec::new();
    while let Some(record) = records.next().expect("a slice can be read") {
        assert!(record.line < records.line());
        found.extend(scanner.read(&record.text.expect("below the limit"), record.line));
    }
    found.extend(scanner.finish());
    let mut calls = 0;
    for found in found {
        let Found::Run(run) = found else { continue };
        calls += run.calls;
        assert!(run.kept_calls.iter().all(|call| call.message < run.messages));
        if let Some(call) = run.kept_calls.first() {
            read_as_a_hook(&String::from_utf8_lossy(file), &call.tool, &call.id);
        }
        for alarm in &run.alarms {
            assert!(alarm.began <= alarm.message && alarm.message < run.messages, "{alarm:?}");
            assert!(run.tokens_from(alarm.message) <= run.tokens_from(alarm.began));
        }
    }
    calls > 0
}

fn read_as_a_hook(log: &str, tool: &str, id: &str) {
    Bill::in_lines(log);
    CallEnding::in_claude_code(log, id);
    CallEnding::told_in_claude_code(log, id);
    CallEnding::in_codex(log, id);
    CallEnding::has_failed_in_codex(log, id);
    CallEnding::result_in_codex(log, id);
    CallEnding::in_gemini(log, tool, |_| true);
}
