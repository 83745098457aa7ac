//! What `leeway scan` reads.

#[path = "../../crates/cli/src/scan/records.rs"]
mod records;

use leeway_core::loops::Detector;
use leeway_formats::{Found, Scanner};

use self::records::{MAX_BYTES, Records};

/// Every alarm and every record lies within the file.
pub(crate) fn scan(file: &[u8]) -> bool {
    let detector = Detector::default();
    let mut records = Records::new(file, MAX_BYTES);
    let mut scanner = Scanner::new(&detector);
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
        for alarm in &run.alarms {
            assert!(alarm.began <= alarm.message && alarm.message < run.messages, "{alarm:?}");
            assert!(run.tokens_from(alarm.message) <= run.tokens_from(alarm.began));
        }
    }
    calls > 0
}
