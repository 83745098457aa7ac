//! Signs in which the calls differ and the outcome does not.

use super::{Finding, Lap, Quote, Scene, laps};
use crate::loops::Kind;
use crate::loops::prints::Reaction;
use crate::loops::window::{Gain, StepPrint, Turn};

/// Attempts that lie further apart than this are separate efforts.
const LONGEST_GAP: usize = 8;
/// The share of words that a rewording has in common with an earlier call.
const REWORDED: f32 = 0.3;
/// The share of words that a near copy has in common with an earlier call.
const NEAR_COPY: f32 = 0.6;
const ALL_BUT_A_WORD: f32 = 0.8;

/// One failure, whatever is tried.
///
/// A result that does not call itself a failure is one all the same if it keeps answering new
/// calls at length, or if the agent keeps calling it one.
pub fn same_failure(scene: &Scene<'_>, step: &StepPrint, quote: &Quote) -> Option<Finding> {
    let stated = step.result.failure();
    let may_fail = stated.is_some() || !step.gain.is_progress();
    if !may_fail || reveals_much(step) || scene.turn.gain > step.gain.max(Gain::Idle) {
        return None;
    }
    let is_plain = stated.is_some() || (step.gain == Gain::Idle && step.result.may_be_refusal());
    let ends_alike = |other: &StepPrint| match stated {
        Some(_) => step.fails_like(other),
        None => other.result.exact == step.result.exact && other.call.tool == step.call.tool,
    };
    let mut needed = step.thresholds.attempts;
    let (mut times, mut weight) = (1, 1.0);
    for lap in laps(scene.window, LONGEST_GAP, ends_alike) {
        if step.call.waits || lap.between.iter().any(|turn| turn.waits()) {
            needed = needed.max(step.thresholds.patience);
        }
        times += 1;
        if is_plain || (lap.reaction == Reaction::Setback && !step.result.tone.acknowledges) {
            weight += futility(scene, step, &lap);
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
            return Some(
                Finding::new(Kind::SameFailure, lap.turn.position, why, advice).about(quote),
            );
        }
    }
    None
}

/// Whether a result has much in it besides a known failure, such as new debugging output.
fn reveals_much(step: &StepPrint) -> bool {
    let result = &step.result;
    step.gain == Gain::News && result.new_lines > 2 && 4 * result.new_lines > result.lines
}

/// How much an attempt counts. Honest debugging meets one failure many times too, but it looks
/// around and changes things in between, or knows the failure to be beside the point.
fn futility(scene: &Scene<'_>, step: &StepPrint, lap: &Lap<'_>) -> f32 {
    let effort = lap.between.iter().map(|turn| effort(scene, turn)).sum::<f32>()
        + f32::from(u8::from(reveals_much(lap.step)));
    let likeness = if lap.step.call.likeness(&step.call) >= NEAR_COPY { 1.25 } else { 1.0 };
    match lap.reaction {
        Reaction::Acceptance => 0.0,
        Reaction::Setback => likeness * 0.7_f32.powf(effort / 3.0),
        Reaction::Unstated if effort == 0.0 => likeness,
        Reaction::Unstated => 0.7_f32.powf(effort),
    }
}

