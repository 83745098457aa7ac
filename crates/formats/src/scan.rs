//! Runs the detector over a finished transcript.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use leeway_core::judge::{Question, Questioner};
use leeway_core::loops::{Alarm, Detector};

use crate::logs::{Bill, SubagentStart};
use crate::message::Part;
use crate::request::{ReadPosition, RequestReader};
use crate::{Dialect, ReadError, WatchedConversation};

/// What a run showed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scanned {
    /// Its own id, if it has one.
    pub id: Option<String>,
    /// What it was read as: `transcript`, `claude-code`, `codex`, `gemini`, `opencode`, `pi`,
    /// `copilot`, `cline`, `leeway`, `atif`, `swe-agent`,
    /// `mini-swe-agent`, `openhands` or `otel`.
    pub format: &'static str,
    /// The line on which it begins, from 1.
    pub line: usize,
    /// How many messages it has. In a log, each input, reply and result is one.
    pub messages: usize,
    /// How many tool calls it has.
    pub calls: usize,
    /// How many tool results it has.
    pub results: usize,
    /// Whether its tokens are worked out from its messages, for want of the log's own counts.
    pub tokens_estimated: bool,
    /// Every alarm, in order.
    pub alarms: Vec<Alarm>,
    /// Every call, in order, if the scanner was [asked to keep them](crate::Scanner::keeping_calls).
    pub kept_calls: Vec<ScannedCall>,
    /// The questions for the judge, in order, if the detector makes any.
    pub questions: Vec<Arc<Question>>,
    /// Where its agent was started, if the log says.
    pub folder: Option<String>,
    /// What its replies were charged for, as far as the log says.
    pub bills: Vec<Bill>,
    /// The positions of the turns that only waited, or asked how a wait was going.
    pub polls: Vec<usize>,
    /// Whether it is a subagent's that was read from its parent's log, and may have one of its own as well.
    pub is_quoted: bool,
    /// The line of each message of a log.
    pub(crate) lines: Vec<usize>,
    /// How it began, if it is a subagent's.
    pub(crate) start: Option<Box<SubagentStart>>,
    /// By an alarm's position, that of the last looping turn before the next alarm.
    reaches: BTreeMap<usize, usize>,
    /// Each turn's position, and the tokens of all the turns up to it and including it.
    turns: Vec<(usize, u64)>,
}

/// A tool call, as a log or a transcript has it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScannedCall {
    /// Its id, which may be empty.
    pub id: String,
    /// The tool.
    pub tool: String,
    /// A JSON value, or any other text.
    pub arguments: String,
    /// The position of its message.
    pub message: usize,
    /// When it was made, from the Unix epoch, if the log says.
    pub at: Option<Duration>,
    /// Its result, without the middle of a long one, and whether it failed.
    pub result: Option<(String, bool)>,
}

/// How much is kept of each end of a result.
const RESULT_END_BYTES: usize = 2 << 10;

impl Scanned {
    pub(crate) fn at_line(self, line: usize) -> Self {
        Self { line, ..self }
    }

    pub(crate) fn new(format: &'static str) -> Self {
        Self { format, line: 1, tokens_estimated: true, ..Self::default() }
    }

    pub(crate) fn add_turn(&mut self, position: usize, tokens: u64) {
        self.turns.push((position, self.tokens_before(usize::MAX).saturating_add(tokens)));
    }

    pub(crate) fn keep_call(
        &mut self,
        id: &str,
        tool: &str,
        arguments: &str,
        message: usize,
        at: Option<Duration>,
    ) {
        let (id, tool, arguments) = (id.into(), tool.into(), arguments.into());
        self.kept_calls.push(ScannedCall { id, tool, arguments, message, at, result: None });
    }

    /// Gives a result to the call of the latest turn that it answers, if that was kept.
    pub(crate) fn keep_result(&mut self, id: &str, text: &str, failed: bool) {
        let latest = self.kept_calls.last().map(|it| it.message);
        let first = self.kept_calls.partition_point(|it| Some(it.message) < latest);
        let Some(call) =
            self.kept_calls[first..].iter_mut().find(|it| it.id == id && it.result.is_none())
        else {
            return;
        };
        let (head, rest) = text.split_at(text.floor_char_boundary(RESULT_END_BYTES));
        let tail = &rest[rest.ceil_char_boundary(rest.len().saturating_sub(RESULT_END_BYTES))..];
        let gap = if tail.len() < rest.len() { "\n…\n" } else { "" };
        call.result = Some(([head, gap, tail].concat(), failed));
    }

