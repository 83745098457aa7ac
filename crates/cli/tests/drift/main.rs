//! `leeway check`, `leeway coverage` and `leeway scan --drift`, run as a user runs them.

mod embeddings;
mod endpoint;

use std::fs;
use std::process::Command;

use leeway::drift::Check;
use leeway::{Json, Supervisor};
use serde_json::{Value, json};
use tempfile::TempDir;

const KEY: &str = "sk-not-a-real-key";

/// A folder with a `leeway.toml` and a store.
struct Project(TempDir);

#[derive(Debug)]
struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Project {
    fn new(toml: &str) -> Self {
        let project = Self(TempDir::new().expect("a temporary folder"));
        project.write("leeway.toml", toml);
        project
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).expect("a file");
    }

    fn store(&self) -> String {
        format!("sqlite:///{}", self.0.path().join("store.db").display())
    }

    fn run(&self, arguments: &[&str]) -> Outcome {
        let mut command = Command::new(env!("CARGO_BIN_EXE_leeway"));
        command.args(arguments).current_dir(&self.0).env_remove("LEEWAY_CONFIG");
        command.env("LEEWAY_STORE", self.store()).env("EMBEDDINGS_KEY", KEY);
        let output = command.output().expect("the command runs");
        let text = |bytes| String::from_utf8(bytes).expect("text");
        Outcome {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    fn check(&self, ground: &str, goal: &str) -> Outcome {
        self.run(&["check", "--json", "--against", ground, "--goal", goal])
    }
}

impl Outcome {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {self:?}"))
    }
}

#[test]
fn check_prints_the_verdict_and_exits_by_it() {
    let project = Project::new("");
    let drifted = project.check("build a parser", "write a poem");
    let verdict = drifted.json();
    assert_eq!((drifted.code, &verdict["reason"]), (Some(1), &json!("goal-drift")));
    assert_eq!((&verdict["phi"], &verdict["ground_score"]), (&json!(0.5), &json!(0.333)));
    assert_eq!(project.check("build a parser", "building parsers").code, Some(0));
    assert_eq!(project.check(" ", "building parsers").code, Some(2));
    assert!(project.run(&["check", "--goal", "x"]).stdout.starts_with("on track: grounded"));
}

#[test]
fn check_heeds_the_settings_unless_it_is_told_to_judge_as_published() {
    let project = Project::new("[drift]\ngoal_min = 0.9");
    let arguments = ["check", "--against", "build the JSON parser", "--goal", "build the parser"];
    assert_eq!(project.run(&arguments).code, Some(1));
    assert_eq!(project.run(&[&arguments[..], &["--published"]].concat()).code, Some(0));
}

#[test]
fn a_goal_cannot_steer_the_terminal() {
    let shown = Project::new("").run(&["check", "--against", "a\u{1b}[2J\u{202e}b", "--goal", "c"]);
    assert!(shown.stdout.contains("[2J") && !shown.stdout.contains(['\u{1b}', '\u{202e}']));
}

#[test]
fn coverage_exits_2_with_no_runs_1_below_half_and_0_from_half() -> anyhow::Result<()> {
    let project = Project::new("");
    assert!(project.run(&["coverage"]).stderr.contains("there is no store"));
    let supervisor = Supervisor::builder().store(project.store()).build()?;
    assert_eq!(project.run(&["coverage"]).code, Some(2));
    let session = supervisor.session("monday")?;
    session.start("ship it")?;
    session.feed(&Json::of(&json!({"name": "build", "error": "no such file"}))?)?;
    let below = project.run(&["coverage"]);
    assert!(below.stdout.contains("1        0         1        1        0%  monday"), "{below:?}");
    assert_eq!(below.code, Some(1));
    session.check(&Check::new("ship it"))?;
    let enough = project.run(&["coverage", "--json", "monday"]);
    assert_eq!((enough.code, &enough.json()["coverage"]), (Some(0), &json!(0.5)));
    assert_eq!(project.run(&["coverage", "tuesday"]).code, Some(2));
    Ok(())
}

#[test]
fn the_demo_brings_a_drifting_agent_back() {
    let shown = Project::new("").run(&["demo"]).stdout;
    assert!(
        shown.contains("drifting: goal-drift") && shown.contains("5 steps · 1 drift"),
        "{shown}"
    );
}
