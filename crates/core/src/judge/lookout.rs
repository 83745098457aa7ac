//! Follows a run, and makes a question for the judge when one is due.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::budget::Spending;
use super::digest::digest;
use super::moments::Moments;
use super::trail::{Body, Entry, Step, Trail, WORDS_BYTES, kept};
use super::{Asked, Budget, Lift, Moment, Question, Scales, Voice, Weight, Words};
use crate::effects::EffectKind;
use crate::ledger::Fingerprint;
use crate::loops::{Alarm, failure_line};
use crate::privacy::{Credentials, Redacted, TextMask, Values, mask_personal, placeholders_in};

/// Past so many redacted values, an echo of one could be missed, so no more questions are asked.
const MOST_REDACTED: usize = 4_096;

/// What all the lookouts under one configuration go by.
pub struct Briefing {
    /// What a run's questions may cost.
    pub budget: Budget,
    /// What weighs calls.
    pub scales: Box<dyn Scales>,
    /// Whether card numbers, email addresses and the like are taken out of what people say.
    pub masks_personal: bool,
}

/// Watches one run. A clone carries on independently.
#[derive(Clone)]
pub struct Lookout {
    briefing: Arc<Briefing>,
    mask: TextMask,
    pub(super) state: LookoutState,
    /// The moment that the latest events have brought.
    pub(super) due: Option<Moment>,
    due_lift: Option<Lift>,
}

/// All that a lookout knows of its run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LookoutState {
    trail: Trail,
    spending: Spending,
    pub(super) position: usize,
    /// Whether the latest request's words are known. If not, there is no telling what departs from it.
    pub(super) knows_the_task: bool,
    moments: Moments,
    /// The text of a reply that has no call so far.
    thought: Option<Arc<str>>,
    held: Option<Fingerprint>,
    /// Those of the run's calls and results, whose values may stand in any other text.
    placeholders: Arc<BTreeSet<String>>,
}

impl Lookout {
    /// For a run whose calls have lost their redacted values already, as those in a ledger have.
    pub fn new(briefing: Arc<Briefing>) -> Self {
        let (mask, state) = Default::default();
        Self { briefing, mask, state, due: None, due_lift: None }
    }

    /// For a transcript, in which these tools' values still stand.
    #[must_use]
    pub fn redacting(self, tools: impl IntoIterator<Item = Redacted>) -> Self {
        Self { mask: TextMask::new(tools), ..self }
    }

    /// As much of `text` as it would keep.
    pub fn words(&self, by: Voice, text: &str) -> Words {
        let text = kept(text, WORDS_BYTES, Credentials::default());
        Words { by, text: if self.briefing.masks_personal { mask_personal(&text) } else { text } }
    }

    /// Whether these very words were the last thing to happen.
    pub fn has_just_heard(&self, words: &Words) -> bool {
        self.state.trail.entries().next_back().and_then(|it| it.words_of(words.by))
            == Some(&words.text)
    }

    pub(super) fn has_heard(&self, words: &Words) -> bool {
        self.state.trail.entries().any(|it| it.words_of(words.by) == Some(&words.text))
    }

    /// Whether it knows the words of the latest request.
    pub fn knows_the_task(&self) -> bool {
        self.state.knows_the_task
    }

    /// How much a call may change.
    pub(super) fn weigh(&self, tool: &str, arguments: &str, kind: Option<EffectKind>) -> Weight {
        self.briefing.scales.weigh(tool, arguments, kind)
    }

    /// Whether the latest events may be worth a question.
    pub fn is_due(&self) -> bool {
        self.due.is_some()
    }

    /// The placeholders that it has met, one after the other.
    pub fn placeholders(&self) -> String {
        self.state.placeholders.iter().map(String::as_str).collect()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.state.trail.bytes()
    }

    pub(crate) fn has_had_a_reply(&self) -> bool {
        self.state.thought.is_some() || self.state.trail.entries().any(Entry::is_the_agents)
    }

    pub(crate) fn move_to(&mut self, position: usize) {
        self.state.position = position;
    }

    pub(crate) fn begin_turn(&mut self) {
        let state = &mut self.state;
        state.spending.add_turn();
        // A program may wrap its task in tags, or put it in the system prompt. Inferred drift has a
        // narrower rule, in `Course::hear_notice`, which takes no system prompt.
        if !state.knows_the_task
            && !state.trail.entries().any(|it| it.is_a_request() || it.is_the_agents())
        {
            state.knows_the_task = state.trail.take_rules_for_the_task();
        }
    }

    /// Reasoning comes before what is said, so the last text of a reply is kept.
    pub(crate) fn think(&mut self, text: &str) {
        self.state.spending.add_to_context(text);
        if !text.trim().is_empty() {
            self.state.thought = Some(kept(text, WORDS_BYTES, Credentials::default()).into());
        }
    }

