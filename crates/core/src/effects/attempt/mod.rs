//! One attempt at a run: the journal in the hands of its one writer.
//!
//! Every change is an event. It is applied here at once, and queued for the caller to store. Others
//! may append decisions and late results meanwhile; those give the same state whether they are
//! applied before the queued events or after them.

mod abridged;
mod approve;
mod asked;
mod begin;
mod drift;
mod finish;
mod knowledge;
mod lifecycle;
mod plan;

use std::collections::HashSet;
use std::sync::Arc;

use self::asked::Asked;
pub use self::lifecycle::{Fate, Opening};
use super::claims::Claims;
use super::handovers::Handovers;
use super::recovery::Recovery;
use super::rehearsals::Rehearsals;
use super::snapshot::Omitted;
use super::watch::Watch;
use super::{Call, Declaration, Effect, EffectId, EffectState, Intent, Journal, Toolset};
use crate::drift::Tree;
use crate::ledger::{Entry, Event, Outcome, RunId, Step, Timestamp};
use crate::loops::{Alarm, Detector};
use crate::reviews::{Question, ReviewNumber};
use crate::standing::Standing;

/// Reads a run's ledger, and judges the calls of the next attempt at it.
#[derive(Clone, Debug)]
pub struct Attempt {
    journal: Journal,
    tools: Arc<Toolset>,
    omitted: Omitted,
    claims: Claims,
    handovers: Handovers,
    rehearsals: Rehearsals,
    asked: Asked,
    watch: Watch,
    standing: Standing,
    tree: Tree,
    reconciling: HashSet<EffectId>,
    /// Whether the caller says when a person speaks, by the message's id.
    is_told_of_messages: bool,
    unstored: Vec<Entry>,
}

impl Attempt {
    /// Prepares an attempt. [Apply](Self::apply) the run's events so far, then [open](Self::open) it.
    pub fn new(run: RunId, tools: Arc<Toolset>, mut detector: Detector) -> Self {
        tools.declare_to(&mut detector);
        Self {
            journal: Journal::new(run),
            tools,
            omitted: Omitted::default(),
            claims: Claims::default(),
            handovers: Handovers::default(),
            rehearsals: Rehearsals::default(),
            asked: Asked::default(),
            watch: Watch::new(detector),
            standing: Standing::default(),
            tree: Tree::default(),
            reconciling: HashSet::new(),
            is_told_of_messages: false,
            unstored: Vec::new(),
        }
    }

    /// The run so far, with the events that are not yet stored.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Changes the tools in mid-attempt.
    pub fn retool(&mut self, tools: &Arc<Toolset>) {
        if Arc::ptr_eq(&self.tools, tools) {
            return;
        }
        self.tools = Arc::clone(tools);
        tools.declare_to(&mut self.watch.detector);
        self.claims.retool(&self.journal, tools);
        self.rehearsals.retool(tools);
        self.asked = Asked::default();
        for review in self.journal.reviews() {
            self.asked.note(review, tools);
        }
    }

    /// Hands over the events that have yet to be stored, oldest first.
    pub fn take_events(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.unstored)
    }

    /// Notes a reply of the model. Its calls then count as one turn, with `thought` as their reason.
    pub fn start_turn(&mut self, thought: &str, calls: &[Call], now: Timestamp) -> Option<Alarm> {
        let alarm = self.watch.start_turn(thought, calls);
        self.raise(alarm, now)
    }

    /// The alarm that has stopped the run, until there is progress or a person speaks.
    pub fn stopped(&self) -> Option<&Alarm> {
        self.watch.stopped()
    }

    fn record(&mut self, event: Event, at: Timestamp) {
        let entry = Entry { at, event };
        self.apply(&entry);
        self.unstored.push(entry);
    }

    /// Takes in an event that is stored, or will be.
    pub fn apply(&mut self, entry: &Entry) {
        self.journal.apply(entry);
        self.standing.apply(&entry.event);
        self.follow_goal(&entry.event);
        if let Event::EffectStarted(intent) = &entry.event {
            self.claims.respell(intent, &self.tools);
        }
        match &entry.event {
            Event::EffectStarted(Intent { effect, call_id, .. })
            | Event::EffectReplayed { effect, call_id, .. } => {
                self.track(*effect);
                if let Some(call_id) = call_id {
                    self.claims.note_call_id(call_id, *effect);
                }
            }
            Event::EffectEnded { effect, .. }
            | Event::EffectReconciled { effect, .. }
            | Event::CompensationStarted { effect }
            | Event::CompensationEnded { effect, .. } => self.track(*effect),
            Event::StepTaken(
                step @ Step { emulated: true, outcome: Outcome::Done(result), .. },
            ) => {
                self.rehearsals.keep(step.call(), result.clone(), &self.journal, &self.tools);
            }
            Event::ReviewOpened { review, .. } => {
                self.journal.review(*review).inspect(|it| self.asked.note(it, &self.tools));
            }
            _ => {}
        }
    }

    /// Records an alarm, unless it only goes on.
    pub fn raise(&mut self, alarm: Option<Alarm>, now: Timestamp) -> Option<Alarm> {
        let mut alarm = alarm?;
        self.standing.admit(&mut alarm);
        if !alarm.ongoing {
            self.record(Event::AlarmRaised(alarm.clone()), now);
        }
        Some(alarm)
    }

    fn track(&mut self, id: EffectId) {
        if let Some(effect) = self.journal.effect(id) {
            self.claims.track(effect, &self.tools);
        }
    }

    /// The effect's tool, if it is still there and may run.
    fn real_tool(&self, effect: &Effect) -> Option<&Declaration> {
        self.tools.get(&effect.intent.tool).filter(|tool| !tool.emulated)
    }

    fn select(&self, wanted: impl Fn(&Effect) -> bool) -> Vec<EffectId> {
        self.journal.effects().iter().filter(|effect| wanted(effect)).map(Effect::id).collect()
    }

    fn recovery(&self, effect: &Effect) -> Recovery {
        Recovery::of(effect, self.real_tool(effect))
    }

    fn needs_a_person(&self, effect: &Effect) -> bool {
        effect.doubt().is_some() && self.recovery(effect) == Recovery::Review
    }

    /// The review of an unknown effect, which is opened if there is none. `more` adds to its cause.
    fn ask_about(
        &mut self,
        id: EffectId,
        more: Option<&str>,
        now: Timestamp,
    ) -> Option<ReviewNumber> {
        let Effect { intent, state, review, .. } = self.journal.effect(id)?;
        let (EffectState::Unknown { why, .. }, None) = (state, review) else { return *review };
        let question = Question::UnknownOutcome {
            effect: id,
            tool: intent.tool.clone(),
            arguments: intent.arguments.clone(),
            idempotency_key: intent.idempotency_key.clone(),
            why: more.map_or_else(|| why.clone(), |more| format!("{why}; {more}")),
        };
        Some(self.ask(question, now))
    }

    fn ask(&mut self, question: Question, now: Timestamp) -> ReviewNumber {
        let review = ReviewNumber(self.journal.reviews().len() as u64 + 1);
        self.record(Event::ReviewOpened { review, question }, now);
        review
    }
}
