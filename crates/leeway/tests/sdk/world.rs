//! A folder with a store, and a file in which tools leave their effects for the tests to count.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use leeway::config::Config;
use leeway::{
    Arguments, Builder, Call, Context, EffectKind, Error, Json, Reply, Review, Run, Supervisor,
    Tool, ToolError,
};
use serde_json::{Value, json};
use tempfile::TempDir;

const FOLDER: &str = "LEEWAY_TEST_WORLD";

#[derive(Clone)]
pub struct World {
    pub folder: PathBuf,
    /// None in a child, whose parent owns the folder.
    owner: Option<Arc<TempDir>>,
}

impl World {
    pub fn new() -> Self {
        if let Some(folder) = std::env::var_os(FOLDER) {
            return Self { folder: folder.into(), owner: None };
        }
        let owner = TempDir::new().unwrap();
        Self { folder: owner.path().into(), owner: Some(owner.into()) }
    }

    pub fn builder(&self) -> Builder {
        self.configured("")
    }

    pub fn configured(&self, toml: &str) -> Builder {
        let store = format!("sqlite:///{}", self.folder.join("store.db").display());
        Supervisor::builder().config(Config::parse(toml).unwrap()).store(store)
    }

    /// Opens the run "r", with a new supervisor that has these tools.
    pub fn open(&self, tools: impl IntoIterator<Item = Tool>) -> Run {
        open(tools.into_iter().fold(self.builder(), Builder::tool))
    }

    /// Runs `agent` in a process of its own, which gets SIGKILL in mid-call or else at its end.
    ///
    /// That process runs the same test from its start, so this must come before any other effect.
    pub fn killed<T>(&self, agent: impl FnOnce() -> T) {
        if self.owner.is_none() {
            let _still_open = agent();
            kill();
        }
        let test = std::thread::current().name().unwrap().to_owned();
        let mut child = Command::new(std::env::current_exe().unwrap());
        child
            .args(["--exact", &test, "--nocapture"])
            .env(FOLDER, &self.folder)
            .stdout(Stdio::null());
        assert_eq!(child.status().unwrap().signal(), Some(9), "the agent was not killed");
    }

    /// A tool that leaves the line "NAME ARGUMENTS", and returns a receipt for them.
    pub fn tool(&self, name: &str, kind: EffectKind) -> Tool {
        self.tool_then(name, kind, || Ok(()))
    }

    /// The same, with `then` run between the effect and the return.
    pub fn tool_then(
        &self,
        name: &str,
        kind: EffectKind,
        then: impl Fn() -> Result<(), ToolError> + Send + Sync + 'static,
    ) -> Tool {
        let (world, undoer) = (self.clone(), self.clone());
        let tool = Tool::new(name).effect(kind).run(move |arguments: Json, call: &Context| {
            world.leave(format!("{} {arguments}", call.tool()));
            then().map(|()| format!("receipt {arguments}"))
        });
        if kind != EffectKind::Compensatable {
            return tool;
        }
        tool.compensate(move |arguments: Json, _| {
            undoer.leave(format!("undo {arguments}"));
            Ok(())
        })
    }

    pub fn pay(&self) -> Tool {
        self.tool("pay", EffectKind::Irreversible)
    }

    /// A tool whose process is killed once its effect has happened.
    pub fn fatal(&self, name: &str, kind: EffectKind) -> Tool {
        self.tool_then(name, kind, || kill())
    }

    pub fn leave(&self, effect: impl std::fmt::Display) {
        let file = OpenOptions::new().create(true).append(true).open(self.folder.join("effects"));
        file.unwrap().write_all(format!("{effect}\n").as_bytes()).unwrap();
    }

    /// All that has happened, with the punctuation of JSON left out: "pay to:a".
    pub fn effects(&self) -> Vec<String> {
        let text = fs::read_to_string(self.folder.join("effects")).unwrap_or_default();
        text.lines().map(|line| line.replace(['{', '}', '"'], "")).collect()
    }
}

pub fn open(builder: Builder) -> Run {
    builder.build().unwrap().run("r").open().unwrap()
}

pub fn kill() -> ! {
    rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL)
        .unwrap();
    unreachable!("SIGKILL cannot be caught");
}

pub fn call(tool: &str, arguments: &Value) -> Call {
    Call::new(tool, Arguments::of(arguments).unwrap())
}

/// Waits for what another thread is about to bring about.
#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(10));
    assert!((0..3000).any(|_| (pause(), holds()).1), "it never came about");
}

pub fn to(payee: &str) -> Value {
    json!({"to": payee})
}

pub fn receipt(arguments: &Value) -> String {
    format!("receipt {arguments}")
}

#[track_caller]
pub fn code<T: std::fmt::Debug>(result: Result<T, Error>) -> &'static str {
    result.unwrap_err().code()
}

#[track_caller]
pub fn review(result: Result<Reply, Error>) -> Review {
    match result {
        Err(Error::NeedsReview(review)) => *review,
        other => panic!("expected a review, and got {other:?}"),
    }
}

/// Makes a call that must need a review, and answers that.
#[track_caller]
pub fn settle(run: &Run, tool: &str, arguments: &Value, decision: leeway::Decision) {
    let asked = review(run.call(tool, arguments));
    run.supervisor().decide(&asked.id, decision.by("ann")).unwrap();
}