    /// Takes the end of a reply, which ends the agent's turn if it had no call.
    pub(crate) fn end_reply(&mut self) {
        if let Some(text) = self.state.thought.take() {
            self.add_words(Voice::Agent, text);
        }
    }

    pub(crate) fn hear(&mut self, words: &Words) {
        self.state.spending.add_to_context(&words.text);
        if !words.text.is_empty() && !self.has_just_heard(words) {
            self.add_words(words.by, words.text.as_str().into());
        }
        if matches!(words.by, Voice::Person | Voice::Task | Voice::Summary) {
            self.state.knows_the_task = !words.text.is_empty();
        }
    }

    pub(crate) fn compact(&mut self) {
        self.state.spending.compact();
        self.state.moments.note_compaction();
    }

    pub(crate) fn call(&mut self, id: &str, tool: &str, arguments: &str, kind: Option<EffectKind>) {
        let weight = self.weigh(tool, arguments, kind);
        let masked = self.mask.call(id, tool, arguments);
        self.note_text(&masked);
        let state = &mut self.state;
        let step = Step::new(id, tool, &masked, weight, &state.thought.take().unwrap_or_default());
        let was_held = state.held.take() == Some(step.fingerprint);
        let moment = state.moments.at_call(&state.trail, &step);
        state.trail.add(state.position, Body::Step(step));
        if was_held {
            state.trail.mark_seen();
        } else {
            self.due = self.due.max(moment);
        }
    }

    pub(crate) fn result(&mut self, id: &str, text: &str, failed: bool) {
        let masked = self.mask.result(id, text);
        self.note_text(&masked);
        let state = &mut self.state;
        state.trail.answer(id, &masked, failed);
        let has_failed = failed || failure_line(text).is_some();
        self.due = self.due.max(state.moments.at_result(&state.trail, has_failed));
    }

    /// Takes an alarm of the loop checks, which may halt the run if it goes on.
    pub(crate) fn note_alarm(&mut self, alarm: &Alarm) {
        if let Some(lift) = self.state.moments.at_alarm(&self.state.trail, alarm) {
            self.due_lift = Some(lift);
            self.due = self.due.max(Some(Moment::Repeat));
        }
    }

    /// Takes the end of the run, as far as is known.
    pub(crate) fn end(&mut self) {
        self.end_reply();
        self.due = self.state.trail.unseen().any(Entry::is_the_agents).then_some(Moment::End);
    }

    /// The question that is due, if the budget allows it. It has no echo of these redacted `values`.
    pub(crate) fn question(&mut self, values: &Values) -> Option<Question> {
        let lift = self.due_lift.take();
        let moment = self.due.take()?;
        self.question_at(moment, None, lift, values)
    }

    /// The question about an action that is to wait for the answer, unless that was just asked.
    pub(crate) fn question_before(
        &self,
        tool: &str,
        arguments: &str,
        values: &Values,
    ) -> Option<Question> {
        let mut ahead = self.clone();
        ahead.call("", tool, arguments, Some(EffectKind::Irreversible));
        let call = ahead.state.trail.entries().next_back()?.step()?.fingerprint;
        (self.state.held != Some(call))
            .then(|| ahead.question_at(Moment::Held, Some(call), None, values))?
    }

    pub(crate) fn note_asked(&mut self, asked: &Asked) {
        let state = &mut self.state;
        state.spending.add_question(asked.tokens);
        state.trail.mark_seen();
        state.held = asked.held;
        state.moments.note_asked(asked.lift);
    }

    fn question_at(
        &self,
        moment: Moment,
        held: Option<Fingerprint>,
        lift: Option<Lift>,
        values: &Values,
    ) -> Option<Question> {
        let LookoutState { trail, spending, knows_the_task, placeholders, position, .. } =
            &self.state;
        if !(*knows_the_task || moment == Moment::Repeat) || placeholders.len() > MOST_REDACTED {
            return None;
        }
        let bytes = spending.record_bytes(self.briefing.budget, moment, trail.bytes())?;
        let record = self.mask.hiding(values, |hide| digest(trail, bytes, hide));
        Some(
            Question::new(moment, *position, record, held, lift)
                .with_placeholders(self.placeholders()),
        )
    }

    fn note_text(&mut self, text: &str) {
        let state = &mut self.state;
        state.spending.add_to_context(text);
        for placeholder in placeholders_in(text) {
            if state.placeholders.len() <= MOST_REDACTED
                && !state.placeholders.contains(placeholder)
            {
                Arc::make_mut(&mut state.placeholders).insert(placeholder.into());
            }
        }
    }

    fn add_words(&mut self, by: Voice, text: Arc<str>) {
        let state = &mut self.state;
        let moment = state.moments.at_words(&state.trail, by, &text);
        state.trail.add(state.position, Body::Words(by, text));
        self.due = self.due.max(moment);
    }
}

impl fmt::Debug for Lookout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lookout").field("due", &self.due).finish_non_exhaustive()
    }
}
