//! Following a framework's transcript, for adapters that see one.

use std::collections::HashSet;

use leeway::effects::Effect;
use leeway::loops::Alarm;
use leeway::{Call, Error, Run};
use serde::Deserialize;

use crate::call::WireCall;
use crate::values::Text;

/// A reply of the model whose calls are about to be made, and what came before it.
#[derive(Deserialize)]
pub(crate) struct Turn {
    earlier: Vec<Message>,
    thought: Text,
    calls: Vec<WireCall>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    Person(Text),
    Reply {
        has_calls: bool,
    },
    /// The id of the call that it answers.
    Result(Text),
}

/// The last turn that a run was shown.
#[derive(Default)]
pub(crate) struct Follower(Option<Mark>);

#[derive(PartialEq)]
struct Mark {
    position: usize,
    calls: Vec<Call>,
}

impl Turn {
    /// What the person last said.
    pub(crate) fn request(&self) -> Option<&str> {
        self.words_of_people().next()
    }

    /// Newest first.
    fn words_of_people(&self) -> impl Iterator<Item = &str> {
        self.earlier.iter().rev().filter_map(|message| match message {
            Message::Person(text) => Some(text.0.as_str()),
            _ => None,
        })
    }

    fn results(&self) -> impl Iterator<Item = &str> {
        self.earlier.iter().filter_map(|message| match message {
            Message::Result(id) => Some(id.0.as_str()),
            _ => None,
        })
    }

    fn answers_a_person(&self) -> bool {
        matches!(self.earlier.last(), Some(Message::Person(_)))
    }

    /// An application that starts again after a crash sends the same words into an exchange that
    /// never ended. They are no leave to repeat what was done.
    fn has_new_instructions(&self) -> bool {
        let before = self.earlier.iter().rfind(|it| !matches!(it, Message::Person(_)));
        let mut words = self.words_of_people();
        self.answers_a_person()
            && match before {
                None => false,
                Some(Message::Reply { has_calls: false }) => true,
                Some(_) => words.next() != words.next(),
            }
    }

    fn mark(&self) -> Mark {
        let calls = self.calls.iter().filter_map(|call| call.read().ok()).collect();
        Mark { position: self.earlier.len(), calls }
    }
}

impl Follower {
    /// Whether the agent starts over with `turn`, without the results that it was given.
    pub(crate) fn is_rewound(&self, turn: &Turn) -> bool {
        let Some(last) = self.0.as_ref().filter(|last| **last != turn.mark()) else { return false };
        let is_lost = |call: &Call| turn.results().all(|id| Some(id) != call.id.as_deref());
        turn.answers_a_person() && last.calls.iter().any(is_lost)
    }

    /// Tells the run of `turn`, once however many of its calls ask.
    pub(crate) fn follow(&mut self, run: &Run, turn: &Turn) -> Result<Option<Alarm>, Error> {
        let mark = turn.mark();
        let may_have_spoken = match &self.0 {
            Some(last) if *last == mark => return Ok(None),
            Some(_) => true,
            // Effects past the transcript's end mean that these words were acted on already.
            None => recall(run, turn)?,
        };
        if may_have_spoken && turn.has_new_instructions() {
            run.person_spoke()?;
        }
        let alarm = run.start_turn(&turn.thought.0, &mark.calls)?;
        self.0 = Some(mark);
        Ok(alarm)
    }
}

/// Tells a resumed run which results the agent has, and returns whether that is all of them.
fn recall(run: &Run, turn: &Turn) -> Result<bool, Error> {
    let shown: HashSet<_> = turn.results().collect();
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
