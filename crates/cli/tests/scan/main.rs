//! `leeway scan`, run as a user runs it.

mod agents;
mod bad_input;
mod chains;
mod docs;
mod judge;
mod limits;
mod money;
mod report;
mod shapes;
mod sources;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// A Claude Code session that makes one failing call 14 times.
const SESSION: &str = include_str!("session.jsonl");

/// Chat messages in which `tool` is called `times` times and always gives `result`.
fn repeating(tool: &str, result: &str, times: usize) -> Vec<Value> {
    let turn = |n| {
        let call = json!({"id": format!("c{n}"), "function": {"name": tool, "arguments": "{}"}});
        [
            json!({"role": "assistant", "content": null, "tool_calls": [call]}),
            json!({"role": "tool", "tool_call_id": format!("c{n}"), "content": result}),
        ]
    };
    let task = json!({"role": "user", "content": "Find the café's refund policy."});
    [task].into_iter().chain((0..times).flat_map(turn)).collect()
}

fn stuck(id: &str) -> Value {
    json!({"id": id, "messages": repeating("search", "No results for “café”.", 20)})
}

fn healthy(id: &str) -> Value {
    json!({"id": id, "messages": repeating("search", "Refunds take a week.", 1)})
}

/// A folder to put files in and to scan from.
struct Folder(TempDir);

#[derive(Debug)]
struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().expect("a temporary folder"))
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
        fs::write(path, content).expect("a file");
        self
    }

    fn scan(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(start(self.0.path(), arguments, &[]))
    }
}

fn start(folder: &Path, arguments: &[&str], variables: &[(&str, &str)]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_leeway"));
    command.arg("scan").args(arguments).current_dir(folder);
    command.env_clear().envs(variables.iter().copied());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().expect("leeway starts")
}

/// Scans one file, `runs.jsonl`, with `--json`.
fn scan_file(content: impl AsRef<[u8]>) -> Outcome {
    Folder::new().with("runs.jsonl", content).scan(&["--json", "runs.jsonl"])
}

fn scan_stdin(arguments: &[&str], input: &[u8]) -> Outcome {
    let folder = Folder::new();
    let mut child = start(folder.0.path(), arguments, &[]);
    child.stdin.as_mut().expect("a pipe").write_all(input).expect("leeway reads");
    Outcome::of(child)
}

impl Outcome {
    fn of(child: Child) -> Self {
        let output = child.wait_with_output().expect("leeway ends");
        let text = |bytes| String::from_utf8(bytes).expect("UTF-8");
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    fn runs(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).expect("a line of JSON"))
            .collect()
    }

    /// Each run's id, followed by `!` if it has alarms.
    fn verdicts(&self) -> Vec<String> {
        let verdict = |run: &Value| {
            let mark = if run["alarms"] == json!([]) { "" } else { "!" };
            format!("{}{mark}", run["id"].as_str().expect("an id").replace('\\', "/"))
        };
        self.runs().iter().map(verdict).collect()
    }

    fn errors(&self) -> Vec<&str> {
        self.stderr.lines().map(|line| line.strip_prefix("error: ").expect("an error")).collect()
    }
}
