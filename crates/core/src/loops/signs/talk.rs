//! Signs in what is said and not in what is called.

use super::{Evidence, Finding, SignInput};
use crate::loops::Kind;
use crate::loops::fingerprints::{DocumentFrequency, Reaction};
use crate::loops::text::excerpt;
use crate::loops::tuning::LONGEST_GAP;
use crate::loops::window::{StepFingerprint, Turn, TurnAnswer};

/// One thought again and again, while nothing new comes back.
pub fn repeated_thought(input: &SignInput<'_>) -> Option<Finding> {
    let streak = input.settings.streak;
    let spoken =
        input.window.turns().filter(|turn| !turn.thought.is_empty() || turn.gain.is_progress());
    // The turn that first had the thought may have gained something. Its repeats have not.
    let fruitless = spoken.clone().take(streak).filter(|t| !t.gain.is_progress() && !t.waits());
    if input.turn.thought.is_empty() || fruitless.count() < streak {
        return None;
    }
    let first = spoken.clone().nth(streak)?;
    let thoughts = spoken.take(streak + 1).map(|turn| &turn.thought);
    let frequency = DocumentFrequency::among(thoughts.clone());
    let least = thoughts
        .skip(1)
        .map(|thought| input.turn.thought.sameness(thought, &frequency, input.settings))
        .try_fold(1.0, |least: f32, cosine| Some(least.min(cosine?)))?;
    let times = streak + 1;
    let why = format!(
        "{times} turns had the same thought (similarity {least:.2} or more), and nothing new came \
         back: “{}”.",
        excerpt(input.thought)
    );
    let advice = format!(
        "You have said the same thing {times} times without getting further. Do what you keep \
         announcing, now, or say what prevents it."
    );
    let evidence = Evidence::of_differing(input.turn);
    Some(Finding::new(Kind::RepeatedThought, evidence, first.position, why, advice))
}

/// The agent says in much the same words, attempt after attempt, that it has got nowhere. That
/// holds even when its results look new.
pub fn repeated_setback(input: &SignInput<'_>) -> Option<Finding> {
    let admits = |turn: &Turn| turn.reaction == Reaction::Setback && !turn.waits();
    if !admits(input.turn) {
        return None;
    }
    let mut gap = 0;
    let recent = input.window.turns().take_while(|turn| {
        gap = if admits(turn) { 0 } else { gap + 1 };
        gap <= LONGEST_GAP / 2 && !turn.steps.iter().any(StepFingerprint::counts_down)
    });
    let admissions: Vec<_> = recent.filter(|turn| admits(turn)).collect();
    let needed = input.settings.streak + 1;
    if admissions.len() < needed {
        return None;
    }
    let frequency = DocumentFrequency::among(admissions.iter().map(|turn| &turn.thought));
    let first = admissions
        .iter()
        .filter(|t| input.turn.thought.sameness(&t.thought, &frequency, input.settings).is_some())
        .nth(needed - 1)?;
    let why = format!(
        "{needed} turns said in much the same words that the last attempt did not work: “{}”.",
        excerpt(input.thought)
    );
    let advice = format!(
        "You have now said {needed} times that an attempt did not work, and tried another like it. \
         Stop changing things. Find the cause first, undo the attempts that did not help, or tell \
         the user what is in your way."
    );
    Some(Finding::new(Kind::RepeatedThought, Evidence::Doubtful, first.position, why, advice))
}

/// Rounds with no call and nothing new, between two agents or between an agent and its runtime.
pub fn echo(input: &SignInput<'_>) -> Option<Finding> {
    let rounds = input.settings.streak;
    let is_idle =
        |turn: &&Turn| turn.answer.is_some() && turn.calls == 0 && !turn.gain.is_progress();
    let first = input.window.turns().take_while(is_idle).nth(rounds - 1)?;
    let thought = excerpt(input.thought);
    let (evidence, why, advice) = match input.turn.answer.as_ref()? {
        TurnAnswer::Agent(_) => (
            Evidence::Strong,
            format!(
                "Agents answered each other {rounds} times with no call and nothing new: “{thought}”."
            ),
            "You and another agent are only acknowledging each other. Do not reply again unless \
             you have new information or a new task.",
        ),
        // A prompt that comes by the clock is a timer's.
        _ if input.timing.is_scheduled() => return None,
        answer => (
            if matches!(answer, TurnAnswer::Again) { Evidence::Strong } else { Evidence::Weak },
            format!("The agent was prompted again {rounds} times, and made no call: “{thought}”."),
            "You keep being sent back to this task, and your replies change nothing. Take a step \
             that meets what is asked of you, or say that a person has to decide.",
        ),
    };
    Some(Finding::new(Kind::Echo, evidence, first.position, why, advice))
}

/// Replies in a row with neither text nor a call.
pub fn empty_replies(input: &SignInput<'_>) -> Option<Finding> {
    let times = input.settings.laps + 2;
    let first = input.window.turns().take_while(|turn| turn.is_empty).nth(times - 1)?;
    if input.timing.is_scheduled() {
        return None;
    }
    let why = format!("{times} replies in a row were empty.");
    let advice =
        "Your last replies were empty. Make a call, give your answer, or say what is in your way.";
    Some(Finding::new(Kind::EmptyReplies, Evidence::Strong, first.position, why, advice))
}
