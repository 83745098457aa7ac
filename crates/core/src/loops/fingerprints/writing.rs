//! The lines that a call writes, and how many of them the run has seen before.

use super::{Seen, readable};
use crate::loops::text::{Line, lines, mix};

/// How many of a call's numbers and lines are kept, to recognise them later.
const KEPT: usize = 8;
/// A shorter line may be in any result.
const TELLING_BYTES: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Writing {
    /// Whether a name in it is one seen before with another number.
    pub renumbered: bool,
    pub(super) lines: usize,
    new_lines: usize,
    /// Whether any line is new, if only in its numbers.
    pub(super) has_changed: bool,
    /// Those of each value's first line.
    pub(super) numbers: Vec<f64>,
    /// The lines after those.
    body: Vec<u64>,
}

impl Writing {
    /// Remembers a value's lines. Returns how many it has, and a hash of them without their numbers.
    pub(super) fn add(&mut self, text: &str, seen: &mut Seen) -> (usize, u64) {
        let (parts, middle) = readable(text);
        let mut count = 0;
        let mut shape = middle.unwrap_or(0);
        for text in parts.into_iter().flat_map(lines) {
            let line = Line::of(text);
            let new = seen.insert(line.exact);
            let new_shape = seen.insert(!line.shape);
            shape = mix(shape, line.shape);
            self.new_lines += usize::from(new_shape);
            self.has_changed |= new;
            if count == 0 {
                self.renumbered |= line.numbered_name && new && !new_shape;
                self.numbers.extend(line.numbers().iter().take(KEPT - self.numbers.len()));
            } else if self.body.len() < KEPT && text.trim_ascii().len() >= TELLING_BYTES {
                self.body.push(line.exact);
            }
            count += 1;
        }
        self.lines += count;
        (count, shape)
    }

    /// Counts a value that is not read, and so may be new.
    pub(super) fn add_unread(&mut self) {
        self.new_lines += 1;
        self.has_changed = true;
    }

    /// Whether two thirds of its lines were written or seen before.
    pub fn is_mostly_old(&self) -> bool {
        3 * self.new_lines <= self.lines
    }

    /// Whether nine in ten were.
    pub fn is_nearly_all_old(&self) -> bool {
        10 * self.new_lines <= self.lines
    }

    /// Whether every line was, but for its numbers.
    pub fn is_all_old(&self) -> bool {
        self.new_lines == 0
    }

    /// How many of its lines it can recognise in a result.
    pub(super) fn known_lines(&self) -> usize {
        self.body.len()
    }

    /// Whether a line of a result has one number, and the call holds that.
    pub(super) fn supplies_number(&self, line: &Line) -> bool {
        matches!(line.numbers(), [only] if self.numbers.contains(only))
    }

    /// Whether a line of a result is one that the call wrote.
    pub(super) fn supplies_line(&self, line: &Line) -> bool {
        self.body.contains(&line.exact)
    }
}
