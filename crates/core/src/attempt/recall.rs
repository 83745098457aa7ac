//! Brings the loop detector of a process that joins an attempt to where the last one left it.
//!
//! The latest calls fill its window again. What reaches further back, such as how long a wait has
//! lasted, comes from the snapshot's [`Bookmark`]. Without one, a stall only seems shorter.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::watch::{Finished, LoopWatch};
use crate::effects::{
    CONFLICT, Call, DENIED, DUPLICATE, Journal, LOOP_BLOCKED, Origin, counts_as_a_turn,
};
use crate::ledger::{Entry, Event, Outcome};
use crate::loops::LongTermState;

/// How many turns before a bookmark are shown again: the detector's window.
pub(super) const RECALLED_TURNS: usize = 64;

/// The most calls that are shown again, where there is no bookmark or an old one.
const MAX_RECALLED: usize = 256;

/// Where the loop checks stood after some event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Bookmark {
    turns: usize,
    standing: LongTermState,
}

impl Bookmark {
    pub(super) fn of(watch: &LoopWatch) -> Self {
        Self { turns: watch.turns, standing: watch.detector.standing() }
    }
}

/// Gathers what the detector is to be shown, while a run's events are read.
#[derive(Debug, Default)]
pub(super) struct Recall {
    /// How many turns the attempt has had, shown again or not.
    turns: usize,
    items: VecDeque<Item>,
}

#[derive(Debug)]
enum Item {
    Turn(Finished),
    Blocked(Call),
    LongTermState(Box<LongTermState>),
}

impl Recall {
    /// Takes the next event, which `journal` has taken already.
    pub(super) fn note(&mut self, entry: &Entry, journal: &Journal) {
        match entry.event {
            Event::AttemptStarted { .. } => *self = Self::default(),
            _ if entry.event.sets_a_task() => self.items.clear(),
            _ => {}
        }
        if let Some(item) = Item::of(entry, journal) {
            self.push(item);
        }
    }

    /// Takes the bookmark that was made after the latest event.
    pub(super) fn resume(&mut self, Bookmark { turns, standing }: Bookmark) {
        // The standing already counts the calls that were blocked.
        self.items.retain(Item::is_turn);
        self.items.drain(..self.items.len().saturating_sub(RECALLED_TURNS));
        self.items.push_back(Item::LongTermState(standing.into()));
        self.turns = turns;
    }

    /// Shows it all to `watch`. The alarms were raised when the calls were new.
    pub(super) fn show(self, watch: &mut LoopWatch) {
        let shown = self.items.iter().filter(|item| item.is_turn()).count();
        watch.turns = self.turns.saturating_sub(shown);
        for item in self.items {
            match item {
                Item::Turn(finished) => drop(watch.record(finished)),
                Item::Blocked(call) => drop(watch.check(&call)),
                Item::LongTermState(standing) => watch.detector.restore(*standing),
            }
        }
    }

    fn push(&mut self, item: Item) {
        if self.items.len() >= MAX_RECALLED {
            self.items.pop_front();
        }
        self.turns += usize::from(item.is_turn());
        self.items.push_back(item);
    }
}

impl Item {
    fn of(Entry { at, event }: &Entry, journal: &Journal) -> Option<Self> {
        let finished = match event {
            Event::StepTaken(step) => Finished::at(*at, step.call(), step.outcome.clone()),
            Event::EffectEnded { effect, outcome } => {
                let effect = journal.effect(*effect)?;
                let call = effect.intent.call();
                Finished { call, outcome: outcome.clone(), began: effect.started_at, ended: *at }
            }
            Event::EffectReplayed { effect, .. } => {
                let effect = journal.effect(*effect)?;
                Finished::at(*at, effect.intent.call(), Outcome::Done(effect.result.clone()?))
            }
            Event::CallRepeated(it) => Finished::at(
                *at,
                Call::new(&it.tool, it.arguments.clone()),
                Outcome::refused_repeat(),
            ),
            Event::CallRefused { tool, arguments, code } => {
                let call = Call::new(tool, arguments.clone());
                match code.as_str() {
                    LOOP_BLOCKED => return Some(Self::Blocked(call)),
                    DUPLICATE | CONFLICT => Finished::at(*at, call, Outcome::refused_repeat()),
                    DENIED => Finished::at(*at, call, Outcome::denied()),
                    _ => return None,
                }
            }
            _ => return None,
        };
        (finished.call.origin == Origin::Model).then_some(Self::Turn(finished))
    }

    fn is_turn(&self) -> bool {
        matches!(self, Self::Turn(_))
    }
}

/// Whether an event is the end of a call.
pub(super) fn ends_a_call(event: &Event) -> bool {
    is_a_turn(event) || matches!(event, Event::CallRefused { .. })
}

/// Whether it is one that takes a place in the detector's window.
pub(super) fn is_a_turn(event: &Event) -> bool {
    match event {
        Event::StepTaken(_)
        | Event::EffectEnded { .. }
        | Event::EffectReplayed { .. }
        | Event::CallRepeated(_) => true,
        Event::CallRefused { code, .. } => counts_as_a_turn(code),
        _ => false,
    }
}
