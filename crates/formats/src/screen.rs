//! Screens a request: finds its alarms, and works out the bytes to send on.

use std::num::NonZeroU64;
use std::sync::Arc;

use leeway_core::ledger::RelayedCall;
use leeway_core::loops::{Alarm, Level};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::calls::{self, CallDetail};
use crate::edit::{self, Edit};
use crate::items::{self, FindItem};
use crate::message::{Message, Role, note_text};
use crate::prune::Pruner;
use crate::request::{ReadPosition, RequestFields, RequestReader};
use crate::{Dialect, OpeningMessages, ReadError, WatchedConversation};

/// A turn of more messages than this, or of more parts, is not held back for a checkpoint.
const LONGEST_TURN: usize = 1_024;
const HELD_PARTS: usize = 16 * LONGEST_TURN;

/// The state of screening, at the start of a request or at a checkpoint inside one.
///
/// A checkpoint serves any later request that has the same first [`offset`](Self::offset) bytes,
/// and changes nothing but the cost.
#[derive(Clone, Debug)]
pub struct Screen {
    dialect: &'static Dialect,
    at: ReadPosition,
    conversation: WatchedConversation,
    pruner: Option<Pruner>,
    edits: Vec<Edit>,
    /// Advice that waits for the next place where a note may go.
    advice: Option<String>,
    /// Whether a message in the user's role has held a tool's result.
    pub(crate) has_results_from_user: bool,
    keeps_content: bool,
    /// The bytes of the items that references have been read as.
    recalled: usize,
    /// A hash of the messages.
    digest: u64,
}

/// What screening a request found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Screened {
    /// Its other fields.
    pub fields: RequestFields,
    /// The alarms of its last turn. Earlier ones were reported with earlier requests.
    pub alarms: Vec<Alarm>,
    /// The calls of its last turn, with excerpts if that raised an alarm.
    pub calls: Vec<RelayedCall>,
    /// The dialect in which it is to be sent on and answered.
    pub dialect: &'static Dialect,
    /// The state before its last turn, if that lies past the point where screening began. It serves
    /// a client that changes the last turn, as one that moves a cache mark does.
    pub before_turn: Option<Screen>,
    /// The state after its last message. It serves a client that only adds to its history.
    pub after: Arc<Screen>,
    opening_note: Option<Edit>,
}

impl Screen {
    /// Starts a request that adds to `conversation`, pruning it to `max_tokens` if that is set.
    pub fn new(
        dialect: &'static Dialect,
        conversation: WatchedConversation,
        max_tokens: Option<NonZeroU64>,
    ) -> Self {
        Self {
            dialect,
            at: ReadPosition::default(),
            conversation,
            pruner: max_tokens.map(|budget| Pruner::new(dialect, budget.get())),
            edits: Vec::new(),
            advice: None,
            has_results_from_user: false,
            keeps_content: false,
            recalled: 0,
            digest: 0,
        }
    }

    /// Sets whether [`Screened::calls`] holds whole arguments and results.
    #[must_use]
    pub fn keeping_content(self, keeps_content: bool) -> Self {
        Self { keeps_content, ..self }
    }

    /// How many bytes of a request this state has already taken in.
    pub fn offset(&self) -> usize {
        self.at.offset
    }

    /// Roughly how many bytes of memory it holds.
    pub fn weight(&self) -> usize {
        const EDIT_BYTES: usize = 256;
        let edits = self.edits.iter().map(|edit| EDIT_BYTES.max(edit.text.len())).sum::<usize>();
        let masks = self.pruner.as_ref().map_or(0, Pruner::waiting);
        self.conversation.weight() + edits + masks * EDIT_BYTES + self.at.fields.weight()
    }

    /// Screens the rest of `body`, knowing none of the items that it refers to.
    pub fn read(self, body: &[u8]) -> Result<Screened, ReadError> {
        self.read_recalling(body, &|_| None)
    }

