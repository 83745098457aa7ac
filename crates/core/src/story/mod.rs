//! A run as a person reads it: each call with how it ended, its attempts, and its loops.
//!
//! Where an effect or a review stands is the journal's word, and never worked out here again.

mod call;
mod loops;

use std::collections::HashMap;

pub use self::call::{Ending, ToldCall};
pub use self::loops::Loop;
use self::loops::Loops;
use crate::effects::{EffectId, Journal, counts_as_a_turn};
use crate::json::Arguments;
use crate::ledger::{Entry, Event, Fingerprint, Relayed, RunId, Timestamp, Worker};
use crate::money::Spent;

/// What a run's events add up to, in the order in which they happened.
#[derive(Clone, Debug)]
pub struct Story {
    journal: Journal,
    rows: Vec<(Timestamp, Row)>,
    /// The row of each call.
    calls: Vec<usize>,
    /// The row of each effect's latest try.
    tries: HashMap<EffectId, usize>,
    /// The number and the result of the latest call with each fingerprint.
    seen: HashMap<Fingerprint, (usize, Fingerprint)>,
    loops: Loops,
    /// The row of the latest attempt.
    attempt: Option<usize>,
    last_turn: Option<Relayed>,
    spent: Option<Spent>,
}

/// One thing that happened.
#[derive(Clone, Debug)]
pub enum Row {
    /// A call, with its result.
    Call(Box<ToldCall>),
    /// The run was opened.
    Attempt(ToldAttempt),
    /// The provider gave a request no reply, or only part of one, for this reason.
    Failure(String),
    /// An event that needs no other beside it.
    Event(Box<Event>),
}

/// One attempt.
#[derive(Clone, Debug)]
pub struct ToldAttempt {
    /// From 1.
    pub number: u64,
    /// Who made it.
    pub worker: Worker,
    /// Whether another found it gone in the middle of a call.
    pub was_cut_off: bool,
}

/// The tokens of one request to the model.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    /// When its reply ended.
    pub at: Timestamp,
    /// How many were read and written.
    pub tokens: u64,
    /// Whether that is an estimate.
    pub estimated: bool,
    /// Whether it lies between the start of a loop and the loop's last turn.
    pub is_in_loop: bool,
}

impl Story {
    /// The story of a run with no events.
    pub fn new(run: RunId) -> Self {
        Self {
            journal: Journal::new(run),
            rows: Vec::new(),
            calls: Vec::new(),
            tries: HashMap::new(),
            seen: HashMap::new(),
            loops: Loops::default(),
            attempt: None,
            last_turn: None,
            spent: None,
        }
    }

    /// Its effects and reviews.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// All that happened, oldest first.
    pub fn rows(&self) -> &[(Timestamp, Row)] {
        &self.rows
    }

    /// The call with this number, from 1, and the place of its row.
    pub fn call(&self, number: usize) -> Option<(usize, &ToldCall)> {
        let place = *self.calls.get(number.checked_sub(1)?)?;
        let Row::Call(call) = &self.rows[place].1 else { return None };
        Some((place, call))
    }

    /// The latest call.
    pub fn last_call(&self) -> Option<&ToldCall> {
        self.call(self.calls.len()).map(|(_, call)| call)
    }

    /// Its loops, in the order of their first alarms.
    pub fn loops(&self) -> &[Loop] {
        self.loops.all()
    }

    /// The loop that it has not got out of.
    pub fn ongoing_loop(&self) -> Option<&Loop> {
        self.loops.ongoing()
    }

    /// Its requests to the model that had a reply.
    pub fn turns(&self) -> &[Turn] {
        self.loops.turns()
    }

    /// The latest request to the model, without its calls.
    pub fn last_turn(&self) -> Option<&Relayed> {
        self.last_turn.as_ref()
    }

    /// What its model has cost, if its way in can tell.
    pub fn spent(&self) -> Option<Spent> {
        self.spent
    }

    /// Takes in the run's next event.
    pub fn apply(&mut self, entry: Entry) {
        let in_flight = self.journal.summary().in_flight;
        self.journal.apply(&entry);
        let Entry { at, event } = entry;
        self.loops.apply(at, &event, self.calls.len());
        if let Some(effect) = self.effect_changed_by(&event) {
            self.follow(effect, &event);
        }
        match event {
            Event::StepTaken(step) => {
                let mut call = self.new_call(&step.tool, &step.arguments);
                call.end(&step.outcome, step.emulated);
                self.compare(&mut call);
                self.add_call(at, call, true);
            }
            Event::CallRefused { tool, arguments, code } => {
                let is_a_turn = counts_as_a_turn(&code);
                let mut call = self.new_call(&tool, &arguments);
                (call.ending, call.why) = (Ending::Refused, Some(code));
                self.add_call(at, call, is_a_turn);
            }
            Event::EffectStarted(intent) => {
                let mut call = self.new_call(&intent.tool, &intent.arguments);
                (call.ending, call.effect) = (Ending::Running, Some(intent.effect));
                self.tries.insert(intent.effect, self.rows.len());
                self.add_call(at, call, intent.parent.is_none());
            }
            Event::EffectReplayed { effect, parent, .. } => {
                let Some(effect) = self.journal.effect(effect) else { return };
                let mut call = self.new_call(&effect.intent.tool, &effect.intent.arguments);
                call.take_state_of(effect);
                call.ending = Ending::Replayed;
                self.add_call(at, call, parent.is_none());
            }
            Event::CallRepeated(repeat) => {
                let mut call = self.new_call(&repeat.tool, &repeat.arguments);
                call.ending = Ending::Replayed;
                call.made_in = Some((repeat.run, repeat.effect));
                self.add_call(at, call, true);
            }
            Event::TurnRelayed(turn) => self.add_turn(at, turn),
            Event::AttemptStarted { worker, .. } => self.add_attempt(at, worker, in_flight > 0),
            Event::MoneySpent(spent) => *self.spent.get_or_insert_default() += spent,
            Event::EffectEnded { .. }
            | Event::AgentSeen(_)
            | Event::ToolsOffered { .. }
            | Event::CallConverted { .. }
            | Event::DecisionUsed { .. }
            | Event::CompensationStarted { .. }
            | Event::JudgeHeeded(_)
            | Event::InputOwed(_) => {}
            event => {
                if let Event::AlarmRaised(alarm) = &event {
                    let marks = self.loops.note_alarm(alarm, at, self.calls.len());
                    self.mark(marks);
                }
                self.rows.push((at, Row::Event(Box::new(event))));
            }
        }
    }

