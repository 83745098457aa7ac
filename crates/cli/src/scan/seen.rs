//! Recognises the calls and replies that a resumed or forked session copies from an earlier log.

use std::collections::HashSet;
use std::time::Duration;

/// The ids and times that have been met.
#[derive(Default)]
pub struct Seen(HashSet<(String, Duration)>);

impl Seen {
    /// Notes an entry, and says whether it was met before. One that lacks an id or a time never was.
    pub fn is_a_copy(&mut self, id: &str, at: Option<Duration>) -> bool {
        !id.is_empty() && at.is_some_and(|at| !self.0.insert((id.to_owned(), at)))
    }
}
