//! Feeds a transcript's messages to the detector.

use std::borrow::Cow;

use leeway_core::judge::Questioner;
use leeway_core::ledger::RelayedCall;
use leeway_core::loops::{Alarm, Detector, Event, Speaker};
use leeway_core::speakers::{Names, attachment};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::calls;
use crate::message::{Message, Part, Role, call_hash};
use crate::unread::UnreadCalls;

/// Stands for a part of a reply that cannot be read, so that the reply does not seem empty.
const UNREAD: &str = "…";

/// All that is known of a conversation after some of its messages.
#[derive(Clone, Debug)]
pub struct WatchedConversation {
    pub(crate) detector: Detector,
    pub(crate) state: TurnState,
    /// The calls of its last reply, if it ends with that.
    pub(crate) awaited: Vec<RelayedCall>,
    unread: UnreadCalls,
    names: Names,
    opening: u64,
    first_call: Option<u64>,
}

/// Where a transcript stands in its alternation of replies and results.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TurnState {
    pub messages: usize,
    pub turns: u64,
    pub tokens: u64,
    turn_began: usize,
    awaited: usize,
    /// Whether the latest turn's results go to a program, and not to the model.
    is_programmatic: bool,
    last: LastMessage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum LastMessage {
    #[default]
    Other,
    Reply,
    ReplyItem,
}

impl TurnState {
    /// Whether the message begins a model's reply, as opposed to continuing one.
    pub fn begins_turn(&self, message: &Message<'_>) -> bool {
        let continues = match self.last {
            LastMessage::Other => false,
            LastMessage::Reply => message.is_item || self.awaited > 0,
            LastMessage::ReplyItem => true,
        };
        message.role == Role::Model && !continues
    }

    /// Whether the model speaks next: every call has its result, and the last word is not its own.
    pub fn awaits_reply(&self) -> bool {
        self.last == LastMessage::Other && self.awaited == 0
    }

    /// The same, if text may be added there. Anthropic allows none beside a program's results.
    pub fn takes_a_note(&self) -> bool {
        self.awaits_reply() && !self.is_programmatic
    }

    pub fn advance(&mut self, message: &Message<'_>) {
        if self.begins_turn(message) {
            self.turns += 1;
            self.turn_began = self.messages;
            self.awaited = 0;
            self.is_programmatic = false;
        }
        self.is_programmatic |= message.is_programmatic;
        self.messages += 1;
        self.tokens = self.tokens.saturating_add(message.tokens());
        self.awaited = (self.awaited + message.calls()).saturating_sub(message.outputs().count());
        self.last = match message.role {
            Role::Model if message.is_item => LastMessage::ReplyItem,
            Role::Model => LastMessage::Reply,
            Role::System | Role::User | Role::Tool => LastMessage::Other,
        };
    }
}

impl WatchedConversation {
    /// A conversation with no messages yet.
    pub fn new(detector: Detector) -> Self {
        Self {
            detector,
            state: TurnState::default(),
            awaited: Vec::new(),
            unread: UnreadCalls::default(),
            names: Names::default(),
            opening: 0,
            first_call: None,
        }
    }

    /// How many replies the model has made.
    pub fn turns(&self) -> u64 {
        self.state.turns
    }

    /// The size of its messages in tokens, by their own counts or else estimated.
    pub fn tokens(&self) -> u64 {
        self.state.tokens
    }

    /// A hash of the messages before the model's first reply.
    pub fn opening(&self) -> u64 {
        self.opening
    }

    /// A hash of the id of the first call in the model's first reply. It tells apart conversations
    /// that open alike.
    pub fn first_call(&self) -> Option<u64> {
        self.first_call
    }

    /// How many messages it has.
    pub fn messages(&self) -> usize {
        self.state.messages
    }

    /// Roughly how many bytes of memory it holds.
    pub fn weight(&self) -> usize {
        self.detector.weight() + self.unread.weight() + calls::weight(&self.awaited)
    }

    /// The alarm that has stopped it, if one has.
    pub fn stopped(&self) -> Option<&Alarm> {
        self.detector.stopped()
    }

