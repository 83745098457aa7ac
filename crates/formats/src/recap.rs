//! What a request's transcript shows of calls and their results, for whoever keeps their journal.

use std::borrow::Cow;

use leeway_core::loops::failure_line;

use crate::Dialect;
use crate::conversation::TurnState;
use crate::message::{Part, Role};
use crate::request::each_message;

/// How much of a result is read for words that an agent has put in its place.
const OPENING_BYTES: usize = 160;
/// How an agent's stand-in for a result says that there is none.
const BREAKS: [&str; 2] = ["interrupted", "aborted"];
/// A tool may well say these of an order. They count in an error, or beside a name for the call.
const REFUSALS: [&str; 4] = ["cancelled", "canceled", "denied", "rejected"];
const THE_CALL: [&str; 3] = ["tool call", "tool use", "tool execution"];
/// What may come before a word of [`BREAKS`], in a result that opens with it.
const SUBJECTS: [&str; 5] = ["", "operation ", "request ", "execution ", "call "];
/// What Codex and Gemini CLI put before the status of a command.
const STATUSES: [&str; 3] = ["Process exited with code ", "Exit code: ", "Exit Code: "];

/// One thing in a transcript.
#[derive(Debug)]
pub enum Recapped<'a> {
    /// A message in the user's role, apart from any results in it.
    User {
        /// Its words.
        text: String,
        /// How many pictures and files it has.
        files: usize,
        /// The name on it.
        name: Option<Cow<'a, str>>,
    },
    /// A message of the model. Its calls follow.
    Model {
        /// Its words.
        text: String,
        /// Whether it has calls, or may have.
        has_calls: bool,
        /// Which of its replies this is, or is part of, from 1.
        turn: u64,
    },
    /// A call. One that the provider holds is left out.
    Call(RecappedCall<'a>),
    /// A result.
    Result(RecappedResult<'a>),
}

/// A call in a transcript.
#[derive(Debug)]
pub struct RecappedCall<'a> {
    /// Its id, which may be empty.
    pub id: Cow<'a, str>,
    /// The tool.
    pub tool: Cow<'a, str>,
    /// JSON, or any other text.
    pub arguments: Cow<'a, str>,
    /// Which of the model's replies has it, from 1.
    pub turn: u64,
}

/// A result in a transcript.
#[derive(Debug)]
pub struct RecappedResult<'a> {
    /// The id of its call, which may be empty.
    pub id: Cow<'a, str>,
    /// Where that call is in the recap, if it is.
    pub call: Option<usize>,
    /// What the model is told.
    pub text: Cow<'a, str>,
    is_flagged: bool,
}

/// What a result says of its call. Words can make it less certain, and never show that it did not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It has a result.
    Done,
    /// It is marked as an error, or has a command's status other than zero.
    Failed,
    /// It has no such mark, and opens with words of a failure.
    SeemsFailed,
    /// The agent has made it up, for a call that it refused or lost track of.
    Unheard,
}

/// All that can be read of the transcript in `body`, oldest first.
pub fn recap<'a>(dialect: &'static Dialect, body: &'a [u8]) -> Vec<Recapped<'a>> {
    let mut recap = Vec::new();
    let mut state = TurnState::default();
    let mut awaited: Vec<(usize, Cow<'a, str>)> = Vec::new();
    each_message(dialect, body, |_, message| {
        if state.begins_turn(&message) {
            awaited.clear();
        }
        state.advance(&message);
        let text = Vec::from_iter(message.texts()).join("\n");
        let count = |is: fn(&Part<'_>) -> bool| message.parts.iter().filter(|it| is(it)).count();
        let files = count(|it| matches!(it, Part::Attachment(_)));
        let has_calls = message.calls() > 0;
        let is_a_reference = count(|it| matches!(it, Part::Reference(_))) > 0;
        if message.role == Role::Model {
            let text = if is_a_reference { "…".into() } else { text.clone() };
            recap.push(Recapped::Model { text, has_calls, turn: state.turns });
        }
        for part in message.parts {
            match part {
                Part::Call { id, tool, arguments } => {
                    awaited.push((recap.len(), id.clone()));
                    recap.push(Recapped::Call(RecappedCall {
                        id,
                        tool,
                        arguments,
                        turn: state.turns,
                    }));
                }
                Part::Result(output) => {
                    let by_id = awaited.iter().position(|(_, id)| *id == output.id);
                    let place = by_id
                        .or_else(|| (message.pairs_by_order && !awaited.is_empty()).then_some(0));
                    let call = place.map(|place| awaited.remove(place).0);
                    let (id, text, is_flagged) = (output.id, output.text, output.failed);
                    recap.push(Recapped::Result(RecappedResult { id, call, text, is_flagged }));
                }
                _ => {}
            }
        }
        if message.role == Role::User && (files > 0 || !text.is_empty()) {
            recap.push(Recapped::User { text, files, name: message.name });
        }
    });
    recap
}

impl RecappedResult<'_> {
    /// What it says of its call.
    pub fn ending(&self) -> Ending {
        let text = self.text.trim_start();
        let first_line = text.lines().next().unwrap_or_default();
        let opening = first_line[..first_line.floor_char_boundary(OPENING_BYTES)].to_lowercase();
        let words = opening.trim_matches(|c: char| !c.is_alphanumeric());
        let says = |cues: &[&str]| cues.iter().any(|cue| words.contains(cue));
        let opens_with_a_break = |subject: &&str| {
            words
                .strip_prefix(subject)
                .is_some_and(|rest| BREAKS.iter().any(|it| rest.starts_with(it)))
        };
        let ends = text.lines().take(4).chain(text.lines().rev().take(4));
        let mut statuses =
            ends.filter_map(|line| STATUSES.iter().find_map(|it| line.strip_prefix(it)));
        if SUBJECTS.iter().any(opens_with_a_break)
            || ((self.is_flagged || says(&THE_CALL)) && (says(&BREAKS) || says(&REFUSALS)))
        {
            Ending::Unheard
        } else if self.is_flagged || statuses.any(|status| status.trim() != "0") {
            Ending::Failed
        } else if failure_line(first_line).is_some() {
            Ending::SeemsFailed
        } else {
            Ending::Done
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_doubted_only_for_words_about_the_call_itself() {
        for (text, is_flagged, ending) in [
            ("Subscription cancelled as requested.", false, Ending::Done),
            ("Refund issued, with no errors.", false, Ending::Done),
            (r#"{"status": "ok", "error": null}"#, false, Ending::Done),
            ("Sent.\nSubject: error in your invoice", false, Ending::Done),
            ("Chunk ID: 1\nProcess exited with code 0\nOutput:\naborted", false, Ending::Done),
            ("Chunk ID: 1\nProcess exited with code 3\nOutput:", false, Ending::Failed),
            ("No such order.", true, Ending::Failed),
            ("Error: timed out", false, Ending::SeemsFailed),
            (r#"{"error": "card declined"}"#, false, Ending::SeemsFailed),
            ("aborted by user after 2.1s", false, Ending::Unheard),
            ("[Request interrupted by user]", false, Ending::Unheard),
            ("[Tool execution was interrupted]", false, Ending::Unheard),
            ("[Operation Cancelled] Reason: none", true, Ending::Unheard),
        ] {
            let result =
                RecappedResult { id: "".into(), call: None, text: text.into(), is_flagged };
            assert_eq!(result.ending(), ending, "{text}");
        }
    }
}