    fn effect_changed_by(&self, event: &Event) -> Option<EffectId> {
        match event {
            Event::EffectEnded { effect, .. }
            | Event::EffectReconciled { effect, .. }
            | Event::CompensationStarted { effect }
            | Event::CompensationEnded { effect, .. }
            | Event::LateResult { effect, .. } => Some(*effect),
            Event::ReviewDecided { review, .. } => self.journal.review(*review)?.question.effect(),
            _ => None,
        }
    }

    /// Brings the row of an effect's latest try up to date. Earlier tries stay as they ended.
    fn follow(&mut self, id: EffectId, event: &Event) {
        let (Some(&place), Some(effect)) = (self.tries.get(&id), self.journal.effect(id)) else {
            return;
        };
        let Row::Call(call) = &self.rows[place].1 else { return };
        let mut call = call.clone();
        if let Event::EffectEnded { outcome, .. } = event {
            call.end(outcome, false);
        }
        call.take_state_of(effect);
        if matches!(event, Event::EffectEnded { .. }) {
            self.compare(&mut call);
        }
        self.rows[place].1 = Row::Call(call);
    }

    fn add_attempt(&mut self, at: Timestamp, worker: Worker, cuts_off: bool) {
        if let Some((_, Row::Attempt(last))) = self.attempt.map(|place| &mut self.rows[place]) {
            last.was_cut_off |= cuts_off || worker.is_a_bystander();
        }
        if !worker.is_a_bystander() {
            self.attempt = Some(self.rows.len());
        }
        let number = self.journal.summary().attempts;
        self.rows.push((at, Row::Attempt(ToldAttempt { number, worker, was_cut_off: false })));
    }

    fn add_turn(&mut self, at: Timestamp, mut turn: Relayed) {
        for seen in turn.unjudged_calls() {
            let mut call = ToldCall::relayed(self.calls.len() + 1, seen);
            // With no name, a call has the fingerprint of every other that has none.
            if !seen.tool.is_empty() {
                self.compare_by(&mut call, seen.fingerprint, seen.result_fingerprint);
            }
            self.add_call(at, call, false);
        }
        if let Some(began) = turn.loop_began {
            let marks = self.loops.go_on(began, self.calls.len());
            self.mark(marks);
        }
        if let Some(spent) = turn.spent {
            *self.spent.get_or_insert_default() += spent;
        }
        self.rows.extend(turn.failure.clone().map(|why| (at, Row::Failure(why))));
        turn.calls = Vec::new();
        self.last_turn = Some(turn);
    }

    fn new_call(&self, tool: &str, arguments: &Arguments) -> ToldCall {
        ToldCall::new(self.calls.len() + 1, tool, Some(arguments.json().clone()))
    }

    fn add_call(&mut self, at: Timestamp, call: ToldCall, is_a_turn: bool) {
        if is_a_turn {
            self.loops.note_call(call.number);
        }
        self.calls.push(self.rows.len());
        self.rows.push((at, Row::Call(Box::new(call))));
    }

    fn compare(&mut self, call: &mut ToldCall) {
        let arguments = call.arguments.as_ref().map_or("", |it| it.text());
        let result = call.result.as_ref().map(|it| it.text()).or(call.why.as_deref());
        let result = Fingerprint::of(&[result.unwrap_or_default()]);
        self.compare_by(call, Fingerprint::of(&[&call.tool, arguments]), result);
    }

    fn compare_by(&mut self, call: &mut ToldCall, fingerprint: Fingerprint, result: Fingerprint) {
        let earlier = self.seen.insert(fingerprint, (call.number, result));
        call.earlier = earlier.map(|(number, _)| number);
        call.repeats = earlier.filter(|(_, then)| *then == result).map(|(number, _)| number);
        call.is_in_loop |= self.loops.note_result(call.number, call.repeats.is_some());
    }

    /// In a loop, the detector has taken results for the same that differ in their noise.
    fn mark(&mut self, marks: Option<loops::Marks>) {
        let Some(marks) = marks else { return };
        for number in marks.new_calls.clone() {
            let Some(&place) = self.calls.get(number - 1) else { return };
            let Row::Call(call) = &mut self.rows[place].1 else { continue };
            call.is_in_loop = true;
            call.repeats = call.repeats.or(call.earlier.filter(|it| *it >= marks.first_call));
            if call.repeats.is_some() {
                self.loops.blame(&marks, &call.tool);
            }
        }
    }
}
