//! Drift in the SDK, on a real SQLite store.

mod acting;
mod checks;
mod judge;
mod sessions;

use leeway::config::Config;
use leeway::{Arguments, Builder, Call, Supervisor};
use tempfile::TempDir;

const GOAL: &str = "build the JSON parser";
const TANGENT: &str = "add a caching layer";

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// A store that any number of supervisors can open.
struct Store(TempDir);

impl Store {
    fn new() -> Self {
        Self(TempDir::new().expect("a temporary folder"))
    }

    fn builder(&self, toml: &str) -> Builder {
        let url = format!("sqlite:///{}", self.0.path().join("store.db").display());
        Supervisor::builder().config(Config::parse(toml).expect("sound settings")).store(url)
    }

    fn supervisor(&self) -> Supervisor {
        self.builder("").build().expect("a supervisor")
    }
}

fn shell(command: &str) -> Call {
    Call::new("shell", Arguments::of(&serde_json::json!({"command": command})).expect("arguments"))
}
