//! The commands that read ledgers and decide reviews, run on a store that the SDK filled.

#![cfg(test)]

mod audit;
mod keys;
mod reviews;
mod show;

use std::process::Command;

use leeway::config::Config;
use leeway::{EffectKind, Run, Supervisor, Tool};
use serde_json::{Value, json};
use tempfile::TempDir;

struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn store(&self) -> String {
        format!("sqlite:///{}", self.0.path().join("store.db").display())
    }

    /// `pay` needs approval over 500, and loses its connection at exactly 13.
    fn open(&self, run: &str) -> Run {
        let pay = Tool::new("pay").effect(EffectKind::Irreversible);
        let pay = pay.schema(json!({"properties": {"sum": {"type": "number"}}}));
        let pay =
            pay.run(|it: Value, _| if it["sum"] == 13 { Err("reset".into()) } else { Ok(it) });
        let config = Config::parse(
            "interrupt_on.pay = { when = 'sum > 500', description = 'Pay {{sum}}?' }",
        );
        let supervisor =
            Supervisor::builder().config(config.unwrap()).store(self.store()).tool(pay);
        supervisor.build().unwrap().run(run).goal("Pay the bills").open().unwrap()
    }

    fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_leeway"));
        command
            .current_dir(&self.0)
            .env_clear()
            .env("HOME", self.0.path())
            .env("USER", "ann")
            .env("TZ", "IST-5:30")
            .env("LEEWAY_STORE", self.store());
        command
    }

    /// The exit code, and all that was printed.
    fn leeway<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> (i32, String) {
        let output = self.command().args(arguments).output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    /// Runs a command line with no quoting, which must exit with `code` and print each of `parts` in order.
    #[track_caller]
    fn expect(&self, line: &str, code: i32, parts: &[&str]) -> String {
        let (exit, said) = self.leeway(line.split(' '));
        let rest =
            parts.iter().try_fold(said.as_str(), |rest, part| Some(rest.split_once(part)?.1));
        assert!(exit == code && rest.is_some(), "`{line}` exited with {exit}:\n{said}");
        said
    }
}

fn sum(sum: u32) -> Value {
    json!({"sum": sum})
}

#[test]
fn runs_are_listed_newest_first_with_what_needs_a_look() {
    let desk = Desk::new();
    desk.expect("runs", 2, &["there is no store at"]);
    desk.open("old").call("pay", sum(13)).unwrap_err();
    let _open = desk.open("new");
    desk.expect(
        "runs",
        0,
        &[
            "RUN",
            "new  running",
            "old  closed",
            "Pay the bills",
            "1 open review, 1 unknown outcome",
        ],
    );
    desk.expect("runs --limit 1", 0, &["--after=new"]);
    for line in ["runs --json --after=new", "runs --json --unsettled"] {
        let row: Value = serde_json::from_str(&desk.expect(line, 0, &[])).unwrap();
        assert_eq!(json!([row["id"], row["state"], row["unknown"]]), json!(["old", "closed", 1]));
    }
}

#[test]
fn a_tilde_in_the_stores_path_is_the_home_folder_wherever_it_is_named() {
    let desk = Desk::new();
    drop(desk.open("march"));
    let project = desk.0.path().join("project");
    std::fs::create_dir(&project).unwrap();
    std::fs::write(project.join("leeway.toml"), "store = 'sqlite:///~/store.db'").unwrap();
    let runs = || {
        let mut command = desk.command();
        command.env_remove("LEEWAY_STORE").args(["--config", "project/leeway.toml", "runs"]);
        let output = command.output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(runs().contains("march"));
    desk.expect("runs --store sqlite:///~/store.db", 0, &["march"]);
    desk.expect("runs --store sqlite:///$HOME/store.db", 2, &["`$HOME` is not expanded"]);

    std::fs::create_dir(project.join("~")).unwrap();
    std::fs::write(project.join("~/store.db"), "").unwrap();
    assert!(runs().contains("a folder named `~`"));
}

#[test]
fn a_run_is_told_in_order_and_its_text_cannot_steer_the_terminal() {
    let desk = Desk::new();
    let sly = leeway::Json::from_text(&format!(
        "{{\"sum\":\n1, \"memo\": \"\u{202e}\u{9b}{}end\"}}",
        "x".repeat(200)
    ))
    .unwrap();
    for _ in 0..2 {
        desk.open("r").call("pay", &sly).unwrap();
    }
    let story =
        ["2 attempts", "opened", "started", "effect 1, pay", "…", "done", "closed", "replayed"];
    let outputs = [
        desk.expect("show r", 0, &story),
        desk.expect("show r --full", 0, &["xend"]),
        desk.expect("show r --json", 0, &[]),
    ];
    assert!(!outputs.concat().contains(['\u{202e}', '\u{9b}']));
    assert_eq!(outputs[2].lines().flat_map(serde_json::from_str::<Value>).count(), 7);
    desk.expect("show missing", 2, &["there is no run `missing`"]);
}

#[test]
fn the_demo_plays_every_scene_and_leaves_the_users_store_alone() {
    let desk = Desk::new();
    let scenes = [
        "to the model: [Leeway]",
        "It is done.",
        "and is stopped",
        "imported 7000 of 8000 rows",
        "pay inv-1  paid",
        "SIGKILL",
        "pay inv-2  review invoices:1 waits",
        "pay inv-1  not paid again",
        "pay inv-2  not paid again",
        "statement: inv-1, inv-2, inv-3.",
        "git push --force  review fix-login:1 waits",
        "A force-push can overwrite other people's commits.",
        "Force-pushes that reached the shell: 0.",
        "refund A-1017  refunded $40",
        "refund A-1017  not paid again: refunded $40 in chat-monday",
        "Refunds that reached the bank: 1.",
    ];
    desk.expect("demo", 0, &scenes);
    assert_eq!(desk.0.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_second_demo_on_one_store_makes_a_refund_of_its_own() {
    let desk = Desk::new();
    let line = format!("demo --store sqlite:///{}", desk.0.path().join("demo.db").display());
    desk.expect(&line, 0, &["in chat-monday\n", "Refunds that reached the bank: 1."]);
    desk.expect(&line, 0, &["in chat-monday-2\n", "Refunds that reached the bank: 1."]);
}
