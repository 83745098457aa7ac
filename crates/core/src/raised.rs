//! Tells a new alarm from one that only goes on.
//!
//! A caller gets its alarm with every refusal. Whoever records alarms, counts them or tells people
//! of them does so once for each level of one loop.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::ledger::Event;
use crate::loops::{Alarm, Kind, Level};

/// How many alarms are remembered. One loop has three at most.
const REMEMBERED: usize = 16;

/// The latest alarms of a run that have been raised, and may go on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RaisedAlarms(VecDeque<Raised>);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Raised {
    subject: Subject,
    level: Level,
    message: usize,
}

/// What an alarm is about. A loop may show one sign and then another, so its kind is no part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Subject {
    Loop {
        began: usize,
    },
    Drift {
        began: usize,
    },
    Budget,
    /// Something that is over once it has been told.
    Incident,
}

impl RaisedAlarms {
    /// Whether `alarm` was raised before.
    pub fn has(&self, alarm: &Alarm) -> bool {
        let subject = Subject::of(alarm);
        self.0.iter().any(|it| it.subject == subject && it.level == alarm.level)
    }

    /// Whether the loop that `began` there has had an alarm, at any level.
    pub(crate) fn has_a_loop_from(&self, began: usize) -> bool {
        self.0.iter().any(|it| it.subject == Subject::Loop { began })
    }

    /// Takes in an alarm, and marks it as [ongoing](Alarm::ongoing) if it was raised before.
    pub fn admit(&mut self, alarm: &mut Alarm) {
        alarm.ongoing = self.has(alarm);
        self.add(alarm);
    }

    /// Takes in the run's next event.
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::AlarmRaised(alarm) => self.add(alarm),
            Event::AttemptStarted { .. } => self.0.clear(),
            _ if event.sets_a_task() => self.0.clear(),
            Event::TurnRelayed(turn) => self.note_request(turn.messages, turn.over_budget),
            _ => {}
        }
    }

    /// Takes in a request to the gateway, before its alarms. A conversation that falls short of
    /// where an alarm was raised has begun again.
    pub fn note_request(&mut self, messages: usize, is_over_budget: bool) {
        self.0.retain(|it| match it.subject {
            Subject::Loop { .. } | Subject::Drift { .. } => it.message <= messages,
            Subject::Budget => is_over_budget,
            Subject::Incident => false,
        });
    }

    /// Whether no alarm stands.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, alarm: &Alarm) {
        if !self.has(alarm) && Subject::of(alarm) != Subject::Incident {
            let Alarm { level, message, .. } = *alarm;
            self.0.truncate(REMEMBERED - 1);
            self.0.push_front(Raised { subject: Subject::of(alarm), level, message });
        }
    }
}

impl Subject {
    fn of(alarm: &Alarm) -> Self {
        match alarm.kind {
            Kind::Budget => Self::Budget,
            Kind::Silence | Kind::Overruled => Self::Incident,
            Kind::Drift => Self::Drift { began: alarm.began },
            _ => Self::Loop { began: alarm.began },
        }
    }
}
