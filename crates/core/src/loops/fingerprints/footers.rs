//! Learns the lines that move on every result, whatever the call: a budget, a clock, a counter.

use std::cmp::Ordering;

use super::outline::ends;
use crate::loops::text::Line;
use crate::loops::tuning::FOOTER_RUN;

/// The lines with numbers at the ends of the latest result.
#[derive(Clone, Debug, Default)]
pub struct Footers {
    candidates: Vec<FooterCandidate>,
    /// The call of that result, and its lines without their numbers.
    call: u64,
    outline: u64,
}

#[derive(Clone, Debug)]
struct FooterCandidate {
    line: Line,
    direction: Option<Ordering>,
    /// On how many results in a row it has moved that way.
    run: u8,
    /// Whether it has done so from one call and result to quite another.
    is_everywhere: bool,
}

impl Footers {
    /// Follows the next result, and takes the numbers out of its footers.
    pub fn ignore_numbers(&mut self, call: u64, lines: &mut [(Line, &str)]) {
        let outline = lines.iter().fold(0, |sum: u64, (line, _)| sum.wrapping_add(line.shape));
        let is_unrelated = call != self.call && outline != self.outline;
        let room = Vec::with_capacity(self.candidates.len());
        let earlier = std::mem::replace(&mut self.candidates, room);
        self.call = call;
        self.outline = outline;
        for at in ends(lines.len()) {
            let line = &mut lines[at].0;
            if line.count == 0 {
                continue;
            }
            let mut candidate =
                FooterCandidate { line: *line, direction: None, run: 1, is_everywhere: false };
            if let Some(old) = earlier.iter().find(|old| old.line.shape == line.shape) {
                candidate.direction =
                    line.numbers().partial_cmp(old.line.numbers()).filter(|it| it.is_ne());
                if candidate.direction.is_some()
                    && (old.run == 1 || old.direction == candidate.direction)
                {
                    candidate.run = old.run.saturating_add(1);
                    candidate.is_everywhere = old.is_everywhere || is_unrelated;
                }
            }
            if candidate.run >= FOOTER_RUN && candidate.is_everywhere {
                line.exact = line.shape;
                line.count = 0;
            }
            self.candidates.push(candidate);
        }
    }
}
