//! Who spoke: the one rule for every way in.
//!
//! Much that arrives in the user's role is no person's word. The answer clears the loop checks and
//! unlocks irreversible repeats, so nothing else may decide it. It goes by where a message stands,
//! by the label that it opens with, and by whether it was heard before. Plain new words are a
//! person's.

mod label;
mod written;

use std::collections::VecDeque;

use self::label::Label;
pub(crate) use self::label::without_notices;
pub(crate) use self::written::WrittenCall;
use crate::cues::{Cue, origins};
use crate::loops::Speaker;
use crate::loops::text::{Cues, Line, hash, head, lines, mix};

/// How many messages are remembered, to recognise a runtime's stock ones.
const REMEMBERED: usize = 16;
/// A shorter message, such as "go on", may well be typed many times.
const STOCK_BYTES: usize = 40;
/// How much of a message is compared with earlier ones.
const COMPARED_BYTES: usize = 4 * 1024;
/// How much of a message is read for cues, besides its label.
const OPENING_BYTES: usize = 200;
const ATTACHMENT: &str = "[attachment ";

/// Follows a conversation, to tell who wrote each message that is neither a reply nor a result.
#[derive(Clone, Debug, Default)]
pub struct Speakers {
    last: After,
    /// Whether the agent has made a call since the last message that it had to answer.
    has_called: bool,
    /// The tool of a call that is written in the latest reply's text.
    written_tool: Option<String>,
    /// The label of the last message that answered such a call.
    result_label: Option<u64>,
    heard: VecDeque<MessageFingerprint>,
    names: Names,
}

/// Follows the names on the messages in the user's role.
#[derive(Clone, Debug, Default)]
pub struct Names {
    /// A hash of the first one, which is that of the person who set the task.
    first: Option<u64>,
}

/// What a message comes after, not counting notices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum After {
    #[default]
    Input,
    /// A reply with no call, which ends the agent's turn.
    Answer,
    /// A reply with nothing in it.
    Silence,
    /// A call, or its result.
    Work,
}

/// A speaker, with what the loop checks need to know of a runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MessageKind {
    Person,
    Agent,
    Tool,
    Task,
    /// A remark that asks for nothing.
    Notice,
    /// It sends the agent back to the task, and says so.
    Again,
    /// It has the words of an earlier message, and a runtime's label or its way of urging.
    Labelled,
    /// It has no label, and the words of an earlier message.
    Stock,
}

#[derive(Clone, Copy, Debug)]
struct MessageFingerprint {
    /// Its words, without any number.
    words: u64,
    /// The same, with the numbers that are not noise.
    exact: u64,
    /// The first time of day in it.
    clock: Option<u64>,
}

impl Speakers {
    /// For a way in that sees a prompt and not the conversation, whose last reply has ended.
    pub fn between_turns() -> Self {
        Self { last: After::Answer, ..Self::default() }
    }

    /// Notes a reply of the model, with its text, and whether it has calls in the API's own form.
    pub fn reply(&mut self, text: &str, has_calls: bool) {
        self.has_called |= has_calls;
        self.last = match has_calls {
            true => After::Work,
            false if text.trim().is_empty() => After::Silence,
            false => After::Answer,
        };
        let written = if has_calls { None } else { WrittenCall::in_reply(text) };
        self.written_tool = written.map(|call| call.tool.into());
    }

    /// Notes a tool's result, in the API's own form.
    pub fn result(&mut self) {
        self.move_past(After::Work);
    }

    /// Who wrote the next message. `claimed` is what the host knows, or [`Speaker::Unknown`].
    /// The answer is never `Unknown`.
    pub fn who(&mut self, claimed: Speaker, text: &str) -> Speaker {
        match self.hear(claimed, text) {
            MessageKind::Person => Speaker::Person,
            MessageKind::Agent => Speaker::Agent,
            MessageKind::Tool => Speaker::Tool,
            MessageKind::Task => Speaker::Task,
            MessageKind::Notice
            | MessageKind::Again
            | MessageKind::Labelled
            | MessageKind::Stock => Speaker::Runtime,
        }
    }

    /// What the `name` on a message in the user's role claims.
    pub fn named(&mut self, name: Option<&str>) -> Speaker {
        self.names.claim(name)
    }

    pub(crate) fn hear(&mut self, claimed: Speaker, text: &str) -> MessageKind {
        let heard = match claimed {
            Speaker::Person => MessageKind::Person,
            Speaker::Agent => MessageKind::Agent,
            Speaker::Tool => MessageKind::Tool,
            Speaker::Task => MessageKind::Task,
            Speaker::Runtime | Speaker::Unknown => self.judge(claimed == Speaker::Runtime, text),
        };
        match heard {
            MessageKind::Notice => {}
            MessageKind::Tool => self.result(),
            _ => self.move_past(After::Input),
        }
        heard
    }

    fn move_past(&mut self, last: After) {
        self.last = last;
        self.has_called = last == After::Work;
        self.written_tool = None;
    }