/// What a turn between two attempts did to make the second worth trying.
fn effort(scene: &Scene<'_>, turn: &Turn) -> f32 {
    let is_rehash = |step: &StepPrint| {
        let others = scene.window.turns().filter(|other| other.position < turn.position);
        let mut others = others.take(LONGEST_GAP).flat_map(|other| &other.steps);
        // A command of one line is a new line however little of it changed.
        let least = match (step.call.is_mostly_old(), step.call.payload) {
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
        Gain::Repeat | Gain::Idle => 0.0,
        Gain::News => 1.0,
        Gain::Work if turn.steps.iter().all(is_rehash) => 0.5,
        Gain::Work => 2.5,
    }
}

/// One script written again and again under a new number, and run, with nothing else changed.
pub fn numbered_copies(scene: &Scene<'_>, step: &StepPrint, quote: &Quote) -> Option<Finding> {
    if !step.call.is_numbered_copy() {
        return None;
    }
    let (mut times, mut weight) = (1, 1.0);
    for lap in laps(scene.window, LONGEST_GAP / 2, |other| other.call.is_numbered_copy()) {
        let steps = lap.between.iter().flat_map(|turn| &turn.steps).chain([lap.step]);
        let runs: Vec<_> = steps.filter(|step| step.call.renumbered).collect();
        let was_run = runs.len() > 1 || !lap.step.result.tone.acknowledges;
        let measures = runs.iter().any(|run| run.result.changed_lines > run.result.new_lines);
        let works = |turn: &&Turn| {
            turn.steps.iter().any(|step| step.gain == Gain::Work && !step.call.renumbered)
        };
        // Files that are never run are a batch, and runs that give new figures are a sweep.
        if !was_run || measures || lap.between.iter().any(works) {
            return None;
        }
        times += 1;
        weight += if runs.iter().any(|run| reveals_much(run)) { 0.5 } else { 1.0 };
        if weight >= step.thresholds.attempts as f32 {
            let why = format!(
                "{times} numbered copies of one text were written and run, with nothing else \
                 changed, the latest by {}.",
                quote.call()
            );
            let advice = format!(
                "You have written and run {times} near copies of one script. Another will show \
                 no more. Act on what they showed, or tell the user what is in your way."
            );
            return Some(Finding::new(Kind::Counter, lap.turn.position, why, advice).about(quote));
        }
    }
    None
}

/// Reworded or renumbered calls that bring back one old result.
pub fn old_result(scene: &Scene<'_>, step: &StepPrint, quote: &Quote) -> Option<Finding> {
    let result = &step.result;
    let renumbered = step.call.renumbered && result.new_lines + result.changed_lines == 0;
    if (scene.turn.gain.is_progress() && !renumbered) || scene.turn.waits() {
        return None;
    }
    let is_variant = |other: &StepPrint| {
        other.call.tool == step.call.tool
            && (other.call.shape == step.call.shape
                && (renumbered || other.result.exact == result.exact)
                || other.result.exact == result.exact
                    && other.call.likeness(&step.call) >= REWORDED)
    };
    let says_something = |lap: &Lap<'_>| {
        let mut others = lap.between.iter().flat_map(|turn| &turn.steps);
        !result.tone.acknowledges || others.any(|other| other.call.is_numbered_copy())
    };
    let earlier: Vec<_> = laps(scene.window, LONGEST_GAP / 2, is_variant)
        .take_while(|lap| lap.progress() == 0)
        .take_while(says_something)
        .collect();
    let times = earlier.len() + 1;
    if times < step.thresholds.attempts
        || earlier.iter().all(|l| l.step.call.exact == step.call.exact)
    {
        return None;
    }
    let (tool, call, result) = (quote.tool(), quote.call(), quote.result());
    let (kind, why, advice) = if earlier.iter().all(|lap| lap.step.call.shape == step.call.shape) {
        (
            Kind::Counter,
            format!(
                "{times} calls like {call} differ only in a number or id, and all gave {result}."
            ),
            format!(
                "Your last {times} `{tool}` calls differ only in a number or an id, and all gave \
                 the same result. The next one will too. Use what you have, or change the approach."
            ),
        )
    } else {
        (
            Kind::RewordedCall,
            format!("{times} variations of {call} all gave the same result: {result}."),
            format!(
                "You have reworded this `{tool}` call {times} times and got the same result. \
                 Rewording will not change it. Follow up on that result, use another source or \
                 tool, or tell the user what you could not get."
            ),
        )
    };
    Some(Finding::new(kind, earlier.last()?.turn.position, why, advice).about(quote))
}
