//! What is known of a run's effects and reviews, indexed for judging a call.

use std::collections::HashSet;
use std::sync::Arc;

use super::claims::Claims;
use super::emulated::EmulatedCalls;
use super::recovery::Recovery;
use super::review_index::ReviewIndex;
use super::tickets::Tickets;
use super::{
    Call, Checkpoint, Declaration, Effect, EffectId, EffectKind, EffectState, Intent, Journal,
    Task, Toolset, Traces, Work,
};
use crate::json::Json;
use crate::ledger::{Entry, Event, Outcome, RunId, Step};
use crate::reviews::Ask;

/// A run's journal, with what this attempt's agent and callers know of it.
#[derive(Clone, Debug)]
pub struct Facts {
    pub(super) journal: Journal,
    pub(super) tools: Arc<Toolset>,
    /// The effects that a snapshot has left out of the journal.
    pub(super) omitted: Traces,
    pub(super) claims: Claims,
    pub(super) tickets: Tickets,
    pub(super) emulated: EmulatedCalls,
    pub(super) review_index: ReviewIndex,
    pub(super) reconciling: HashSet<EffectId>,
    /// The effects of which a `reconcile` hook could not tell.
    pub(super) unanswered: HashSet<EffectId>,
    /// The effects whose keys were found to be released or expired.
    pub(super) let_go: HashSet<EffectId>,
}

impl Facts {
    pub(super) fn new(run: RunId, tools: Arc<Toolset>) -> Self {
        Self {
            journal: Journal::new(run),
            tools,
            omitted: Traces::default(),
            claims: Claims::default(),
            tickets: Tickets::default(),
            emulated: EmulatedCalls::default(),
            review_index: ReviewIndex::default(),
            reconciling: HashSet::new(),
            unanswered: HashSet::new(),
            let_go: HashSet::new(),
        }
    }

    /// Which results the agent has now.
    pub fn checkpoint(&self) -> Checkpoint {
        self.claims.checkpoint(&self.journal)
    }

    /// The emulated calls and their results, oldest first.
    pub fn emulated_calls(&self) -> impl DoubleEndedIterator<Item = (&Call, &Json)> {
        self.emulated.finished()
    }

    /// Whether its tool, or one of its hooks, is at work.
    pub fn is_busy(&self, effect: &Effect) -> bool {
        effect.is_in_flight() || self.reconciling.contains(&effect.id())
    }

    /// Whether any effect is [busy](Self::is_busy).
    pub fn is_at_work(&self) -> bool {
        self.journal.summary().in_flight > 0 || !self.reconciling.is_empty()
    }

    /// The effects that a rollback must undo, newest first.
    pub fn rollback_order(&self) -> Vec<EffectId> {
        let mut effects = self.select(|effect| {
            let tool = self.real_tool(effect);
            effect.stands() && tool.is_some_and(|it| it.effect == Some(EffectKind::Compensatable))
        });
        effects.sort_by_key(|&id| std::cmp::Reverse(self.journal.effect(id).map(|it| it.start)));
        effects
    }

    /// The task of a call that an earlier process of this attempt let through: its running effect,
    /// by call id or else by arguments, or a plain step if it has none.
    pub fn task_of(&self, call: &Call) -> Task {
        let is_running =
            |it: &&Effect| it.state == EffectState::Running && it.intent.tool == call.tool;
        let running = || self.journal.effects().iter().rev().filter(is_running);
        let by_id = running().find(|it| call.id.is_some() && it.intent.call_id == call.id);
        let lacks_id = |it: &Effect| call.id.is_none() || it.intent.call_id.is_none();
        match by_id
            .or_else(|| running().find(|it| lacks_id(it) && it.intent.arguments == call.arguments))
        {
            Some(effect) => Task::of(effect),
            None => Task::new(Work::Read, call.clone(), None),
        }
    }

    /// Whether the people who approved `effect` were all that `asks` demand.
    pub fn has_met(&self, effect: &Effect, asks: &[Ask]) -> bool {
        let review = effect.intent.approval.and_then(|it| self.journal.review(it));
        let is_met = |ask: &Ask| {
            review.is_some_and(|it| ask.requirement(it.opened_at).is_met_by(&it.approved_by))
        };
        asks.iter().all(is_met)
    }

    /// Whether it was read from a snapshot, and so lacks effects that are long over.
    pub fn is_partial(&self) -> bool {
        self.omitted.len() > 0
    }