    fn judge(&mut self, is_runtime: bool, text: &str) -> MessageKind {
        let own = without_notices(text);
        let said = if own.is_empty() { text.trim() } else { own };
        let label = Label::of(said);
        let fingerprint = MessageFingerprint::of(said);
        let earlier = self.remember(fingerprint);
        if is_summary(said) {
            return MessageKind::Notice;
        }
        if !is_runtime && self.is_a_result(&label, said, earlier.is_some()) {
            self.result_label = label.fingerprint();
            return MessageKind::Tool;
        }
        let is_long = said.len() >= STOCK_BYTES || self.last == After::Silence;
        let is_labelled = is_runtime
            || label.is_a_runtimes()
            || (label.is_bracketed() && is_long && earlier.is_some());
        let is_stock = is_long && earlier.is_some_and(|earlier| earlier.exact == fingerprint.exact);
        let clock_moved = earlier.is_some_and(|earlier| earlier.clock != fingerprint.clock);
        let says = |cue| label.cues.has(cue);
        match self.last {
            _ if is_labelled && says(Cue::Agent) && !says(Cue::Tick) => MessageKind::Agent,
            After::Input if is_labelled && says(Cue::Tick) => MessageKind::Task,
            After::Input | After::Work if is_labelled => MessageKind::Notice,
            // A runtime that drops a reply which it cannot read complains in the reply's place.
            After::Work if is_stock || says(Cue::Failure) => MessageKind::Notice,
            After::Input | After::Work => MessageKind::Person,
            After::Answer | After::Silence if is_labelled => match earlier {
                _ if says(Cue::Tick) => MessageKind::Task,
                _ if says(Cue::Again) => MessageKind::Again,
                Some(_) if clock_moved => MessageKind::Task,
                Some(_) if !self.has_called => MessageKind::Labelled,
                _ if says(Cue::Notice) => MessageKind::Notice,
                _ => MessageKind::Task,
            },
            After::Answer | After::Silence if is_long && clock_moved => MessageKind::Task,
            After::Answer | After::Silence if is_stock && !self.has_called => {
                let urges =
                    Cues::of(head(said, OPENING_BYTES)).has_any(&[Cue::Again, Cue::Failure]);
                if urges { MessageKind::Labelled } else { MessageKind::Stock }
            }
            After::Answer | After::Silence => MessageKind::Person,
        }
    }

    /// Whether a message holds a tool's picture, or the result of a call in the reply's text.
    fn is_a_result(&self, label: &Label<'_>, said: &str, was_heard: bool) -> bool {
        if self.last == After::Work {
            return lines(said).any(is_attachment);
        }
        self.written_tool.as_deref().is_some_and(|tool| {
            label.cues.has(Cue::Result)
                || label.names(tool)
                || (label.fingerprint().is_some() && label.fingerprint() == self.result_label)
                || (was_heard && said.len() >= STOCK_BYTES && !label.is_a_runtimes())
        })
    }

    /// Returns the last message that had the same words.
    fn remember(&mut self, fingerprint: MessageFingerprint) -> Option<MessageFingerprint> {
        let place = self.heard.iter().position(|earlier| earlier.words == fingerprint.words);
        let earlier = place.and_then(|place| self.heard.remove(place));
        self.heard.truncate(REMEMBERED - 1);
        self.heard.push_front(fingerprint);
        earlier
    }
}

impl Names {
    /// What the next message's name claims.
    pub fn claim(&mut self, name: Option<&str>) -> Speaker {
        let name = name.unwrap_or_default();
        let is_first = *self.first.get_or_insert(hash(name)) == hash(name);
        let mut human = origins::USER.iter().chain(&origins::PERSON);
        if is_first || human.any(|it| it.eq_ignore_ascii_case(name)) {
            Speaker::Unknown
        } else {
            Speaker::Agent
        }
    }
}

impl MessageFingerprint {
    fn of(text: &str) -> Self {
        let text = head(text, COMPARED_BYTES);
        let said = lines(text);
        let is_clock = |five: &&[u8]| {
            five[2] == b':' && [0, 1, 3, 4].iter().all(|&at| five[at].is_ascii_digit())
        };
        let clock = text.as_bytes().windows(5).find(is_clock).map(hash);
        said.map(Line::of).fold(Self { words: 0, exact: 0, clock }, |fingerprint, line| Self {
            words: mix(fingerprint.words, line.shape),
            exact: mix(fingerprint.exact, line.exact),
            clock,
        })
    }
}

/// What a host claims by its own word for a message's origin, such as `user` or `task-notification`.
pub fn origin(word: &str) -> Speaker {
    match word {
        _ if origins::USER.contains(&word) => Speaker::Unknown,
        _ if origins::PERSON.contains(&word) => Speaker::Person,
        _ if origins::AGENT.contains(&word) => Speaker::Agent,
        _ if Cues::of_name(word).has(Cue::Again) => Speaker::Runtime,
        _ => Speaker::Task,
    }
}

/// The line that stands for a picture or a file in the text of a message or a result.
///
/// It differs when the attachment does. It is spelt in letters, since a hash in digits is noise.
pub fn attachment(raw: &[u8]) -> String {
    let letters = hash(raw).to_le_bytes().map(|byte| char::from(b'a' + byte % 26));
    format!("{ATTACHMENT}{}]", String::from_iter(letters))
}

pub(crate) fn is_attachment(line: &str) -> bool {
    line.starts_with(ATTACHMENT)
}

pub(crate) fn is_summary(text: &str) -> bool {
    // A person who asks for a summary does so in a line or two.
    let has_a_body = text.len() > OPENING_BYTES || text.starts_with('[') || text.contains("\n\n");
    let opening = Cues::of(head(text, OPENING_BYTES));
    has_a_body && opening.has(Cue::Summary) && opening.has(Cue::Compaction)
}
