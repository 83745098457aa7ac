//! `leeway review`, with no settings of its own, on reviews that need people of a role.

#![cfg(test)]

use std::process::Command;

use leeway::config::Config;
use leeway::{EffectKind, Error, Reply, Supervisor, Tool};
use serde_json::{Value, json};
use tempfile::TempDir;

const SETTINGS: &str = r#"
    roles = { finance = ["ann", "bob"], board = ["eve"] }

    [[rules]]
    name = "large-refunds"
    tool = "refund"
    then = "ask"
    role = "finance"
    people = 2
    expires_secs = 86400
    on_expiry = "escalate"
    escalate_to = "board"
"#;

struct Desk(TempDir);

impl Desk {
    fn store(&self) -> String {
        format!("sqlite:///{}", self.0.path().join("store.db").display())
    }

    fn refund(&self) -> Result<Reply, Error> {
        let tool = Tool::new("refund").effect(EffectKind::Irreversible).run(|it: Value, _| Ok(it));
        let builder = Supervisor::builder().config(Config::parse(SETTINGS).unwrap()).tool(tool);
        builder
            .store(self.store())
            .build()?
            .run("r")
            .open()?
            .call("refund", json!({"amount": 9000}))
    }

    /// Runs a command line with no quoting, which must exit with `code` and print each of `parts`.
    #[track_caller]
    fn expect(&self, line: &str, code: i32, parts: &[&str]) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_leeway"));
        command.current_dir(&self.0).env_clear().env("HOME", self.0.path());
        let output =
            command.env("LEEWAY_STORE", self.store()).args(line.split(' ')).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let has_all = parts.iter().all(|part| said.contains(part));
        assert!(output.status.code() == Some(code) && has_all, "`{line}` said:\n{said}");
        said
    }
}

#[test]
fn the_list_says_who_has_approved_and_who_still_must() {
    let desk = Desk(TempDir::new().unwrap());
    desk.refund().unwrap_err();
    let terms = ["large-refunds", "needs 2 people in `finance` (ann, bob)", "`board` (eve), from"];
    desk.expect("review list", 0, &terms);
    desk.expect("review approve r:1 --by eve", 2, &["eve is not in the role `finance`"]);
    desk.expect("review approve r:1 --by Ann", 0, &["stays open: approved by Ann; still needs 1"]);
    desk.expect("review approve r:1 --by ann", 2, &["would not count"]);
    let open: Value = serde_json::from_str(&desk.expect("review list --json", 0, &[])).unwrap();
    assert_eq!(open["approved_by"][0]["by"], "Ann");
    assert_eq!(open["still_needed"][0]["role"], json!({"name": "finance", "members": ["bob"]}));

    desk.expect(r#"review edit r:1 --by bob --args {"amount":5}"#, 0, &["The others are asked"]);
    desk.refund().unwrap_err();
    desk.expect(
        "review list",
        0,
        &[r#"refund {"amount":5}"#, "review 1, whose", "approved by bob"],
    );
    desk.expect("review approve r:2 --by ann", 0, &["Review r:2: approved."]);
    assert_eq!(desk.refund().unwrap().result.text(), r#"{"amount":5}"#);
    assert_eq!(desk.expect("review list", 0, &[]), "0 open reviews.\n");
}

#[test]
fn a_call_that_was_approved_and_never_made_is_listed_until_it_is_dismissed() {
    let desk = Desk(TempDir::new().unwrap());
    desk.refund().unwrap_err();
    desk.expect("review approve r:1 --by ann", 0, &[]);
    desk.expect("review approve r:1 --by bob", 0, &[]);
    desk.expect("review list", 0, &["0 open reviews", "1 approved call not made"]);
    desk.expect("review list --unmade --run r", 0, &["by ann, bob", "9000", "dismiss r:1"]);
    desk.expect("forget --older-than 1", 0, &["Kept 1 run with an approved call"]);
    desk.expect("review dismiss r:1 --by bob --why paid-by-hand", 0, &["r:1: dismissed"]);
    assert_eq!(desk.expect("review list --unmade --json", 0, &[]), "");
    assert_eq!(desk.refund().unwrap_err().code(), "needs_review");
}
