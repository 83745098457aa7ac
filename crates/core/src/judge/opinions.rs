//! What the judge's answers add up to. They can add a note or a review, or lift a loop's halt, and
//! nothing here bears on any other refusal.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Finding, Lift, Opinion, Voice, Words};
use crate::control::Place;
use crate::ledger::Event;
use crate::loops::Alarm;
use crate::reviews::{Ask, Decision, DecisionType, Gate, Question, ReviewNumber};

/// How many questions, lifts and notes are remembered. A conversation is compacted long before.
const REMEMBERED: usize = 256;
const REMEMBERED_QUESTIONS: usize = 16;

/// Derived from a run's events alone, so every process and every replay has the same.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Opinions {
    asked: VecDeque<String>,
    failure: Option<String>,
    reported: Option<usize>,
    /// The alarm that the agent has yet to hear.
    nudge: Option<Box<Alarm>>,
    /// The alarm that no person has looked at, and the reviews that have been opened since.
    doubt: Option<(Box<Alarm>, Vec<ReviewNumber>)>,
    /// Each with the position from which it has been heeded.
    lifts: VecDeque<(Lift, Option<usize>)>,
    notes: VecDeque<(Place, String)>,
}

impl Opinions {
    /// Takes in the run's next event.
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::JudgeAsked(asked) => {
                remember(&mut self.asked, asked.question.clone(), REMEMBERED_QUESTIONS);
            }
            Event::JudgeAnswered(Opinion { finding, .. }) => {
                self.failure =
                    if let Finding::Failed(why) = finding { Some(why.clone()) } else { None };
                if let Finding::Wait { lift: Some(lift), .. } = finding {
                    remember(&mut self.lifts, (*lift, None), REMEMBERED);
                }
            }
            Event::AlarmRaised(alarm) if alarm.departure.is_some() => {
                self.reported = Some(alarm.message);
                if !alarm.observed {
                    self.nudge = Some(alarm.clone().into());
                    self.doubt = Some((alarm.clone().into(), Vec::new()));
                }
            }
            Event::JudgeHeeded(heeded) => {
                self.lifts.iter_mut().for_each(|(_, from)| *from = from.or(Some(heeded.from)));
                if let Some((alarm, place)) = self.nudge.take().zip(heeded.place) {
                    remember(&mut self.notes, (place, alarm.advice), REMEMBERED);
                }
            }
            Event::ReviewOpened { review, question: Question::Approval(_) } => {
                self.doubt.iter_mut().for_each(|(_, reviews)| reviews.push(*review));
            }
            Event::ReviewDecided { review, ruling } => {
                let allows = matches!(ruling.decision, Decision::Approve | Decision::Edit { .. });
                self.doubt.take_if(|(_, reviews)| allows && reviews.contains(review));
            }
            Event::PersonSpoke {} | Event::WordsSaid(Words { by: Voice::Person, .. }) => {
                self.doubt = None
            }
            // Loops are placed by the turns of one attempt.
            Event::AttemptStarted { joined: false, .. } => self.lifts.clear(),
            _ => {}
        }
    }

    /// Whether the question with this hash is among the latest.
    pub fn has_asked(&self, question: &str) -> bool {
        self.asked.iter().any(|it| it == question)
    }

    /// Why the judge gave no answer to the latest question, if it gave none.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// See [`super::Question::reported`].
    pub fn reported(&self) -> Option<usize> {
        self.reported
    }

    /// The alarm that the agent has yet to hear.
    pub fn nudge(&self) -> Option<&Alarm> {
        self.nudge.as_deref()
    }

    /// Whether anything has yet to be heeded.
    pub fn has_news(&self) -> bool {
        self.nudge.is_some() || self.lifts.iter().any(|(_, from)| from.is_none())
    }

    /// The advice that a gateway has put into requests, oldest first.
    pub fn notes(&self) -> impl Iterator<Item = &(Place, String)> {
        self.notes.iter()
    }

    /// Whether `alarm` is of a loop that the judge has taken for a wait.
    pub fn lifts(&self, alarm: &Alarm) -> bool {
        self.lifts.iter().any(|(lift, _)| lift.covers(alarm))
    }

    /// The same, but not for the alarm that the judge was asked about, which the agent had by then.
    pub fn lifts_after_its_question(&self, alarm: &Alarm) -> bool {
        self.lifts.iter().any(|(lift, _)| lift.asked_at < alarm.message && lift.covers(alarm))
    }

    /// The same, if a gateway knew that before it gave the alarm's note. One that was given stays.
    pub fn withholds_note_of(&self, alarm: &Alarm) -> bool {
        let was_heeded = |from: &Option<usize>| from.is_some_and(|from| from <= alarm.message);
        self.lifts.iter().any(|(lift, from)| was_heeded(from) && lift.covers(alarm))
    }

    /// What to ask a person before a call, while the judge's latest alarm has been seen by none.
    pub fn ask(&self) -> Option<Ask> {
        let (alarm, _) = self.doubt.as_ref()?;
        let quotes = alarm.evidence.iter().map(ToString::to_string);
        let description = Vec::from_iter([alarm.why.clone()].into_iter().chain(quotes)).join("\n");
        let allowed_decisions = DecisionType::ALL.into();
        Some(Gate { allowed_decisions, description: Some(description), expires_after: None }.into())
    }
}

fn remember<T>(latest: &mut VecDeque<T>, item: T, most: usize) {
    if latest.len() == most {
        latest.pop_front();
    }
    latest.push_back(item);
}
