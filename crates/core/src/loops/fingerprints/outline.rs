//! The lines at the two ends of a result, where a tool puts its own around what a command printed.

use crate::loops::text::Line;

/// How many lines are kept of each end.
const END_LINES: usize = 5;
/// How many other results a wrapper is learnt from.
const COMPARED: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Outline {
    lines: Vec<Edge>,
    /// Whether the result has more lines than these.
    is_partial: bool,
}

#[derive(Clone, Copy, Debug)]
struct Edge {
    shape: u32,
    bytes: u16,
    has_id: bool,
}

/// What a result has besides the lines that its tool always gives.
#[derive(Clone, Copy, Debug, Default)]
pub struct OwnContent {
    pub bytes: usize,
    pub has_id: bool,
}

impl Outline {
    pub fn of(lines: &[(Line, &str)]) -> Self {
        let edge = |(line, text): &(Line, &str)| Edge {
            shape: line.shape as u32,
            bytes: text.len().try_into().unwrap_or(u16::MAX),
            has_id: line.ids > 0,
        };
        let edges = ends(lines.len()).map(|at| edge(&lines[at])).collect();
        Self { lines: edges, is_partial: lines.len() > 2 * END_LINES }
    }

    /// Learns the wrapper from the tool's other results, newest first: it is the lines that more
    /// than a third of the latest unlike ones have too. `None` if the result is long.
    pub fn body<'a>(&self, others: impl Iterator<Item = &'a Self>) -> Option<OwnContent> {
        if self.is_partial {
            return None;
        }
        let unlike = others.filter(|other| other.is_partial || !other.is_within(self));
        let unlike: Vec<_> = unlike.take(COMPARED).collect();
        let is_wrapper =
            |edge: &Edge| 3 * unlike.iter().filter(|other| other.has(edge)).count() > unlike.len();
        let own = self.lines.iter().filter(|edge| !is_wrapper(edge));
        Some(own.fold(OwnContent::default(), |body, edge| OwnContent {
            bytes: body.bytes + usize::from(edge.bytes),
            has_id: body.has_id || edge.has_id,
        }))
    }

    fn has(&self, edge: &Edge) -> bool {
        self.lines.iter().any(|own| own.shape == edge.shape)
    }

    fn is_within(&self, other: &Self) -> bool {
        self.lines.iter().all(|edge| other.has(edge))
    }
}

/// The places of the lines at each end of so many.
pub fn ends(lines: usize) -> impl Iterator<Item = usize> {
    (0..lines.min(END_LINES)).chain(lines.saturating_sub(END_LINES).max(END_LINES)..lines)
}
