//! `leeway audit`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::{Desk, sum};

/// The export of a run with one payment, and the public key.
fn exported(desk: &Desk, paid: u32) -> (String, String) {
    desk.open("r").call("pay", sum(paid)).unwrap();
    let said = desk.expect("audit export r -o r.jsonl", 0, &["Exported 4 events"]);
    let key = said.split_whitespace().last().unwrap().into();
    (fs::read_to_string(desk.0.path().join("r.jsonl")).unwrap(), key)
}

#[test]
fn every_change_to_an_export_is_caught_and_named() {
    let desk = Desk::new();
    let (export, key) = exported(&desk, 120);
    let (forged, _) = exported(&Desk::new(), 499);
    let lines: Vec<_> = export.lines().collect();
    let picked =
        |order: &[usize]| order.iter().map(|&line| lines[line]).collect::<Vec<_>>().join("\n");
    let rewritten = format!("{}\n{}", lines[0], forged.split_once('\n').unwrap().1);
    for (file, fault) in [
        (export.replace(":120}", ":499}"), "line 3: event 1 does not match"),
        (picked(&[0, 1, 3, 4]), "line 3: event 1 does not match"),
        (picked(&[0, 2, 1, 3, 4]), "line 2: event 0 does not match"),
        (picked(&[0, 1, 2, 3]), "has 3 events, and the head was signed for 4"),
        (
            picked(&[0, 1, 2, 3]).replace(r#""length":4"#, r#""length":3"#),
            "does not match its signature",
        ),
        (picked(&[0]), "has 0 events"),
        (picked(&[1, 2, 3, 4]), "line 1 is not a signed head"),
        (export[..export.len() - 9].into(), "line 5 is not an event"),
        (export.replacen('{', r#"{"approved":true,"#, 1), "unknown field `approved`"),
        (String::new(), "the file is empty"),
        (rewritten, "it was rewritten"),
        (forged.clone(), "signed by another key"),
    ] {
        fs::write(desk.0.path().join("changed"), file).unwrap();
        desk.expect(&format!("audit verify changed --public-key {key}"), 1, &[fault]);
    }
    desk.expect("audit verify changed", 0, &["Intact", "give --public-key"]);
    fs::write(desk.0.path().join("newer"), r#"{"leeway_audit":2}"#).unwrap();
    desk.expect("audit verify newer", 2, &["format version 2"]);
    desk.expect("audit verify missing", 2, &["cannot read missing"]);
}

#[test]
fn an_export_of_another_run_is_not_taken_for_the_one_that_is_named() {
    let desk = Desk::new();
    let key = exported(&desk, 120).1;
    let verify = |more| format!("audit verify r.jsonl --public-key {key} --run {more}");
    desk.expect(&verify("r"), 0, &["Intact"]);
    desk.expect(&verify("march"), 1, &["an export of run `r`, and not of `march`"]);
    desk.expect(&verify("R --json"), 1, &[r#""intact":false"#]);
}

#[test]
fn every_time_is_printed_with_its_zone() {
    let desk = Desk::new();
    exported(&desk, 120);
    desk.open("doubtful").call("pay", sum(13)).unwrap_err();
    for line in ["audit verify r.jsonl", "runs", "show r", "review list"] {
        desk.expect(line, 0, &["+05:30"]);
    }
}

#[test]
fn an_export_is_intact_however_it_was_saved_and_with_no_store() {
    let (export, key) = exported(&Desk::new(), 120);
    let auditor = Desk::new();
    let resaved = format!("\u{feff}{}", export.replace('\n', "\r\n\r\n"));
    let utf16 = resaved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [export.into_bytes(), resaved.into_bytes(), utf16] {
        fs::write(auditor.0.path().join("copy"), bytes).unwrap();
        let line = format!("audit verify copy --json --public-key {}", key.to_uppercase());
        auditor.expect(&line, 0, &[r#""intact":true"#]);
    }
    assert_eq!(auditor.0.path().read_dir().unwrap().count(), 1);
}

#[test]
fn the_key_is_private_and_kept_and_no_export_is_written_over() {
    let desk = Desk::new();
    let (export, key) = exported(&desk, 120);
    desk.expect("audit export r", 0, &[export.lines().last().unwrap(), &key]);
    desk.expect("audit export r -o r.jsonl", 2, &["cannot create r.jsonl"]);
    desk.expect("audit export r --key-file r.jsonl", 2, &["is not a signing key"]);
    let folder =
        if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    let file = desk.0.path().join(folder).join("leeway/audit.key");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_verifier_in_the_manual_agrees() {
    let desk = Desk::new();
    let (export, key) = exported(&desk, 120);
    let page = include_str!("../../../../docs/concepts/audit.md");
    let script = page.split_once("```js\n").unwrap().1.split_once("```").unwrap().0;
    fs::write(desk.0.path().join("verify.mjs"), script).unwrap();
    fs::write(desk.0.path().join("changed"), export.replace(":120}", ":499}")).unwrap();
    let passes = |file, key| {
        let node =
            Command::new("node").current_dir(&desk.0).args(["verify.mjs", file, key]).output();
        node.expect("Node.js is installed").status.success()
    };
    let other = exported(&Desk::new(), 120).1;
    assert_eq!(
        [passes("r.jsonl", &key), passes("changed", &key), passes("r.jsonl", &other)],
        [true, false, false]
    );
}
