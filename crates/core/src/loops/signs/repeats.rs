//! Signs in which the very same call comes round again.

use super::{Evidence, Finding, Lap, Quote, SignInput, laps};
use crate::cues::Cue;
use crate::loops::Kind;
use crate::loops::fingerprints::Tone;
use crate::loops::gain::Gain;
use crate::loops::tuning::STRAY_GAINS;
use crate::loops::waiting::WaitEvidence;
use crate::loops::window::{StepFingerprint, WINDOW};

/// A call that keeps coming round with the same result, with nothing gained on the way.
pub fn repeated_step(
    input: &SignInput<'_>,
    step: &StepFingerprint,
    quote: &Quote,
) -> Option<Finding> {
    if input.turn.gain.is_progress() || step.gain != Gain::Repeat {
        return None;
    }
    let is_same = |other: &StepFingerprint| {
        other.call.exact == step.call.exact && other.result.failure() == step.result.failure()
    };
    let mut fruitless = Vec::new();
    let mut since_stray = None;
    for lap in laps(input.window, WINDOW, is_same) {
        let opens_streak = lap.step.gain != Gain::Repeat;
        if is_fruitless(&lap) && (opens_streak || !lap.turn.gain.is_progress()) {
            fruitless.push(lap);
        } else if let Some(laps) = since_stray {
            // One lap with a stray change does not end a cycle. Changes that keep coming do.
            fruitless.truncate(laps);
            break;
        } else if fruitless.is_empty() || lap.progress() > STRAY_GAINS {
            break;
        } else {
            since_stray = Some(fruitless.len());
        }
        if opens_streak {
            break;
        }
    }
    let latest = fruitless.first()?;
    let times = fruitless.len() + 1;
    let began = fruitless.last()?.turn.position;
    let laps = step.thresholds.laps;
    let in_parallel =
        input.turn.steps.iter().filter(|it| it.call.exact != step.call.exact && !step.writes);
    let waits = fruitless.iter().take(2).map(|lap| lap.wait(step));
    let wait = waits.chain(in_parallel.map(|it| it.wait)).max().unwrap_or_default();
    if wait != WaitEvidence::No {
        return endless_wait(input, step, quote, wait, times, began);
    }
    // A cycle is known when its last call comes round again. One call alone needs a further lap.
    let closes_cycle =
        fruitless.len() >= laps.max(1) && fruitless.iter().take(laps.max(1)).all(only_repeats);
    if times < laps + if closes_cycle { 1 } else { 2 } {
        return None;
    }
    let is_futile = |step: &StepFingerprint| {
        let tone = step.result.tone;
        let fails = (tone.failed && !tone.has_timed_out()) || tone.says(Cue::Miss);
        step.gain == Gain::Repeat && (step.writes || (fails && !input.timing.is_scheduled()))
    };
    let kind = kind_of(step, latest);
    let is_strong = is_futile(step) || latest.steps().any(is_futile) || kind == Kind::EditRevert;
    let evidence = if is_strong { Evidence::Strong } else { Evidence::Weak };
    let times =
        if latest.between.is_empty() && times == WINDOW { input.stall.turns + 1 } else { times };
    let (why, advice) = explain(kind, step, quote, times, latest.between.len() + 1);
    Some(Finding::new(kind, evidence, began, why, advice).about(quote))
}

/// One reply that holds the same calls several times over, with the same results. Sampling one
/// call many times is healthy, so a lone call counts only if it writes, fails or says much.
pub fn copies_in_one_reply(
    input: &SignInput<'_>,
    step: &StepFingerprint,
    quote: &Quote,
) -> Option<Finding> {
    let times = step.copies;
    let copied =
        input.turn.steps.iter().filter(|it| it.copies > step.thresholds.laps.max(1)).count();
    let is_plain = step.writes || step.result.tone.failed || !step.result.is_brief();
    let needed = step.thresholds.laps.max(1) + if copied > 1 { 1 } else { 2 };
    if times < needed || !(copied > 1 || is_plain) || step.wait != WaitEvidence::No {
        return None;
    }
    let (kind, evidence) = match step.writes {
        true => (Kind::RepeatedWrite, Evidence::Strong),
        false => (Kind::IdenticalCall, Evidence::Weak),
    };
    let why =
        format!("One reply made the call {} {times} times: {}.", quote.call(), quote.result());
    let advice = format!(
        "Your last reply made the same `{}` call {times} times, and each of them ran. Make each \
         call once, and do not make these again.",
        quote.tool()
    );
    Some(Finding::new(kind, evidence, input.turn.position, why, advice).about(quote))
}

