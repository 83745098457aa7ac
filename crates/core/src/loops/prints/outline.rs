//! The lines at the two ends of a result, where a tool puts its own around what a command printed.

use crate::loops::text::Line;

/// How many lines are kept of each end.
pub const END_LINES: usize = 5;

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
pub struct Body {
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

    /// Learns the wrapper from the tool's other results, newest first: it is the lines that the
    /// latest two which are unlike this one have too. `None` if the result is long.
    pub fn body<'a>(&self, others: impl Iterator<Item = &'a Self>) -> Option<Body> {
        if self.is_partial {
            return None;
        }
        let mut unlike = others.filter(|other| other.is_partial || !other.is_within(self));
        let first = unlike.next();
        let second = first.and_then(|first| unlike.find(|other| !other.is_within(first))).or(first);
        let is_wrapper =
            |edge: &Edge| [first, second].iter().all(|it| it.is_some_and(|it| it.has(edge)));
        let own = self.lines.iter().filter(|edge| !is_wrapper(edge));
        Some(own.fold(Body::default(), |body, edge| Body {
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
