//! The commands that give orders, and the manual's examples of them.

#![cfg(test)]

use std::process::Command;

use leeway::Supervisor;
use leeway::config::Config;
use tempfile::TempDir;

struct Desk(TempDir);

impl Desk {
    /// With the run `refund-41`, which has the label `tenant=acme`.
    fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        let supervisor = Supervisor::builder().config(Config::default()).store(desk.store());
        let run = supervisor.build().unwrap().run("refund-41").labels([("tenant", "acme")]);
        run.open().unwrap().detach().unwrap();
        desk
    }

    fn store(&self) -> String {
        format!("sqlite:///{}", self.0.path().join("store.db").display())
    }

    /// Runs a line of shell, which must exit with `code`, and gives all that it printed.
    #[track_caller]
    fn shell(&self, line: &str, code: i32) -> String {
        let line = format!("leeway() {{ \"$LEEWAY\" \"$@\"; }}; {line}");
        let mut shell = Command::new("/bin/sh");
        shell.args(["-ec", &line]).current_dir(&self.0).env_clear();
        shell.env("LEEWAY", env!("CARGO_BIN_EXE_leeway")).env("LEEWAY_STORE", self.store());
        let output = shell.env("USER", "ann").output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{line}\n{said}");
        said
    }
}

#[test]
fn the_manuals_commands_work() {
    let desk = Desk::new();
    let blocks = include_str!("../../../../docs/concepts/control.md").split("```sh\n").skip(1);
    let blocks = blocks.map(|rest| rest.split_once("```").unwrap().0);
    let said = blocks.filter(|it| it.starts_with("leeway")).map(|block| desk.shell(block, 0));
    assert!(said.collect::<String>().contains("Lifted order 1: ann paused run refund-41"));
}

#[test]
fn resuming_a_run_says_what_still_holds_it() {
    let desk = Desk::new();
    desk.shell("leeway pause refund-41; leeway stop --label tenant=acme --by bob --why fraud", 0);
    let stop = "order 2: bob stopped runs with tenant=acme (fraud)";
    assert!(desk.shell("leeway resume refund-41", 1).ends_with(&format!("in force: {stop}\n")));
    assert!(desk.shell("leeway show refund-41", 0).contains(&format!("It is stopped by {stop}")));
    let listing = desk.shell("leeway runs", 0);
    assert!(listing.contains("  tenant=acme\n") && listing.contains("bob stopped"), "{listing}");
    assert!(desk.shell("leeway resume --all", 0).contains(stop));
    desk.shell("leeway withdraw 2 --why 'a false alarm'", 0);
    assert_eq!(desk.shell("leeway orders", 0), "No orders.\n");
    let history = desk.shell("leeway orders --history", 0);
    assert!(history.ends_with("ann lifted order 2 for runs with tenant=acme (a false alarm)\n"));
}

#[test]
fn bad_input_is_named_and_a_message_cannot_steer_the_terminal() {
    let desk = Desk::new();
    let cases = [
        ("leeway pause", "required"),
        ("leeway pause refund-41 --all", "cannot be used with"),
        ("leeway stop --label tenant", "NAME=VALUE"),
        ("leeway tell refund-41", "and then the message"),
        ("leeway tell --all refund-41 hello", "and then the message"),
        ("leeway withdraw 9", "no order 9 is in force"),
        ("USER= leeway pause --all", "--by NAME"),
        ("leeway pause --all --store sqlite:///typo.db", "there is no store at"),
    ];
    for (line, cause) in cases {
        assert!(desk.shell(line, 2).contains(cause), "{line}");
    }
    let said =
        desk.shell("leeway tell refund-14 '\u{1b}[2J'; leeway orders; leeway orders --json", 0);
    assert!(said.contains("there is no run `refund-14`") && !said.contains('\u{1b}'), "{said}");
}
