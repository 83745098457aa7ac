//! The rules of drift, with no ledger and no model.

mod goals;
mod stalls;
mod teams;
mod trees;
mod watching;

use leeway_core::drift::{Calibration, Check, Instrument, Tree, Verdict};

const GOAL: &str = "build the JSON parser";

fn instrument(calibration: Calibration) -> Instrument {
    Instrument::new(calibration).expect("a sound calibration")
}

fn verdicts(instrument: &Instrument, checks: impl IntoIterator<Item = Check>) -> Vec<Verdict> {
    let mut tree = Tree::default();
    checks.into_iter().map(|check| tree.check(instrument, &check)).collect()
}

/// The verdict on `goal`, once `ground` is set.
fn against(instrument: &Instrument, ground: &str, goal: &str) -> Verdict {
    verdicts(instrument, [Check::new(ground), Check::new(goal)]).remove(1)
}
