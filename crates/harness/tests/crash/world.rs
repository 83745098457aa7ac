//! What really happened, in a file that Leeway knows nothing of.
//!
//! An operation, such as "pay-3", is something that must happen once, however it is worded.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct World(pub PathBuf);

impl World {
    /// `verb` is "did" or "undid", with an idempotency key, or "got", with the result.
    pub fn note(&self, verb: &str, operation: &str, detail: &str) {
        let mut file = File::options().create(true).append(true).open(&self.0).unwrap();
        file.write_all(format!("{verb} {operation} {detail}\n").as_bytes()).unwrap();
    }

    /// Each verb, operation and detail, in order.
    pub fn notes(&self) -> Vec<[String; 3]> {
        let text = fs::read_to_string(&self.0).unwrap_or_default();
        let fields = |line: &str| line.splitn(3, ' ').map(String::from).collect::<Vec<_>>();
        text.lines().map(|line| fields(line).try_into().unwrap()).collect()
    }

    /// The key of each time that the operation happened and was not undone.
    ///
    /// Only the service behind the idempotent tool drops a request whose key it has seen.
    pub fn standing(&self, operation: &str) -> Vec<String> {
        let mut keys = Vec::new();
        for [verb, _, key] in self.notes().into_iter().filter(|note| note[1] == operation) {
            match verb.as_str() {
                "did" if !(operation.starts_with("put") && keys.contains(&key)) => keys.push(key),
                "undid" => keys.retain(|it| *it != key),
                _ => {}
            }
        }
        keys
    }

    /// What the tool returned, if the call with this key happened.
    pub fn look_up(&self, operation: &str, key: &str) -> Option<String> {
        self.standing(operation).iter().any(|it| it == key).then(|| receipt(operation, key))
    }
}

pub fn receipt(operation: &str, key: &str) -> String {
    format!("receipt for {operation} under {key}")
}

pub fn operation_of(arguments: &leeway::Arguments) -> String {
    arguments.json().member("operation").unwrap().parse().unwrap()
}
