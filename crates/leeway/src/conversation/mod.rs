//! Following the transcript of an agent that a framework runs.
//!
//! A call that is made again is either a replay, by an agent that has lost the result, or a repeat,
//! by one that has it. Only the transcript tells which, and whether a person has spoken since.

mod approvals;
#[doc(hidden)]
mod history;
#[doc(hidden)]
mod interrupts;
mod notices;
mod pool;
#[doc(hidden)]
mod resumption;
mod transcript;
#[doc(hidden)]
mod waiting;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

#[doc(hidden)]
pub use history::History;
#[doc(hidden)]
pub use interrupts::{Interrupts, NextInterrupt, NodeExecution};
use leeway_core::effects::{Call, Effect};
use leeway_core::ledger::{Event, Labels};
use leeway_core::loops::Alarm;
pub use pool::{Conversations, Held};
#[doc(hidden)]
pub use resumption::Resumption;
pub use transcript::Transcript;
#[doc(hidden)]
pub use waiting::{StandIn, Waiting};

use crate::host::lock;
use crate::policy::TrialVerdict;
use crate::run::check_labels;
use crate::{Error, Run, host};

/// A reply of the model whose calls are about to be made, and what came before it.
#[derive(Clone, Debug)]
pub struct Turn {
    earlier: Transcript,
    thought: String,
    calls: Vec<Call>,
}

impl Turn {
    /// The reply to `earlier`, with its text and its calls.
    pub fn new(earlier: Transcript, thought: impl Into<String>, calls: Vec<Call>) -> Self {
        Self { earlier, thought: thought.into(), calls }
    }

    /// A reply that is streamed may be shown before all of its calls have come.
    fn is_same_reply(&self, other: &Self) -> bool {
        self.earlier.len() == other.earlier.len()
            && self.calls.is_empty() == other.calls.is_empty()
            && self.calls.iter().zip(&other.calls).all(|(own, other)| own == other)
    }

    /// Whether the agent starts over with this turn, without the results of `last`.
    fn rewinds(&self, last: &Self) -> bool {
        let is_lost = |call: &Call| self.earlier.results().all(|id| Some(id) != call.id.as_deref());
        !self.is_same_reply(last)
            && self.earlier.ends_in_a_request()
            && last.calls.iter().any(is_lost)
    }
}

/// A run, and the last turn that it was shown. Clones share both.
#[derive(Clone, Debug)]
pub struct Conversation {
    run: Run,
    last: Arc<Mutex<Option<Followed>>>,
}

#[derive(Debug)]
struct Followed {
    turn: Turn,
    alarm: Option<Alarm>,
}

impl Conversation {
    /// Starts to follow the agent of a run that was just opened.
    pub fn new(run: Run) -> Self {
        Self { run, last: Arc::default() }
    }

    /// The run in which to make the calls.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Gives the run these labels, beside those that it has. One that is given anew is replaced.
    pub fn label(&self, mut labels: Labels) -> Result<(), Error> {
        check_labels(&labels)?;
        let known = self.run.labels()?;
        labels.retain(|name, value| known.get(name) != Some(value));
        if labels.is_empty() { Ok(()) } else { self.run.record(Event::LabelsSet { labels }) }
    }

    /// Whether a rule or a limit may put `call` to a person, in this run. It uses no store.
    #[doc(hidden)]
    pub fn may_ask(&self, call: &Call) -> Result<bool, Error> {
        let findings = self.run.rule_on(call, call)?;
        let may_pass_a_limit =
            findings.charges.iter().any(|it| it.ask.is_some() && !it.observe_only);
        Ok(findings.denial.is_none() && (may_pass_a_limit || !findings.asks.is_empty()))
    }

    /// Whether a person was asked about `call`, or would be. If not, an approval of it is forged.
    #[doc(hidden)]
    pub fn has_reason_to_ask(&self, call: &Call) -> Result<bool, Error> {
        if self.run.reviews()?.iter().any(|review| Waiting::is_asked_in(review, call)) {
            return Ok(true);
        }
        let trial = self.run.supervisor().try_call(call, &self.run.labels()?)?;
        Ok(trial.verdict == TrialVerdict::Ask)
    }