    /// Whether an effect that it lacks could bear on `call`.
    pub fn may_lack(&self, call: &Call) -> bool {
        let Some(tool) = self.tools.get(&call.tool).filter(|_| self.is_partial()) else {
            return false;
        };
        // A person may have made another call of it.
        let was_reviewed = !self.review_index.approvals(call, &self.tools).is_empty()
            || !self.review_index.divergences(call, &self.tools).is_empty();
        // A command's effect lies inside that of its call, and a snapshot keeps all such.
        if was_reviewed || tool.emulated || tool.is_read_only() || tool.is_a_command {
            return was_reviewed;
        }
        // A trace does not tell what a schema makes of an effect's arguments.
        if self.tools.schema(&call.tool).is_some()
            || !tool.normalize.is_empty()
            || self.tools.iter().any(|it| it.operation.as_deref() == Some(tool.operation()))
            || call.id.as_deref().is_some_and(|id| self.omitted.has_call_id(id))
        {
            return true;
        }
        if !tool.key.is_empty() {
            return tool.key.iter().all(|name| self.omitted.has_argument(call, name));
        }
        let identity = tool.identity(&call.arguments);
        let latest_known = self.claims.with_identity(&identity).last().copied();
        !tool.volatile.is_empty()
            || call.received.is_some()
            || (tool.runs_once() && self.journal.has_had_a_break_since_the_person_spoke())
            || (self.omitted.with_identity(identity).last()).is_some_and(|(id, stands)| {
                tool.runs_once() || (!stands && Some(id) > latest_known)
            })
    }

    /// Fills in what it lacks from `whole`, which has taken in every event.
    pub(super) fn complete(&mut self, mut whole: Self) {
        whole.retool(&self.tools);
        for effect in whole.journal.effects().iter().filter(|it| !self.claims.is_unclaimed(it)) {
            whole.claims.mark_claimed(effect);
        }
        self.journal = whole.journal;
        self.claims = whole.claims;
        self.review_index = whole.review_index;
        self.omitted = whole.omitted;
    }

    /// Returns whether the tools are others than before.
    pub(super) fn retool(&mut self, tools: &Arc<Toolset>) -> bool {
        if Arc::ptr_eq(&self.tools, tools) {
            return false;
        }
        self.tools = Arc::clone(tools);
        self.claims.retool(&self.journal, tools);
        self.emulated.retool(tools);
        self.review_index = ReviewIndex::default();
        for review in self.journal.reviews() {
            self.review_index.note(review, tools);
        }
        true
    }

    pub(super) fn apply(&mut self, entry: &Entry) {
        self.journal.apply(entry);
        if let Event::EffectStarted(intent) = &entry.event {
            self.claims.respell(intent, &self.tools);
        }
        match &entry.event {
            Event::EffectStarted(Intent { effect, call_id, .. })
            | Event::EffectReplayed { effect, call_id, .. } => {
                self.track(*effect);
                if let Some(call_id) = call_id {
                    self.claims.note_call_id(call_id, *effect);
                }
            }
            Event::EffectEnded { effect, .. }
            | Event::EffectReconciled { effect, .. }
            | Event::CompensationStarted { effect }
            | Event::CompensationEnded { effect, .. } => self.track(*effect),
            Event::StepTaken(
                step @ Step { emulated: true, outcome: Outcome::Done(result), .. },
            ) => {
                self.emulated.keep(step.call(), result.clone(), &self.journal, &self.tools);
            }
            Event::ReviewOpened { review, .. } => {
                if let Some(review) = self.journal.review(*review) {
                    self.review_index.note(review, &self.tools);
                }
            }
            _ => {}
        }
    }

    fn track(&mut self, id: EffectId) {
        if let Some(effect) = self.journal.effect(id) {
            self.claims.track(effect, &self.tools);
        }
    }

    /// The effect's tool, if it is still there and may run.
    fn real_tool(&self, effect: &Effect) -> Option<&Declaration> {
        self.tools.get(&effect.intent.tool).filter(|tool| !tool.emulated)
    }

    pub(super) fn select(&self, wanted: impl Fn(&Effect) -> bool) -> Vec<EffectId> {
        self.journal.effects().iter().filter(|effect| wanted(effect)).map(Effect::id).collect()
    }

    pub(super) fn recovery(&self, effect: &Effect) -> Recovery {
        Recovery::of(effect, self.real_tool(effect), self.unanswered.contains(&effect.id()))
    }

    pub(super) fn needs_a_person(&self, effect: &Effect) -> bool {
        effect.doubt().is_some() && self.recovery(effect) == Recovery::Review
    }
}
