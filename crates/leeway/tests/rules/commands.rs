//! A program's own shell tool, under the preset and under rules about commands.

use std::sync::{Arc, Mutex};

use leeway::config::Preset;
use leeway::policy::Rule;
use leeway::{Error, Json, Supervisor, Tool, ToolError};
use serde_json::{Value, json};

const PULL: &str = "https://github.com/acme/shop/pull/7";

/// A shell that gives its `answers` in turn.
struct Shell {
    supervisor: Supervisor,
    answers: Arc<Mutex<Vec<Result<&'static str, &'static str>>>>,
}

impl Shell {
    fn new(answers: &[Result<&'static str, &'static str>]) -> Self {
        let answers = Arc::new(Mutex::new(answers.to_vec()));
        let left = Arc::clone(&answers);
        let shell = Tool::new("shell")
            .run(move |_: Json, _| left.lock().unwrap().remove(0).map_err(ToolError::from));
        let supervisor = Supervisor::builder()
            .store("memory:")
            .preset(Preset::Coding)
            .rule(Rule::deny("no-clean", "*").unwrap().command("git clean").unwrap())
            .rule(Rule::deny("no-env", "*").unwrap().writes(".env*").unwrap())
            .tool(shell);
        Self { supervisor: supervisor.build().unwrap(), answers }
    }

    fn run(&self, run: &str, command: impl Into<Value>) -> Result<String, Error> {
        let run = self.supervisor.run(run).open()?;
        Ok(run.call("shell", json!({"command": command.into()}))?.text())
    }

    fn answers_left(&self) -> usize {
        self.answers.lock().unwrap().len()
    }
}

#[test]
fn rules_go_by_what_would_run() {
    let shell = Shell::new(&[Ok("found")]);
    let code = |command: Value| shell.run("a", command).unwrap_err().code().to_owned();
    assert_eq!(code(json!("cd app && sudo git clean -fd")), "denied");
    assert_eq!(code(json!(["bash", "-lc", "echo A=1 >> .env.local"])), "denied");
    assert_eq!(code(json!(["git", "-C", "app", "push", "-uf"])), "needs_review");
    assert_eq!(shell.run("b", "grep -r 'git clean' .env").unwrap(), "found");
}

#[test]
fn a_pull_request_is_made_once_across_runs_after_a_failure_that_did_nothing() {
    let shell =
        Shell::new(&[Err("aborted: you must first push the current branch"), Ok(PULL), Ok("")]);
    let create = "gh pr create -R acme/shop --head fix --title 'Fix it'";
    shell.run("a", create).unwrap_err();
    assert_eq!(shell.run("a", create).unwrap(), PULL);
    let repeat =
        shell.run("b", "gh pr create -t 'fix it' -H fix --repo=acme/shop -b More").unwrap_err();
    assert_eq!(repeat.code(), "duplicate");
    assert!(repeat.to_string().contains(PULL), "{repeat}");
    assert_eq!(shell.answers_left(), 1);
}

#[test]
fn an_issue_whose_outcome_is_unknown_goes_to_a_person_and_holds_up_nothing_else() {
    let shell = Shell::new(&[Err("HTTP 502: Bad Gateway"), Ok("clean"), Ok("")]);
    let create = "gh issue create -R acme/shop -t Crash";
    shell.run("a", create).unwrap_err();
    assert_eq!(shell.run("a", "git status").unwrap(), "clean");
    for run in ["a", "b"] {
        assert_eq!(shell.run(run, create).unwrap_err().code(), "needs_review");
    }
    assert_eq!(shell.answers_left(), 1);
}