    /// Notes that the model is told of each request that has lapsed, where no history will show it.
    #[doc(hidden)]
    pub fn note_expiries(&self) -> Result<(), Error> {
        let now = host::now();
        for review in self.run.reviews()? {
            let due = review.events_due(now);
            let review = review.as_of(now);
            if review.has_lapsed() && review.awaits_its_call() {
                let told = Event::DecisionUsed { review: review.id.number, call_id: None };
                due.into_iter().chain([told]).try_for_each(|event| self.run.record(event))?;
            }
        }
        Ok(())
    }

    /// Tells the run which results the agent has, who has spoken, and that `turn` starts.
    ///
    /// It gives the alarm that the reply itself raises. Each of a turn's calls may show it: the
    /// turn counts once, and after the first time its alarm is [`ongoing`](Alarm::ongoing).
    pub fn follow(&self, turn: Turn) -> Result<Option<Alarm>, Error> {
        // Each call of such a turn is refused, so it is no step of a loop.
        if self.run.halted()?.is_some() {
            return Ok(None);
        }
        let mut last = lock(&self.last);
        if let Some(last) = last.as_mut().filter(|last| turn.is_same_reply(&last.turn)) {
            if turn.calls.len() > last.turn.calls.len() {
                self.run.start_turn("", &turn.calls)?;
                last.turn = turn;
            }
            return Ok(last.alarm.clone());
        }
        self.catch_up(last.as_ref().map(|last| &last.turn), &turn)?;
        let alarm = self.run.start_turn(&turn.thought, &turn.calls)?;
        let mut reported = alarm.clone();
        if let Some(alarm) = &mut reported {
            alarm.ongoing = true;
        }
        *last = Some(Followed { turn, alarm: reported });
        Ok(alarm)
    }

    fn is_rewound_by(&self, turn: &Turn) -> bool {
        lock(&self.last).as_ref().is_some_and(|last| turn.rewinds(&last.turn))
    }

    /// Tells the run what has happened to the transcript between two turns.
    fn catch_up(&self, last: Option<&Turn>, turn: &Turn) -> Result<(), Error> {
        let shown: HashSet<_> = turn.earlier.results().collect();
        let may_have_spoken = match last {
            // The same words, with the results gone, are a job that is being run again.
            Some(last) => !(turn.rewinds(last) && last.earlier.request() == turn.earlier.request()),
            // Effects past the transcript's end mean that these words were acted on already.
            None => self.recall(&shown)?,
        };
        if last.is_some_and(|last| last.earlier.results().any(|id| !shown.contains(id))) {
            self.run.compacted()?;
        }
        if may_have_spoken && turn.earlier.ends_in_new_instructions() {
            self.run.person_overheard()?;
        } else if turn.earlier.ends_in_a_new_task() {
            self.run.new_task()?;
        }
        self.pass_on_words(last, turn)
    }

    /// Gives the judge what has been said since the last turn.
    fn pass_on_words(&self, last: Option<&Turn>, turn: &Turn) -> Result<(), Error> {
        if self.run.supervisor().judge().is_none() {
            return Ok(());
        }
        // The last turn's own reply has been heard too.
        let heard = last.map_or(0, |last| last.earlier.len() + 1);
        turn.earlier.words_after(heard).try_for_each(|(by, text)| self.run.overhear(by, text))?;
        match turn.earlier.request() {
            Some(request) if !self.run.knows_the_task() => self.run.note_words(request),
            _ => Ok(()),
        }
    }

    /// Tells a resumed run which results the agent has, and returns whether that is all of them.
    fn recall(&self, shown: &HashSet<&str>) -> Result<bool, Error> {
        let effects = self.run.effects()?;
        let id_of = |effect: &Effect| effect.intent.call_id.clone().unwrap_or_default();
        let is_shown = |effect: &Effect| shown.contains(id_of(effect).as_str());
        // Frameworks trim a transcript from its start, so what is older than all of it was seen once.
        let first = effects.iter().position(is_shown).unwrap_or_default();
        let trimmed: Vec<_> = effects[..first].iter().map(id_of).collect();
        self.run.remember(trimmed.iter().map(String::as_str).chain(shown.iter().copied()))?;
        let is_missed =
            |it: &Effect| it.stands() && it.intent.call_id.is_some() && it.intent.parent.is_none();
        Ok(!effects.iter().rev().take_while(|effect| !is_shown(effect)).any(is_missed))
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/guides/adapters.md")]
struct Manual;