    /// A loop goes on between its alarms, which may be far apart.
    pub(crate) fn follow(&mut self, detector: &Detector) {
        self.reaches.extend(detector.ongoing().map(|(alarm, position)| (alarm.message, position)));
        let poll = detector.latest_poll().filter(|it| self.polls.last() != Some(it));
        self.polls.extend(poll);
        let of_the_turn = detector.questioner().map_or(&[][..], Questioner::questions);
        let is_kept = |it| self.questions.last().is_some_and(|last| Arc::ptr_eq(last, it));
        let new = of_the_turn.iter().position(is_kept).map_or(0, |place| place + 1);
        self.questions.extend_from_slice(&of_the_turn[new..]);
    }

    pub(crate) fn end(&mut self, detector: &Detector) {
        self.questions.extend(detector.questioner().and_then(Questioner::at_the_end).map(Arc::new));
    }

    /// The position up to which the loop went on after `alarm`, and before any other.
    pub fn reach(&self, alarm: &Alarm) -> usize {
        self.reaches.get(&alarm.message).copied().unwrap_or(alarm.message)
    }

    /// How many replies the model made.
    pub fn turns(&self) -> usize {
        self.turns.len()
    }

    /// The tokens, read and written, of the turns from the message at `position` on. Every turn
    /// pays for all the messages before it.
    pub fn tokens_from(&self, position: usize) -> u64 {
        self.tokens_before(usize::MAX) - self.tokens_before(position)
    }

    /// The line of the message at `position`, in a log that is spread over several.
    pub fn line_of(&self, position: usize) -> Option<usize> {
        self.lines.get(position).copied().filter(|_| self.lines.first() != self.lines.last())
    }

    fn tokens_before(&self, position: usize) -> u64 {
        let earlier = self.turns.partition_point(|&(at, _)| at < position);
        self.turns[..earlier].last().map_or(0, |&(_, tokens)| tokens)
    }
}

/// Scans a request body of any dialect, a bare list of messages, or `{id, messages}`.
pub fn scan(transcript: &[u8], detector: &Detector) -> Result<Scanned, ReadError> {
    scan_keeping(transcript, detector, false)
}

pub(crate) fn scan_keeping(
    transcript: &[u8],
    detector: &Detector,
    keeps_calls: bool,
) -> Result<Scanned, ReadError> {
    for dialect in Dialect::ALL {
        match scan_as(dialect, transcript, detector.clone(), keeps_calls) {
            Err(ReadError::NoMessages(_)) => {}
            outcome => return outcome,
        }
    }
    Err(ReadError::NoMessages(Dialect::DEFAULT.transcript_field))
}

fn scan_as(
    dialect: &'static Dialect,
    transcript: &[u8],
    detector: Detector,
    keeps_calls: bool,
) -> Result<Scanned, ReadError> {
    let mut reader = RequestReader::new(dialect, transcript, ReadPosition::default())?;
    let mut conversation = WatchedConversation::new(detector);
    let mut scanned = Scanned::new("transcript");
    while let Some(message) = reader.next_message()? {
        let before = conversation.state;
        if message.parts.iter().any(|part| matches!(part, Part::Nameless)) {
            let problem = "has a tool call with no name; expected `function.name`, or `name` \
                beside the arguments";
            return Err(ReadError::Message { index: before.messages, problem });
        }
        scanned.alarms.extend(conversation.take(&message));
        scanned.follow(&conversation.detector);
        scanned.calls += message.calls();
        for part in message.parts.iter().filter(|_| keeps_calls) {
            match part {
                Part::Call { id, tool, arguments } => {
                    scanned.keep_call(id, tool, arguments, before.messages, None)
                }
                Part::Result(output) => {
                    scanned.keep_result(&output.id, &output.text, output.failed)
                }
                _ => {}
            }
        }
        scanned.results += message.outputs().count();
        if before.begins_turn(&message) {
            scanned.add_turn(before.messages, conversation.tokens());
        }
    }
    scanned.end(&conversation.detector);
    let messages = conversation.state.messages;
    Ok(Scanned { id: reader.finish()?.id, messages, ..scanned })
}
