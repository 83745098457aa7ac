//! Shows an attempt's calls to the loop detector.

use std::collections::VecDeque;

use super::{Call, Journal, Origin};
use crate::json::Json;
use crate::ledger::{Event, Outcome};
use crate::loops::{self, Alarm, Detector};

/// How many recorded calls are shown again to the detector of a process that joins an attempt.
pub(super) const RECALLED_CALLS: usize = 64;

/// How many calls of one turn are judged together.
const TURN_CALLS: usize = 256;

#[derive(Debug)]
pub(super) struct Watch {
    pub(super) detector: Detector,
    /// The calls of the model's latest reply that have yet to end.
    turn: Vec<Call>,
    /// How many turns the detector has seen. Alarms are placed by it.
    turns: usize,
    recorded: VecDeque<Event>,
}

impl Watch {
    pub(super) fn new(detector: Detector) -> Self {
        Self { detector, turn: Vec::new(), turns: 0, recorded: VecDeque::new() }
    }

    /// Makes one turn of the calls in a model's reply, so that they count once.
    pub(super) fn start_turn(&mut self, thought: &str, calls: &[Call]) -> Option<Alarm> {
        self.turn = calls.iter().take(TURN_CALLS).cloned().collect();
        self.turns += 1;
        let calls = self.turn.iter().map(|call| loops::Event::Call {
            id: pairing_id(call),
            tool: &call.tool,
            arguments: call.arguments.json().text(),
        });
        let events = [loops::Event::Reply, loops::Event::Thought(thought)].into_iter().chain(calls);
        events.filter_map(|event| self.detector.observe(self.turns - 1, event)).last()
    }

    /// The alarm that refuses `call`, if it would only go on with a loop.
    pub(super) fn check(&mut self, call: &Call) -> Option<Alarm> {
        if call.origin == Origin::Program {
            return None;
        }
        let mut alarm = self.detector.check(&call.tool, call.arguments.json().text())?;
        alarm.message = self.turns;
        Some(alarm)
    }

    pub(super) fn record(&mut self, call: &Call, outcome: &Outcome) -> Option<Alarm> {
        match (call.origin, outcome) {
            (Origin::Model, _) | (Origin::Retry, Outcome::Done(_)) => {}
            (Origin::Retry | Origin::Program, _) => return None,
        }
        let is_this = |it: &Call| it.tool == call.tool && it.arguments == call.arguments;
        let (earlier, call) = match self.turn.iter().position(is_this) {
            Some(place) => (None, self.turn.remove(place)),
            None => (self.start_turn("", std::slice::from_ref(call)), self.turn.remove(0)),
        };
        let text = match outcome {
            Outcome::Done(result) => Json::as_prose(result),
            _ => outcome.error().unwrap_or_default().into(),
        };
        let failed = outcome.error().is_some();
        let result = loops::Event::Result { id: pairing_id(&call), text: &text, failed };
        self.detector.observe(self.turns - 1, result).or(earlier)
    }

    pub(super) fn stopped(&self) -> Option<&Alarm> {
        self.detector.stopped()
    }

    pub(super) fn reset(&mut self) {
        self.detector.reset();
        self.turn.clear();
        self.recorded.clear();
    }

    /// Keeps a stored event, in case that this process joins the attempt that wrote it.
    pub(super) fn keep(&mut self, event: &Event) {
        match event {
            Event::AttemptStarted { .. } | Event::PersonSpoke {} => self.recorded.clear(),
            _ if recalls(event) => {
                if self.recorded.len() == RECALLED_CALLS {
                    self.recorded.pop_front();
                }
                self.recorded.push_back(event.clone());
            }
            _ => {}
        }
    }

    /// Shows the kept events to the detector. Their alarms were raised when they were new.
    pub(super) fn catch_up(&mut self, journal: &Journal) {
        for event in std::mem::take(&mut self.recorded) {
            match event {
                Event::StepTaken(step) => {
                    self.record(&Call::new(step.tool, step.arguments), &step.outcome)
                }
                Event::EffectEnded { effect, outcome } => journal
                    .effect(effect)
                    .and_then(|effect| self.record(&effect.intent.call(), &outcome)),
                Event::CallRefused { tool, arguments, code }
                    if code == super::call::LOOP_BLOCKED =>
                {
                    self.check(&Call::new(tool, arguments))
                }
                _ => None,
            };
        }
    }
}

/// Whether an event is the end of a call, which a process that joins shows to its detector.
pub(super) fn recalls(event: &Event) -> bool {
    matches!(event, Event::StepTaken(_) | Event::EffectEnded { .. } | Event::CallRefused { .. })
}

/// Calls need not have ids, and two with the same arguments may as well trade results.
fn pairing_id(call: &Call) -> &str {
    call.id.as_deref().unwrap_or(call.arguments.json().text())
}
