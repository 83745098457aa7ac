//! Screens a request: finds its alarms, and works out the bytes to send on.

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use leeway_core::ledger::RelayedCall;
use leeway_core::loops::{Alarm, Level};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::calls::{self, CallDetail};
use crate::edit::{self, Edit};
use crate::items::{self, FindItem};
use crate::message::{Message, Part, Role, id_hash, note_text};
use crate::prune::Pruner;
use crate::request::{ReadPosition, RequestFields, RequestReader, each_message};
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
    /// Notes and pruning, in the order in which every request of the conversation comes by them.
    edits: Vec<Edit>,
    /// Without these the provider would refuse Leeway's own replies.
    repairs: Vec<Edit>,
    has_reasoning_content: bool,
    /// The alarm whose advice waits for the next place where a note may go.
    advice: Option<Arc<Alarm>>,
    /// The number of each edit that is a note, with its alarm.
    notes: Vec<(usize, Arc<Alarm>)>,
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
    /// A hash of the id of each result in its last turn.
    pub answered: Vec<u64>,
    opening_note: Option<Edit>,
    /// How many of its edits earlier requests had too.
    old_edits: usize,
    left_out: Vec<Range<usize>>,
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
            repairs: Vec::new(),
            has_reasoning_content: false,
            advice: None,
            notes: Vec::new(),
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
        let edits = self.edits.iter().chain(&self.repairs);
        let edits = edits.map(|edit| EDIT_BYTES.max(edit.text.len())).sum::<usize>();
        let masks = self.pruner.as_ref().map_or(0, Pruner::waiting);
        self.conversation.weight() + edits + masks * EDIT_BYTES + self.at.fields.weight()
    }

    /// The conversation so far.
    pub fn conversation(&self) -> &WatchedConversation {
        &self.conversation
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
        let old_edits = self.edits.len();
        let alarms: Vec<_> = turn.iter().filter_map(|message| self.take(body, message)).collect();
        let brief = if alarms.is_empty() { CallDetail::Fingerprints } else { CallDetail::Excerpts };
        let detail = |brief| if self.keeps_content { CallDetail::Whole } else { brief };
        let calls =
            calls::of(&turn, &std::mem::take(&mut self.conversation.awaited), detail(brief));
        if !self.conversation.state.awaits_reply() {
            self.conversation.awaited = calls::made_in(&turn, detail(CallDetail::Excerpts));
        }
        self.at = reader.position_at(end, state.messages - first);
        let answered = turn.iter().flat_map(Message::outputs).map(|it| id_hash(&it.id));
        Ok(Screened {
            dialect: self.dialect,
            fields: RequestFields {
                has_reasoning_content: self.has_reasoning_content,
                ..reader.finish()?
            },
            answered: answered.collect(),
            old_edits,
            left_out: Vec::new(),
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
        self.has_reasoning_content = self.has_reasoning_content
            || (matches!(message.parts.first(), Some(Part::Reasoning(_)))
                && message.raw.contains(r#""reasoning_content""#));
        self.repairs.extend((self.dialect.repair)(body, message));
        if self.conversation.detector.settings().observe_only {
            return alarm;
        }
        if let Some(alarm) = &alarm {
            // A stop is answered and never sent on, so it leaves no note.
            self.advice = (alarm.level < Level::Stop).then(|| alarm.clone().into());
        }
        if state.takes_a_note()
            && let Some(note) = self
                .advice
                .as_ref()
                .and_then(|alarm| (self.dialect.note)(body, message, &note_text(&alarm.advice)))
        {
            self.notes.extend(self.advice.take().map(|alarm| (self.edits.len(), alarm)));
            self.edits.push(note);
        }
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

    /// The numbers of its notes and prunings: those of its last turn, or all.
    pub fn edit_numbers(&self, only_the_new: bool) -> Range<usize> {
        (if only_the_new { self.old_edits } else { 0 })..self.after.edits.len()
    }

    /// Goes without the edits that have these numbers. With the first, the opening's note goes too.
    pub fn leave_out(&mut self, numbers: Range<usize>) {
        self.left_out.push(numbers);
    }

    /// Goes without the note of each alarm that `is_left_out`.
    pub fn leave_out_notes(&mut self, is_left_out: impl Fn(&Alarm) -> bool) {
        let notes = self.after.notes.iter().filter(|(_, alarm)| is_left_out(alarm));
        self.left_out.extend(notes.map(|&(number, _)| number..number + 1));
    }

    /// Whether it has an edit that the provider could do without.
    pub fn has_optional_edits(&self) -> bool {
        self.edits().count() > self.after.repairs.len()
    }

    /// Whether the body needs a note, pruning or a repair.
    pub fn has_edits(&self) -> bool {
        self.edits().next().is_some()
    }

    /// The body to send on, or `None` if it is `body` unchanged.
    pub fn edited(&self, body: &[u8]) -> Option<Vec<u8>> {
        self.has_edits().then(|| edit::apply(body, self.edits()))
    }

    fn edits(&self) -> impl Iterator<Item = &Edit> {
        let Screen { edits, repairs, .. } = &*self.after;
        let is_apart = move |note: &&Edit| {
            let mut others = edits.iter().chain(repairs);
            others.all(|it| it.span.end < note.span.start || it.span.start > note.span.end)
        };
        let has_opening = self.left_out.iter().all(|it| it.start > 0);
        let kept = edits
            .iter()
            .enumerate()
            .filter(|(number, _)| !self.left_out.iter().any(|it| it.contains(number)));
        let opening = self.opening_note.iter().filter(move |_| has_opening).filter(is_apart);
        kept.map(|(_, edit)| edit).chain(repairs).chain(opening)
    }
}

/// `body` without the ids that Leeway made up, or `None` if it has none.
pub fn repaired(dialect: &'static Dialect, body: &[u8]) -> Option<Vec<u8>> {
    let mut repairs = Vec::new();
    each_message(dialect, body, |_, message| repairs.extend((dialect.repair)(body, &message)));
    (!repairs.is_empty()).then(|| edit::apply(body, &repairs))
}
