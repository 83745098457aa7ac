//! A fault is reported with its place and cause, and the rest is still scanned.

use crate::sources::{gzip, zstd};
use crate::{Folder, SESSION, healthy, scan_file, scan_stdin, stuck};

#[test]
fn a_bad_line_costs_only_itself_wherever_it_is() {
    let faults: [(&[u8], &str); 7] = [
        (b"not JSON", "not valid JSON"),
        (br#"{"id": "cut", "messages": [{"role": "us"#, "it ends too early"),
        (br#"{"id": "cut", "messages": ["#, "it ends too early"),
        (b"{\"id\": \"caf\xE9\", \"messages\": []}", "not UTF-8"),
        (br#"{"id": "none"}"#, "no `messages` list"),
        (br#"{"id": "odd", "messages": [{"role": "user"}, 3]}"#, "message 1 is not an object"),
        (br#"{"id": "odd", "messages": [{"role": "narrator"}]}"#, "message 0 has no `role`"),
    ];
    let good = [stuck("a"), healthy("b")].map(|run| run.to_string());
    for ((bad, cause), place) in faults.into_iter().flat_map(|f| [0, 1, 2].map(|place| (f, place)))
    {
        let mut lines = good.each_ref().map(String::as_bytes).to_vec();
        lines.insert(place, bad);
        let outcome = scan_file(lines.join(&b'\n'));
        assert_eq!(outcome.verdicts(), ["a!", "b"], "{outcome:?}");
        let [error] = outcome.errors()[..] else { panic!("{outcome:?}") };
        assert!(error.starts_with(&format!("runs.jsonl:{}: ", place + 1)), "{error}");
        assert!(error.contains(cause), "{error}");
        assert_eq!(outcome.code, Some(2));
    }
}

#[test]
fn a_fault_in_a_laid_out_document_is_given_its_own_line() {
    let outcome = scan_file("\n{\n  \"messages\": [\n\n    {\"role\": user}\n  ]\n}\n");
    assert!(
        matches!(outcome.errors()[..], [error] if error.starts_with("runs.jsonl:5: not valid"))
    );
}

#[test]
fn a_damaged_line_inside_a_log_is_reported_and_the_run_goes_on() {
    let outcome = scan_file(SESSION.replacen('\n', "\n{\"type\":\"user\",\n", 1));
    assert!(
        matches!(outcome.errors()[..], [error] if error.starts_with("runs.jsonl:2: not valid"))
    );
    assert_eq!(outcome.runs()[0]["calls"], 14);
}

#[test]
fn a_long_stretch_of_bad_lines_ends_in_one_range() {
    let scan = |lines| scan_file(format!("{}{}", "prose\n".repeat(lines), healthy("a")));
    assert!(scan(10).errors()[9].starts_with("runs.jsonl:10: not valid JSON"));
    assert_eq!(scan(10).errors().len(), 10);
    assert_eq!(scan(11).errors()[10..], ["runs.jsonl:11: 1 more record could not be read"]);
    assert_eq!(scan(500).errors()[10..], ["runs.jsonl:11-500: 490 more records could not be read"]);
    assert_eq!(scan(500).verdicts(), ["a"]);
}

#[test]
fn an_archive_that_is_cut_short_gives_the_runs_before_the_cut() {
    for pack in [gzip, zstd] {
        let mut bytes = [stuck("a"), stuck("b")].map(|run| pack(&format!("{run}\n"))).concat();
        bytes.truncate(bytes.len() * 3 / 4);
        let outcome = scan_file(bytes);
        assert_eq!(outcome.verdicts(), ["a!"]);
        assert!(matches!(outcome.errors()[..], [error] if error.starts_with("runs.jsonl:2: ")));
    }
}

#[test]
fn each_path_that_holds_no_run_is_named() {
    let folder = Folder::new()
        .with("empty.json", " \n")
        .with("other.json", r#"{"name": "left-pad"}"#)
        .with("docs/notes.md", "")
        .with("good.json", healthy("a").to_string());
    let outcome =
        folder.scan(&["--json", "gone.json", "empty.json", "other.json", "docs", "good.json"]);
    let expected =
        ["gone.json: ", "empty.json: it is empty", "other.json: no `messages`", "docs: no file"];
    assert_eq!(outcome.errors().len(), expected.len());
    for (error, start) in outcome.errors().into_iter().zip(expected) {
        assert!(error.starts_with(start), "{error}");
    }
    assert_eq!((outcome.verdicts(), outcome.code), (vec!["a".into()], Some(2)));
    assert_eq!(scan_stdin(&[], b"").errors(), ["stdin: it is empty"]);
}

#[test]
fn finding_no_run_at_all_is_not_a_clean_bill() {
    let outcome = Folder::new().with("package.json", "{}").scan(&["."]);
    assert!(outcome.errors()[0].starts_with("found no run"));
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(2), ""));
}
