//! Remembers which lines a run has recently written or been shown.

use std::collections::HashSet;
use std::hash::BuildHasherDefault;
use std::sync::Arc;

use crate::loops::text::IdentityHasher;

/// A generation is retired once it has this many lines or this many steps.
const LINES: usize = 3_000;
const STEPS: usize = 48;

type Hashes = HashSet<u32, BuildHasherDefault<IdentityHasher>>;

/// Two generations of line hashes. Forgetting makes an old line look new, which raises no alarm.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    young: Hashes,
    old: Arc<Hashes>,
    steps: usize,
}

impl Seen {
    /// Remembers a line, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, line: u64) -> bool {
        let line = line as u32;
        self.young.insert(line) && !self.old.contains(&line)
    }

    pub fn weight(&self) -> usize {
        6 * (self.young.capacity() + self.old.capacity())
    }

    /// Marks the start of a call or a result. Nothing is forgotten in the middle of one.
    pub fn age(&mut self) {
        self.steps += 1;
        if self.young.len() >= LINES || self.steps >= 2 * STEPS {
            let next = Hashes::with_capacity_and_hasher(self.young.len(), Default::default());
            self.old = Arc::new(std::mem::replace(&mut self.young, next));
            self.steps = 0;
        }
    }
}
