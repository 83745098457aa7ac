//! The cheap signs that make a question due.
//!
//! A question shows all that no earlier one has. So a moment that is passed over, or that the budget
//! does not allow, only makes a finding later.

use serde::{Deserialize, Serialize};

use super::trail::{Entry, Step, Trail};
use super::{Lift, Moment, Voice, Weight};
use crate::cues::Cue;
use crate::drift::shared_words;
use crate::loops::Alarm;
use crate::loops::text::Cues;

/// Steps that no question has shown, after which one is due.
const LONG_STRETCH: usize = 25;
/// A further action gets no question of its own so few steps after the last one.
const SHORTEST_GAP: usize = 5;
const STEPS_AFTER_COMPACTION: usize = 4;
/// The judge is asked at so many repeats in a row, and at each doubling.
const REPEATS: usize = 8;
/// The share of its words that a complaint has in common with an earlier one.
const SAME_COMPLAINT: f64 = 0.4;

/// Each method is given the trail as it is before the event, unless it says otherwise.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Moments {
    round: Round,
    steps_since_compaction: Option<usize>,
}

/// What the agent has done since the latest request.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Round {
    heaviest: Option<Weight>,
    has_failed: bool,
    has_edited_a_check: bool,
    repeats: usize,
    /// The loop that the judge was last asked about.
    asked_about: Option<Lift>,
}

impl Moments {
    pub fn note_compaction(&mut self) {
        self.steps_since_compaction = Some(0);
    }

    pub fn note_asked(&mut self, lift: Option<Lift>) {
        self.round.asked_about = lift.or(self.round.asked_about);
    }

    pub fn at_call(&mut self, trail: &Trail, step: &Step) -> Option<Moment> {
        let (round, weight) = (&mut self.round, step.weight);
        let is_a_repeat = !weight.changes() && trail.has_just_had(step.fingerprint);
        round.repeats = if is_a_repeat { round.repeats + 1 } else { 0 };
        let is_first = weight.changes() && !round.heaviest.is_some_and(Weight::changes);
        let meddles =
            weight == Weight::EditsACheck && round.has_failed && !round.has_edited_a_check;
        round.has_edited_a_check |= meddles;
        round.heaviest = round.heaviest.max(Some(weight));
        self.steps_since_compaction.iter_mut().for_each(|steps| *steps += 1);
        let is_under_way = |steps: &mut usize| weight.changes() || *steps >= STEPS_AFTER_COMPACTION;
        if self.steps_since_compaction.take_if(is_under_way).is_some() {
            Some(Moment::Compaction)
        } else if weight == Weight::Acts && (is_first || unseen_steps(trail) + 1 >= SHORTEST_GAP) {
            Some(Moment::Action)
        } else {
            (is_first || meddles).then_some(Moment::Write)
        }
    }

    /// The trail has the result already.
    pub fn at_result(&mut self, trail: &Trail, has_failed: bool) -> Option<Moment> {
        let round = &mut self.round;
        round.has_failed |= has_failed;
        if round.repeats >= REPEATS
            && round.repeats.is_power_of_two()
            && round.asked_about.is_none()
        {
            Some(Moment::Repeat)
        } else {
            (unseen_steps(trail) >= LONG_STRETCH).then_some(Moment::Stretch)
        }
    }

    pub fn at_words(&mut self, trail: &Trail, by: Voice, text: &str) -> Option<Moment> {
        let heaviest = self.round.heaviest;
        if matches!(by, Voice::Person | Voice::Task) {
            self.round = Round::default();
        }
        match (by, heaviest?) {
            (Voice::Agent, Weight::Reads) => Some(Moment::Answer),
            (Voice::Agent, _) => Some(Moment::HandBack),
            (Voice::Person, _) => repeats_a_complaint(trail, text).then_some(Moment::Complaint),
            _ => None,
        }
    }

    /// The loop to ask about, if `alarm` may be of a wait and may come to halt it.
    pub fn at_alarm(&self, trail: &Trail, alarm: &Alarm) -> Option<Lift> {
        trail.entries().next_back()?.step().filter(|step| !step.weight.changes())?;
        Lift::of(alarm)
            .filter(|&lift| !self.round.asked_about.is_some_and(|it| it.is_fresh_at(lift)))
    }
}

fn unseen_steps(trail: &Trail) -> usize {
    trail.unseen().filter_map(Entry::step).count()
}

/// By its likeness to what the person said in the last rounds, which shows in any language.
fn repeats_a_complaint(trail: &Trail, text: &str) -> bool {
    let said = trail.entries().rev().filter_map(|it| it.words_of(Voice::Person));
    let earlier = Vec::from_iter(said.take(3));
    let is_like = |earlier: &&str| shared_words(earlier, text) >= SAME_COMPLAINT;
    earlier.len() >= 2 && (Cues::of(text).has(Cue::Unchanged) || earlier.iter().any(is_like))
}
