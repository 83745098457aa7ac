//! Warnings that traffic gives rise to, each logged once.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

/// Their words come from clients and models, so there could be no end to them.
const MOST: usize = 1_000;
const LONGEST: usize = 512;

#[derive(Default)]
pub(crate) struct Warnings(Mutex<HashSet<String>>);

impl Warnings {
    pub fn once(&self, mut words: String) {
        words.truncate(words.floor_char_boundary(LONGEST));
        let mut given = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if given.len() < MOST && !given.contains(&words) {
            tracing::warn!("{words}");
            given.insert(words);
        }
    }
}
