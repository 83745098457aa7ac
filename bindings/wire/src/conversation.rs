//! Following a framework's transcript, for adapters that see one.

use std::collections::HashSet;

use leeway::effects::Effect;
use leeway::loops::Alarm;
use leeway::{Call, Error, Run};
use serde::Deserialize;

use crate::call::WireCall;
use crate::transcript::Transcript;
use crate::values::Text;

/// A reply of the model whose calls are about to be made, and what came before it.
#[derive(Deserialize)]
pub(crate) struct Turn {
    earlier: Transcript,
    thought: Text,
    calls: Vec<WireCall>,
}

/// The last turn that a run was shown.
#[derive(Default)]
pub(crate) struct Follower {
    last: Option<Mark>,
    /// The ids of the results that its transcript had.
    shown: Vec<String>,
    /// What it had last been asked.
    request: Option<String>,
}

#[derive(PartialEq)]
struct Mark {
    position: usize,
    calls: Vec<Call>,
}

impl Turn {
    /// What the agent was last asked to do.
    pub(crate) fn request(&self) -> Option<&str> {
        self.earlier.request()
    }

    fn mark(&self) -> Mark {
        let calls = self.calls.iter().filter_map(|call| call.read().ok()).collect();
        Mark { position: self.earlier.len(), calls }
    }
}

impl Follower {
    /// Whether the agent starts over with `turn`, without the results that it was given.
    pub(crate) fn is_rewound(&self, turn: &Turn) -> bool {
        let Some(last) = self.last.as_ref().filter(|last| **last != turn.mark()) else {
            return false;
        };
        let is_lost = |call: &Call| turn.earlier.results().all(|id| Some(id) != call.id.as_deref());
        turn.earlier.ends_in_a_request() && last.calls.iter().any(is_lost)
    }

    /// Tells the run of `turn`, once however many of its calls ask.
    pub(crate) fn follow(&mut self, run: &Run, turn: &Turn) -> Result<Option<Alarm>, Error> {
        let mark = turn.mark();
        let shown: HashSet<_> = turn.earlier.results().collect();
        let may_have_spoken = match &self.last {
            Some(last) if *last == mark => return Ok(None),
            // The same words, with the results gone, are a job that is being run again.
            Some(_) => !(self.is_rewound(turn) && self.request.as_deref() == turn.request()),
            // Effects past the transcript's end mean that these words were acted on already.
            None => recall(run, &shown)?,
        };
        if self.shown.iter().any(|id| !shown.contains(id.as_str())) {
            run.compacted()?;
        }
        if may_have_spoken && turn.earlier.ends_in_new_instructions() {
            run.person_overheard()?;
        } else if turn.earlier.ends_in_a_new_task() {
            run.new_task()?;
        }
        let alarm = run.start_turn(&turn.thought.0, &mark.calls)?;
        (self.last, self.shown) = (Some(mark), shown.into_iter().map(String::from).collect());
        self.request = turn.request().map(String::from);
        Ok(alarm)
    }
}

/// Tells a resumed run which results the agent has, and returns whether that is all of them.
fn recall(run: &Run, shown: &HashSet<&str>) -> Result<bool, Error> {
    let effects = run.effects()?;
    let id_of = |effect: &Effect| effect.intent.call_id.clone().unwrap_or_default();
    let is_shown = |effect: &Effect| shown.contains(id_of(effect).as_str());
    // Frameworks trim a transcript from its start, so what is older than all of it was seen once.
    let first = effects.iter().position(is_shown).unwrap_or_default();
    let trimmed: Vec<_> = effects[..first].iter().map(id_of).collect();
    run.remember(trimmed.iter().map(String::as_str).chain(shown.iter().copied()))?;
    let is_missed =
        |it: &Effect| it.stands() && it.intent.call_id.is_some() && it.intent.parent.is_none();
    Ok(!effects.iter().rev().take_while(|effect| !is_shown(effect)).any(is_missed))
}
