//! Signs in which the very same call comes round again.

use std::cmp::Ordering;

use super::{Finding, Lap, Quote, Scene, laps};
use crate::loops::window::{Gain, StepPrint, Turn, Window};
use crate::loops::{Kind, Level};

/// A cycle of 16 turns, with room for stray calls.
const LONGEST_LAP: usize = 20;
/// More turns of progress than this in one lap are real work.
const STRAY_GAINS: usize = 2;

/// A call that keeps coming round with the same result, with nothing gained on the way.
pub fn repeated_step(scene: &Scene<'_>, step: &StepPrint, quote: &Quote) -> Option<Finding> {
    if scene.turn.gain.is_progress() || step.gain != Gain::Repeat {
        return None;
    }
    let is_same = |other: &StepPrint| {
        other.call.exact == step.call.exact && other.result.failure() == step.result.failure()
    };
    let (mut fruitless, mut since_stray) = (Vec::new(), None);
    for lap in laps(scene.window, LONGEST_LAP, is_same) {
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
    let waits = scene.turn.waits() || latest.between.iter().any(|turn| turn.waits());
    let times = fruitless.len() + 1;
    let laps = step.thresholds.laps;
    // A cycle has been walked once more than `laps` when its last call comes round, and one call
    // alone has to come round once more than that.
    let closes_cycle =
        fruitless.len() >= laps.max(1) && fruitless.iter().take(laps.max(1)).all(only_repeats);
    let needed = match (waits, closes_cycle) {
        (true, _) => step.thresholds.patience,
        (false, true) => laps + 1,
        (false, false) => laps + 2,
    };
    if times < needed {
        return None;
    }
    let kind = if waits { Kind::EndlessWait } else { kind_of(step, latest) };
    let (why, advice) = explain(kind, quote, times, latest.between.len() + 1);
    Some(Finding::new(kind, fruitless.last()?.turn.position, why, advice).about(quote))
}

/// Whether a lap changed nothing and learned little. A check that is run again after each new edit
/// is healthy, however often its result is the same.
fn is_fruitless(lap: &Lap<'_>) -> bool {
    let count = |gain| lap.between.iter().filter(|turn| turn.gain == gain).count();
    count(Gain::Work) == 0 && 4 * count(Gain::News) <= lap.between.len() + 1
}

fn only_repeats(lap: &Lap<'_>) -> bool {
    !lap.between.is_empty() && lap.between.iter().all(|turn| turn.gain == Gain::Repeat)
}

fn kind_of(step: &StepPrint, lap: &Lap<'_>) -> Kind {
    let round = || lap.between.iter().flat_map(|turn| &turn.steps).chain([step]);
    let undoes = |a: &StepPrint, b: &StepPrint| {
        a.call.values == b.call.values && a.call.exact != b.call.exact
    };
    let writes = step.result.tone.acknowledges || step.result.echoes_payload();
    if round().any(|a| round().any(|b| undoes(a, b))) {
        Kind::EditRevert
    } else if round().any(|other| other.call.exact != step.call.exact) {
        Kind::Cycle
    } else if writes && step.result.lines > 0 && !step.result.tone.failed {
        Kind::RepeatedWrite
    } else {
        Kind::IdenticalCall
    }
}

fn explain(kind: Kind, quote: &Quote, times: usize, period: usize) -> (String, String) {
    let (tool, call, result) = (quote.tool(), quote.call(), quote.result());
    match kind {
        Kind::EndlessWait => (
            format!("{call} ran {times} times while waiting, and nothing changed: {result}."),
            format!(
                "You have waited through {times} `{tool}` calls with no change. Find out whether \
                 the job is still alive, wait much longer between checks, or tell the user."
            ),
        ),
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
        _ => (
            format!("{call} ran {times} times with the same result: {result}."),
            format!(
                "You have made the same `{tool}` call {times} times and got the same result. \
                 Calling it again will not change that. Use the result that you have, try a \
                 different approach, or tell the user what is in your way."
            ),
        ),
    }
}

/// The latest turns that made exactly the calls `calls`, newest first.
pub fn identical_turns(window: &Window, calls: u64) -> impl Iterator<Item = &Turn> {
    let with_calls = window.turns().filter(|turn| turn.calls != 0);
    with_calls.take_while(move |turn| turn.calls == calls)
}

/// The plain doom-loop rule, if it is on: one warning per streak, or a block at every call.
pub fn doom_loop_in(scene: &Scene<'_>) -> Option<(Finding, Level)> {
    let rule = scene.settings.doom_loop?;
    let quote = scene.quotes.first()?;
    let (index, first) = identical_turns(scene.window, scene.turn.calls).enumerate().last()?;
    let level = match (index + 1).cmp(&rule.calls) {
        Ordering::Equal | Ordering::Greater if rule.block => Level::Block,
        Ordering::Equal => Level::Nudge,
        Ordering::Less | Ordering::Greater => return None,
    };
    Some((doom_loop(quote, index + 1, first.position), level))
}

/// The plain doom-loop rule's finding, for a call made `times` times in a row.
pub fn doom_loop(quote: &Quote, times: usize, began: usize) -> Finding {
    let why = format!("{} was called {times} times in a row.", quote.call());
    let advice = format!(
        "You have called `{}` {times} times in a row with the same arguments. Do something \
         different, or tell the user what is in your way.",
        quote.tool()
    );
    Finding::new(Kind::DoomLoop, began, why, advice).about(quote)
}
