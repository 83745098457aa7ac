//! One failure that comes back, whatever is tried.

use super::{Evidence, Finding, Lap, Quote, SignInput, laps};
use crate::loops::Kind;
use crate::loops::fingerprints::Reaction;
use crate::loops::gain::Gain;
use crate::loops::tuning::{
    AFTER_NEWS, AFTER_REHASH, AFTER_WORK, ALL_BUT_A_WORD, COPY_WEIGHT, LONGEST_GAP, NEAR_COPY,
};
use crate::loops::waiting::WaitEvidence;
use crate::loops::window::{StepFingerprint, Turn};

/// One failure, whatever is tried.
///
/// A result that does not call itself a failure is one all the same if it keeps answering new
/// calls at length, or if the agent keeps calling it one.
pub fn same_failure(
    input: &SignInput<'_>,
    step: &StepFingerprint,
    quote: &Quote,
) -> Option<Finding> {
    let stated = step.result.failure();
    let may_fail = stated.is_some() || step.gain <= Gain::Presumed;
    if !may_fail || reveals_much(step) || input.turn.gain > step.gain.max(Gain::Idle) {
        return None;
    }
    let is_plain = stated.is_some()
        || (step.gain == Gain::Idle
            && !step.result.is_brief()
            && !step.result.tone.acknowledges
            && !step.result.echoes_payload());
    let ends_alike = |other: &StepFingerprint| match stated {
        Some(_) => step.fails_like(other),
        None => other.result.exact == step.result.exact && other.call.tool == step.call.tool,
    };
    let mut needed = step.thresholds.attempts;
    let mut times = 1;
    let mut weight = 1.0;
    for lap in laps(input.window, LONGEST_GAP, ends_alike) {
        match lap.wait(step) {
            WaitEvidence::Paused => return None,
            WaitEvidence::Said => needed = needed.max(step.thresholds.patience),
            WaitEvidence::Slow if lap.step.call.shape == step.call.shape => return None,
            WaitEvidence::Slow | WaitEvidence::No => {}
        }
        times += 1;
        if is_plain || (lap.reaction == Reaction::Setback && !step.result.tone.acknowledges) {
            weight += futility(input, step, &lap);
        }
        if weight >= needed as f32 {
            let why = format!(
                "{times} attempts ended in the same failure, the latest being {}: {}.",
                quote.call(),
                quote.result()
            );
            let advice = format!(
                "Your last {times} attempts all ended in the same failure, so what you are varying \
                 is not its cause. Read the error from `{}` again and question your assumption \
                 about it. Take a different approach, or tell the user what is in your way.",
                quote.tool()
            );
            let evidence = Evidence::of_differing(input.turn);
            let began = lap.turn.position;
            return Some(
                Finding::new(Kind::SameFailure, evidence, began, why, advice).about(quote),
            );
        }
    }
    None
}

/// Whether a result has much in it besides a known failure, such as new debugging output.
pub(super) fn reveals_much(step: &StepFingerprint) -> bool {
    let result = &step.result;
    step.gain == Gain::News && result.new_lines > 2 && 4 * result.new_lines > result.lines
}

/// How much an attempt counts. Honest debugging meets one failure many times too, but it looks
/// around and changes things in between, or knows the failure to be beside the point.
fn futility(input: &SignInput<'_>, step: &StepFingerprint, lap: &Lap<'_>) -> f32 {
    let is_same_call = lap.step.call.exact == step.call.exact;
    // Calls that differ a little and fail at length may be probing a fault with several inputs.
    let is_copy = step.result.is_brief() && lap.step.call.likeness(&step.call) >= NEAR_COPY;
    let weight = if is_same_call || is_copy { COPY_WEIGHT } else { 1.0 };
    let only_looked = lap.between.iter().all(|turn| !turn.gain.may_be_work())
        && !lap.steps().any(|it| it.call.payload);
    let is_retried = is_same_call && step.result.tone.failed && only_looked;
    let left = lap.between.iter().map(|turn| left_after(input, turn)).product::<f32>()
        * if reveals_much(lap.step) { AFTER_NEWS } else { 1.0 };
    match lap.reaction {
        Reaction::Acceptance => 0.0,
        _ if is_retried || left == 1.0 => weight,
        Reaction::Setback => weight * left.max(AFTER_NEWS),
        Reaction::Unstated => left,
    }
}

/// What is left of an attempt's weight after a turn that may have made it worth trying.
fn left_after(input: &SignInput<'_>, turn: &Turn) -> f32 {
    let is_rehash = |step: &StepFingerprint| {
        let others = input.window.turns().filter(|other| other.position < turn.position);
        let mut others = others.take(LONGEST_GAP).flat_map(|other| &other.steps);
        // A command of one line is a new line however little of it changed.
        let least = match (step.call.writing.is_mostly_old(), step.call.payload) {
            (true, _) => NEAR_COPY,
            (false, false) => ALL_BUT_A_WORD,
            (false, true) => return false,
        };
        // The same change to another file is new work.
        others.any(|other| {
            other.gain == Gain::Work
                && other.call.files == step.call.files
                && other.call.likeness(&step.call) >= least
        })
    };
    match turn.gain {
        Gain::Repeat | Gain::Idle => 1.0,
        Gain::News => AFTER_NEWS,
        Gain::Work if turn.steps.iter().all(is_rehash) => AFTER_REHASH,
        Gain::Presumed | Gain::Work => AFTER_WORK,
    }
}
