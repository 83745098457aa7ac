//! How long a run has gone with nothing new. It may be far longer than the window.

use serde::{Deserialize, Serialize};

use super::settings::Thresholds;
use super::tuning::{LONG_WAIT, LONG_WHILE, PACED_SECS};

/// The turns since the latest progress.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stall {
    pub turns: usize,
    /// How long they took, as far as is known.
    pub secs: f32,
}

impl Stall {
    pub fn add_turn(&mut self, secs: f32) {
        self.turns += 1;
        self.secs = (self.secs + secs).min(f32::MAX);
    }

    pub fn outlasts(&self, thresholds: Thresholds) -> bool {
        self.secs >= thresholds.patience_secs
    }

    /// Whether a wait has gone on for so long that it may be halted.
    pub fn is_a_long_wait(&self, thresholds: Thresholds) -> bool {
        self.secs >= LONG_WAIT * thresholds.patience_secs
    }

    /// Whether weak evidence has held for so long that it may halt the run. Slow turns may be a wait.
    pub fn is_a_long_while(&self, thresholds: Thresholds) -> bool {
        let is_paced = self.secs >= PACED_SECS * self.turns as f32;
        self.turns >= LONG_WHILE * thresholds.patience && (!is_paced || self.outlasts(thresholds))
    }
}