    /// Screens the rest of `body`.
    pub fn read_recalling(
        mut self,
        body: &[u8],
        recall: &FindItem<'_>,
    ) -> Result<Screened, ReadError> {
        let mut reader = RequestReader::new(self.dialect, body, self.at.clone())?;
        let mut state = self.conversation.state;
        let first = state.messages - self.at.messages;
        let mut turn = Vec::new();
        let mut turn_start = None;
        let mut end = self.at.offset;
        let mut parts = 0;
        let mut recalled = self.recalled;
        while let Some(mut message) = reader.next_message()? {
            let recalled_before = recalled;
            items::resolve(&mut message, recall, &mut recalled);
            if state.begins_turn(&message) || turn.len() == LONGEST_TURN || parts > HELD_PARTS {
                for earlier in turn.drain(..) {
                    self.take(body, &earlier);
                }
                parts = 0;
                self.recalled = recalled_before;
                turn_start = (end > self.at.offset).then_some((end, state.messages - first));
            }
            state.advance(&message);
            parts += message.parts.len();
            turn.push(message);
            end = reader.offset();
        }
        let before_turn = turn_start.map(|(offset, messages)| Self {
            at: reader.position_at(offset, messages),
            ..self.clone()
        });
        self.recalled = recalled;
        let alarms: Vec<_> = turn.iter().filter_map(|message| self.take(body, message)).collect();
        let brief = if alarms.is_empty() { CallDetail::Fingerprints } else { CallDetail::Excerpts };
        let calls = calls::of(&turn, if self.keeps_content { CallDetail::Whole } else { brief });
        self.at = reader.position_at(end, state.messages - first);
        Ok(Screened {
            dialect: self.dialect,
            fields: reader.finish()?,
            alarms,
            calls,
            before_turn,
            after: Arc::new(self),
            opening_note: None,
        })
    }

    fn take(&mut self, body: &[u8], message: &Message<'_>) -> Option<Alarm> {
        self.digest = xxh3_64_with_seed(message.raw.as_bytes(), self.digest);
        let alarm = self.conversation.take(message);
        let state = &self.conversation.state;
        self.has_results_from_user |=
            message.role == Role::User && message.outputs().next().is_some();
        if self.conversation.detector.settings().observe_only {
            return alarm;
        }
        if let Some(alarm) = &alarm {
            // A stop is answered and never sent on, so it leaves no note.
            self.advice = (alarm.level < Level::Stop).then(|| alarm.advice.clone());
        }
        if state.awaits_reply()
            && let Some(note) = self
                .advice
                .as_ref()
                .and_then(|advice| (self.dialect.note)(body, message, &note_text(advice)))
        {
            self.edits.push(note);
            self.advice = None;
        }
        self.edits.extend((self.dialect.repair)(body, message));
        if let Some(pruner) = &mut self.pruner {
            pruner.read(body, message, state, &mut self.edits);
        }
        alarm
    }
}

impl Screened {
    /// The conversation after its last message.
    pub fn conversation(&self) -> &WatchedConversation {
        &self.after.conversation
    }

    /// A hash of what the request asks. It is the same for the request when that is sent again.
    pub fn digest(&self) -> u64 {
        self.after.digest ^ self.fields.digest
    }

    /// Adds a note to the end of the messages before the model's first reply.
    pub fn note_opening(&mut self, body: &[u8], advice: &str) {
        self.opening_note = OpeningMessages::read(self.after.dialect, body).note(body, advice);
    }

    /// Whether the body needs a note, pruning or a repair.
    pub fn has_edits(&self) -> bool {
        !self.after.edits.is_empty() || self.opening_note.is_some()
    }

    /// The body to send on, or `None` if it is `body` unchanged.
    pub fn edited(&self, body: &[u8]) -> Option<Vec<u8>> {
        let edits = &self.after.edits;
        let is_apart = |note: &&Edit| {
            edits.iter().all(|it| it.span.end < note.span.start || it.span.start > note.span.end)
        };
        let edits = edits.iter().chain(self.opening_note.iter().filter(is_apart));
        self.has_edits().then(|| edit::apply(body, edits))
    }
}
