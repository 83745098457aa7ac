//! A set of words, as one bit for each.

use crate::loops::text::hash;

#[derive(Clone, Debug, Default)]
pub struct WordSet([u64; 8]);

impl WordSet {
    pub fn shared(&self, other: &Self) -> u32 {
        self.0.iter().zip(other.0).map(|(a, b)| (a & b).count_ones()).sum()
    }

    pub fn together(&self, other: &Self) -> u32 {
        self.0.iter().zip(other.0).map(|(a, b)| (a | b).count_ones()).sum()
    }

    pub fn count(&self) -> u32 {
        self.shared(self)
    }

    /// Whether each of its words is in one of `sets`.
    pub fn is_within(&self, [a, b]: [&Self; 2]) -> bool {
        (0..self.0.len()).all(|at| self.0[at] & !(a.0[at] | b.0[at]) == 0)
    }
}

impl<'a> Extend<&'a str> for WordSet {
    fn extend<I: IntoIterator<Item = &'a str>>(&mut self, words: I) {
        for word in words {
            let bit = hash(word) as usize % 512;
            self.0[bit / 64] |= 1 << (bit % 64);
        }
    }
}