    /// What makes its questions for the judge, if there is one.
    pub fn questioner(&self) -> Option<&Questioner> {
        self.detector.questioner()
    }

    /// The position at which the model's latest reply began.
    pub fn turn_began(&self) -> usize {
        self.state.turn_began
    }

    /// Whether [`check`](Self::check) could refuse any call.
    pub fn may_block(&self) -> bool {
        self.detector.may_refuse()
    }

    /// The alarm that refuses a call of the model's next reply, if it would only go on with a loop.
    pub fn check(&mut self, tool: &str, arguments: &str) -> Option<Alarm> {
        let mut alarm = self.detector.check(tool, arguments)?;
        alarm.message = self.messages();
        Some(alarm)
    }

    /// Where the loop began that its latest turn went on with, once that loop has had an alarm.
    pub fn loop_began(&self) -> Option<usize> {
        self.detector.ongoing().map(|(alarm, _)| alarm.began)
    }

    /// Takes the next message, and returns the latest alarm that it raises.
    pub(crate) fn take(&mut self, message: &Message<'_>) -> Option<Alarm> {
        let position = self.state.messages;
        if self.state.begins_turn(message) {
            self.unread.begin_turn();
            self.awaited.clear();
        }
        let of_unread = self.unread.before(message, position, &mut self.detector);
        let alarm = self.tell_detector(message, position);
        UnreadCalls::after(message, position, &mut self.detector);
        if self.state.turns == 1 && self.first_call.is_none() {
            self.first_call = message.parts.iter().find_map(|part| match part {
                Part::Call { id, tool, .. } => Some(call_hash(id, tool)),
                _ => None,
            });
        }
        alarm.or(of_unread)
    }

    fn tell_detector(&mut self, message: &Message<'_>, position: usize) -> Option<Alarm> {
        let speaker = self.speaker(message);
        let reply = self.state.begins_turn(message).then_some(Event::Reply);
        self.state.advance(message);
        if self.state.turns == 0 {
            let texts = message.texts().map(str::as_bytes);
            self.opening = texts.fold(self.opening, |seed, text| xxh3_64_with_seed(text, seed));
        }
        let paired = |id| if message.pairs_by_order { "" } else { id };
        let events = message.parts.iter().filter_map(|part| match part {
            Part::Call { id, tool, arguments } => {
                Some(Event::Call { id: paired(id), tool, arguments })
            }
            Part::Result(output) => Some(Event::Result {
                id: paired(&output.id),
                text: &output.text,
                failed: output.failed,
            }),
            Part::Text(text) | Part::Reasoning(text) | Part::Thinking { text, .. } => {
                speaker.is_none().then_some(Event::Thought(text))
            }
            Part::Context(_) => None,
            Part::Attachment(_) | Part::Nameless | Part::Reference(_) => {
                speaker.is_none().then_some(Event::Thought(UNREAD))
            }
        });
        let said = speaker.map(|_| said(message));
        let only_results = message.outputs().next().is_some() && said.as_deref() == Some("");
        let input = speaker.zip(said.as_deref()).filter(|_| !only_results);
        let input = input.map(|(speaker, text)| Event::Input { speaker, text });
        let events = reply.into_iter().chain(events).chain(input);
        events.filter_map(|event| self.detector.observe(position, event)).last()
    }

    /// Who speaks in the message, as far as its role and name tell, unless the model or a tool does.
    fn speaker(&mut self, message: &Message<'_>) -> Option<Speaker> {
        match message.role {
            Role::Model | Role::Tool => None,
            Role::System => Some(Speaker::Runtime),
            Role::User => Some(self.names.claim(message.name.as_deref())),
        }
    }
}

/// A message's blocks as one text, since a runtime puts its reminders beside a person's words.
fn said(message: &Message<'_>) -> String {
    let blocks = message.parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(Cow::from(text.as_ref())),
        Part::Attachment(raw) => Some(attachment(raw.as_bytes()).into()),
        _ => None,
    });
    blocks.collect::<Vec<_>>().join("\n")
}
