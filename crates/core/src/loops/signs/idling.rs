//! Signs that take a long stretch to show, because no single step repeats.

use super::{Evidence, Finding, SignInput};
use crate::loops::Kind;
use crate::loops::gain::Gain;
use crate::loops::tuning::{FRESH_CHECK, STALE_CHECK, STRAY_TURNS};
use crate::loops::window::{StepFingerprint, Turn};

/// One more check, again and again, with none of them failing.
pub fn reverification(input: &SignInput<'_>) -> Option<Finding> {
    if !input.turn.checks_again {
        return None;
    }
    let needed = input.settings.idle_turns;
    let mut checks = 0;
    let mut weight = 0.0;
    let mut gap = 0;
    for turn in input.window.turns().take_while(|turn| !turn.failed() && !turn.waits()) {
        if turn.steps.is_empty() || !turn.checks_again {
            gap += 1;
            if gap > 2 {
                break;
            }
            continue;
        }
        gap = 0;
        checks += 1;
        weight += if shows_something(turn) { FRESH_CHECK } else { STALE_CHECK };
        if weight >= needed as f32 {
            let why = format!("{checks} turns announced one more check, and no check failed.");
            let advice = format!(
                "You have checked this work {checks} more times and found nothing wrong. If the \
                 task is done, give your final answer now. If not, do the part that is missing."
            );
            let began = turn.position;
            return Some(Finding::new(
                Kind::Reverification,
                Evidence::Doubtful,
                began,
                why,
                advice,
            ));
        }
    }
    None
}

fn shows_something(turn: &Turn) -> bool {
    let is_rehash = |step: &StepFingerprint| {
        step.gain == Gain::Work && step.call.payload && step.call.writing.is_nearly_all_old()
    };
    turn.steps.iter().any(|step| step.gain.is_progress() && !is_rehash(step))
}

/// A long stretch of calls that show only what was seen before. A few stray gains are overlooked.
pub fn no_progress(input: &SignInput<'_>) -> Option<Finding> {
    if input.turn.gain.is_progress() || input.turn.steps.is_empty() {
        return None;
    }
    let mut idle = 0;
    let mut strays = 0;
    for turn in input.window.turns().filter(|turn| !turn.steps.is_empty()) {
        match turn.gain {
            _ if turn.waits() => return None,
            Gain::Work => return None,
            Gain::Idle if turn.steps.iter().any(|step| is_neutral(input, step)) => {}
            Gain::Presumed | Gain::News if strays >= STRAY_TURNS => return None,
            Gain::Presumed | Gain::News => strays += 1,
            Gain::Idle | Gain::Repeat => idle += 1,
        }
        if idle >= input.settings.idle_turns {
            let why = format!(
                "{idle} of the last {} turns with calls showed only what was already seen.",
                idle + strays
            );
            let advice = "Your recent calls have only shown you what you had already seen. Stop \
                looking: say what you know, choose the next real step and take it, or tell the \
                user what is in your way.";
            let evidence = Evidence::of_differing(input.turn);
            return Some(Finding::new(Kind::NoProgress, evidence, turn.position, why, advice));
        }
    }
    None
}

/// Whether a step that showed nothing new may still be work: a numbered copy, which has a sign of
/// its own, or a closer look at a part of something that was seen whole.
fn is_neutral(input: &SignInput<'_>, step: &StepFingerprint) -> bool {
    let times_seen =
        || input.window.steps().filter(|it| it.result.exact == step.result.exact).count();
    step.call.is_numbered_copy()
        || (!step.call.payload && !step.result.parrots && times_seen() == 1)
}
