//! Approvals with authority, from the request to the call that acts on the answer.

#![cfg(test)]

mod channels;
mod edits;
mod expiry;
mod people;
mod store;
mod unmade;
mod waiting;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use leeway::config::Config;
use leeway::reviews::Action;
use leeway::{
    Arguments, Builder, Call, Decision, EffectKind, Error, Reply, Review, Run, Supervisor, Tool,
    ToolError,
};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Long enough for anything that is sure to come.
const PATIENCE: Duration = Duration::from_secs(120);

const TWO_OF_FINANCE: &str = r#"
    roles = { finance = ["ann", "bob", "cy"], legal = ["lee"] }

    [[rules]]
    name = "large"
    tool = "refund"
    when = "args.amount > 5000"
    then = "ask"
    description = "Refund {{amount}}?"
    role = "finance"
    people = 2
"#;

/// A store, and the refunds that have been paid.
struct Shop {
    folder: TempDir,
    paid: Arc<Mutex<Vec<u64>>>,
    /// What the next refund fails with.
    fault: Arc<Mutex<Option<ToolError>>>,
}

impl Shop {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), paid: Arc::default(), fault: Arc::default() }
    }

    fn builder(&self, settings: &str) -> Builder {
        let store = format!("sqlite:///{}", self.folder.path().join("store.db").display());
        Supervisor::builder().config(Config::parse(settings).unwrap()).store(store)
    }

    /// Has the store, and no settings or tools, as the command and the console do.
    fn desk(&self) -> Supervisor {
        self.builder("").build().unwrap()
    }

    fn tool(&self) -> Tool {
        let paid = Arc::clone(&self.paid);
        let fault = Arc::clone(&self.fault);
        Tool::new("refund").effect(EffectKind::Irreversible).run(move |arguments: Value, _| {
            fault.lock().unwrap().take().map_or(Ok(()), Err)?;
            paid.lock().unwrap().push(arguments["amount"].as_u64().unwrap());
            Ok("refunded")
        })
    }

    fn worker(&self, settings: &str) -> Supervisor {
        self.builder(settings).tool(self.tool().key(["order"])).build().unwrap()
    }

    fn open(&self, settings: &str) -> Run {
        self.worker(settings).run("r").open().unwrap()
    }

    /// A worker starts, makes the call, and ends.
    fn refund(&self, settings: &str, amount: u64) -> Result<Reply, Error> {
        self.open(settings).dispatch(refund(amount))
    }

    fn decide(&self, review: &Review, decision: Decision, by: &str) -> Result<(), Error> {
        self.desk().decide(&review.id, decision.by(by))
    }

    #[track_caller]
    fn approve(&self, review: &Review, people: &[&str]) {
        for person in people {
            self.decide(review, Decision::Approve, person).unwrap();
        }
    }

    fn progress(&self, review: &Review) -> String {
        self.desk().review(&review.id).unwrap().progress().unwrap()
    }

    fn paid(&self) -> Vec<u64> {
        self.paid.lock().unwrap().clone()
    }
}

fn refund(amount: u64) -> Call {
    Call::new("refund", Arguments::of(&json!({"order": "o1", "amount": amount})).unwrap())
}

fn edit(amount: u64) -> Decision {
    Decision::Edit { action: Action { name: "refund".into(), args: refund(amount).arguments } }
}

fn reject() -> Decision {
    Decision::Reject { message: None }
}

#[track_caller]
fn asked(result: Result<Reply, Error>) -> Review {
    match result {
        Err(Error::NeedsReview(review)) => *review,
        other => panic!("expected a review, and got {other:?}"),
    }
}

#[track_caller]
fn fails<T: std::fmt::Debug>(result: Result<T, Error>, code: &str, words: &str) {
    let error = result.unwrap_err();
    assert!(error.code() == code && error.to_string().contains(words), "{}: {error}", error.code());
}
