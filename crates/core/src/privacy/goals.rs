//! Events as they are stored where no goal may be.

use crate::judge::{Finding, Opinion};
use crate::ledger::Event;
use crate::loops::Alarm;
use crate::reviews::Question;

const WITHHELD: &str = "[not stored]";

/// Takes out of `event` each goal, and the words that quote one.
pub fn withhold_goal(event: &mut Event) {
    let withhold =
        |texts: &mut [&mut String]| texts.iter_mut().for_each(|it| **it = WITHHELD.into());
    match event {
        Event::AttemptStarted { goal, .. } => *goal = None,
        Event::GoalSet(new) => new.goal = None,
        Event::GoalChecked(check) => {
            // A first check becomes the ground, and an empty one holds no later attempt to anything.
            check.goal.clear();
            withhold(&mut [&mut check.verdict.why, &mut check.verdict.advice]);
        }
        Event::WordsSaid(words) => withhold(&mut [&mut words.text]),
        // The judge may quote or retell what a person said.
        Event::AlarmRaised(Alarm { departure: Some(_), why, evidence, .. })
        | Event::JudgeAnswered(Opinion { finding: Finding::Wait { why, evidence, .. }, .. }) => {
            withhold(&mut [why]);
            evidence.retain(|quote| !quote.is_of_a_request());
        }
        Event::TeamSpoke(turn) => {
            withhold(&mut [&mut turn.position, &mut turn.why]);
            withhold(&mut Vec::from_iter(&mut turn.note));
        }
        Event::ReviewOpened { question: Question::Drift(drift), .. } => {
            withhold(&mut [&mut drift.ground, &mut drift.goal, &mut drift.why]);
        }
        _ => {}
    }
}

/// Whether `ground` was read from a ledger in the place of a goal.
pub fn is_a_withheld_goal(ground: &str) -> bool {
    ground.is_empty() || ground == WITHHELD
}
