//! Signs in which the calls are variants of one, and bring nothing new.

use super::{Evidence, Finding, Lap, Quote, SignInput, laps};
use crate::loops::Kind;
use crate::loops::gain::Gain;
use crate::loops::tuning::{LONGEST_GAP, REWORDED};
use crate::loops::waiting::WaitEvidence;
use crate::loops::window::{StepFingerprint, Turn};

/// Calls that aim at all but the same point, to and fro, with only new pictures to show for it.
/// Those differ by the pointer alone, for all that can be told.
pub fn one_spot(input: &SignInput<'_>, step: &StepFingerprint, quote: &Quote) -> Option<Finding> {
    let shows_no_more = |it: &StepFingerprint| {
        it.result.new_lines == it.result.new_attachments
            && (it.gain != Gain::Work || it.call.shape == step.call.shape)
    };
    let is_blind = |lap: &Lap<'_>| lap.steps().all(shows_no_more);
    let earlier = laps(input.window, LONGEST_GAP / 2, |other| step.call.aims_beside(&other.call));
    let earlier: Vec<_> = earlier.take_while(is_blind).collect();
    let times = earlier.len() + 1;
    if times < step.thresholds.attempts || !shows_no_more(step) {
        return None;
    }
    let tries: Vec<_> = [step].into_iter().chain(earlier.iter().map(|lap| lap.step)).collect();
    let moves =
        tries.windows(2).fold(0, |all, two| all | two[0].call.directions_from(&two[1].call));
    let turns = (moves & moves >> 1 & 0x5555_5555).count_ones();
    let has_pictures = earlier
        .iter()
        .any(|lap| lap.steps().chain([lap.step]).any(|it| it.result.new_attachments > 0));
    if turns < 2 || !has_pictures {
        return None;
    }
    let why = format!("{times} calls like {} aimed at all but the same point.", quote.call());
    let advice = format!(
        "Your last {times} `{}` calls aimed at all but the same point. If that has not worked, \
         a point beside it will not. Take a different approach, or tell the user what is in your way.",
        quote.tool()
    );
    let began = earlier.last()?.turn.position;
    Some(Finding::new(Kind::Counter, Evidence::Doubtful, began, why, advice).about(quote))
}

/// One script written again and again under a new number, and run, with nothing else changed.
pub fn numbered_copies(
    input: &SignInput<'_>,
    step: &StepFingerprint,
    quote: &Quote,
) -> Option<Finding> {
    if !step.call.is_numbered_copy() {
        return None;
    }
    let mut times = 1;
    let mut weight = 1.0;
    for lap in laps(input.window, LONGEST_GAP / 2, |other| other.call.is_numbered_copy()) {
        let steps = lap.between.iter().flat_map(|turn| &turn.steps).chain([lap.step]);
        let runs: Vec<_> = steps.filter(|step| step.call.writing.renumbered).collect();
        let was_run = runs.len() > 1 || !lap.step.result.tone.acknowledges;
        let measures = runs.iter().any(|run| run.result.changed_lines > run.result.new_lines);
        let works = |turn: &&Turn| {
            turn.steps.iter().any(|step| step.gain == Gain::Work && !step.call.writing.renumbered)
        };
        // Files that are never run are a batch, and runs that give new figures are a sweep.
        if !was_run || measures || lap.between.iter().any(works) {
            return None;
        }
        times += 1;
        weight += if runs.iter().any(|run| super::attempts::reveals_much(run)) { 0.5 } else { 1.0 };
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
            let began = lap.turn.position;
            return Some(
                Finding::new(Kind::Counter, Evidence::Doubtful, began, why, advice).about(quote),
            );
        }
    }
    None
}

/// Reworded or renumbered calls that bring back one old result.
pub fn old_result(input: &SignInput<'_>, step: &StepFingerprint, quote: &Quote) -> Option<Finding> {
    let result = &step.result;
    let renumbered = step.call.writing.renumbered && result.new_lines + result.changed_lines == 0;
    if input.turn.gain.is_progress() && !renumbered {
        return None;
    }
    let is_variant = |other: &StepFingerprint| {
        other.call.tool == step.call.tool
            && (other.call.shape == step.call.shape
                && (renumbered || other.result.exact == result.exact)
                || other.result.exact == result.exact
                    && (other.call.likeness(&step.call) >= REWORDED
                        || (result.is_brief() && step.call.respells(&other.call))))
    };
    // Numbered things that get one receipt are a batch, unless they are copies of one script.
    let is_receipt = step.gain.may_be_work() || (result.tone.acknowledges && step.call.payload);
    let says_something =
        |lap: &Lap<'_>| !is_receipt || lap.steps().any(|other| other.call.is_numbered_copy());
    // Searches are slow too, so only a call that stays the same but for its numbers is a poll.
    let polls = |lap: &Lap<'_>| match lap.wait(step) {
        WaitEvidence::No => false,
        WaitEvidence::Slow => lap.step.call.shape == step.call.shape,
        WaitEvidence::Said | WaitEvidence::Paused => true,
    };
    let earlier: Vec<_> = laps(input.window, LONGEST_GAP / 2, is_variant)
        .take_while(|lap| lap.progress() == 0 && !polls(lap))
        .take_while(says_something)
        .collect();
    let times = earlier.len() + 1;
    let receipts = earlier.iter().filter(|lap| lap.step.gain == Gain::Presumed).count();
    if times < step.thresholds.attempts
        || (2 * receipts >= times && !is_receipt)
        || earlier.iter().all(|l| l.step.call.exact == step.call.exact)
    {
        return None;
    }
    let tool = quote.tool();
    let call = quote.call();
    let result = quote.result();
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
    let evidence = Evidence::of_differing(input.turn);
    Some(Finding::new(kind, evidence, earlier.last()?.turn.position, why, advice).about(quote))
}