/// A wait that has outlasted the detector's patience: by the clock if time is known to pass, and
/// else by its polls.
fn endless_wait(
    input: &SignInput<'_>,
    step: &StepFingerprint,
    quote: &Quote,
    wait: WaitEvidence,
    times: usize,
    began: usize,
) -> Option<Finding> {
    let stall = input.stall;
    let thresholds = step.thresholds;
    let (is_over, evidence) = match wait {
        WaitEvidence::Said => {
            (times >= thresholds.patience || stall.outlasts(thresholds), Evidence::Weak)
        }
        _ if stall.is_a_long_wait(thresholds) => (true, Evidence::Strong),
        _ => (stall.outlasts(thresholds), Evidence::Doubtful),
    };
    if !is_over || times < thresholds.patience.min(thresholds.laps + 2) {
        return None;
    }
    let length = match (wait, stall.secs) {
        (WaitEvidence::Said, _) => format!("{} turns", stall.turns + 1),
        (_, ..120.0) => format!("{:.0} seconds", stall.secs),
        _ => format!("{:.0} minutes", stall.secs / 60.0),
    };
    let why = format!(
        "{} has waited for {length}, and nothing changed: {}.",
        quote.call(),
        quote.result()
    );
    let advice = format!(
        "You have waited through `{}` calls for {length} with no change. Find out whether the job \
         is still alive, wait much longer between checks, or tell the user.",
        quote.tool()
    );
    Some(Finding::new(Kind::EndlessWait, evidence, began, why, advice).about(quote))
}

/// Whether a lap changed nothing and learned little. A check that is run again after each new edit
/// is healthy, however often its result is the same.
fn is_fruitless(lap: &Lap<'_>) -> bool {
    let count = |gain| lap.between.iter().filter(|turn| turn.gain == gain).count();
    count(Gain::Work) + count(Gain::Presumed) == 0 && 4 * count(Gain::News) <= lap.between.len() + 1
}

fn only_repeats(lap: &Lap<'_>) -> bool {
    !lap.between.is_empty() && lap.between.iter().all(|turn| turn.gain == Gain::Repeat)
}

fn kind_of(step: &StepFingerprint, lap: &Lap<'_>) -> Kind {
    let round = || lap.steps().chain([step]);
    let undoes = |a: &StepFingerprint, b: &StepFingerprint| {
        a.call.values == b.call.values && a.call.exact != b.call.exact
    };
    if round().any(|a| round().any(|b| undoes(a, b))) {
        Kind::EditRevert
    } else if round().any(|other| other.call.exact != step.call.exact) {
        Kind::Cycle
    } else if step.writes {
        Kind::RepeatedWrite
    } else {
        Kind::IdenticalCall
    }
}

fn explain(
    kind: Kind,
    step: &StepFingerprint,
    quote: &Quote,
    times: usize,
    period: usize,
) -> (String, String) {
    let tool = quote.tool();
    let call = quote.call();
    let result = quote.result();
    match kind {
        Kind::EditRevert => (
            format!("A change was made and undone in turn; {call} has come round {times} times."),
            "You keep making a change and undoing it, and neither version works. Find one change \
             that meets both needs, or tell the user that they conflict."
                .into(),
        ),
        Kind::Cycle => (
            format!(
                "A cycle of {period} turns brought nothing new: {call} has come round {times} \
                 times with the same result, {result}."
            ),
            format!(
                "You are repeating the same {period} steps, now back at `{tool}`, with the same \
                 results. Another round will not change them. Act on what you already know, or \
                 try something that is not in this cycle."
            ),
        ),
        Kind::RepeatedWrite => (
            format!("{call} succeeded and was sent again, {times} times in all: {result}."),
            format!(
                "This `{tool}` call already succeeded, and you have now made it {times} times. \
                 Each repeat may duplicate its effect. Do not send it again: move on, or finish."
            ),
        ),
        _ => {
            let (got, way_out) = match step.result.tone {
                Tone { failed: true, .. } => (
                    "the same result",
                    "Calling it again will not change that. Try a different approach,",
                ),
                Tone { empty: true, .. } => (
                    "the same empty result",
                    "That is no answer, so do not make one up. Try a different approach,",
                ),
                _ => (
                    "the same result",
                    "If you are waiting for it to change, pause between calls. If not, use the \
                     result that you have, try a different approach,",
                ),
            };
            (
                format!("{call} ran {times} times with the same result: {result}."),
                format!(
                    "You have made the same `{tool}` call {times} times and got {got}. {way_out} \
                     or tell the user what is in your way."
                ),
            )
        }
    }
}
