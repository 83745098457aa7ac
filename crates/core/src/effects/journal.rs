//! What a run's events add up to.
//!
//! Applying an event never walks the run, and gives the same state to every reader.

mod reviews;

use std::collections::{BTreeMap, BTreeSet};

use super::person_turns::PersonTurns;
use super::{Effect, EffectId, EffectState, Intent, Received};
use crate::activity::Activity;
use crate::drift::{NewGoal, NodeId};
use crate::json::Json;
use crate::ledger::{Entry, Event, Outcome, RunId, Spending, Summary, Timestamp, Worker};
use crate::privacy::Redacted;
use crate::reviews::{Offer, Review, ReviewNumber, ReviewStatus};

const SUMMARY_GOAL_CHARS: usize = 200;

/// The effects and reviews of one run.
#[derive(Clone, Debug)]
pub struct Journal {
    run: RunId,
    summary: Summary,
    effects: Vec<Effect>,
    reviews: Vec<Review>,
    open_reviews: BTreeSet<ReviewNumber>,
    /// The answered questions about calls to which the agent has not come back.
    unvisited: BTreeSet<ReviewNumber>,
    /// For the next review.
    conversion: Option<Received>,
    offers: Vec<Offer>,
    /// By tool.
    result_schemas: BTreeMap<String, Json>,
    redactions: Vec<Redacted>,
    worker: Option<Worker>,
    is_joined: bool,
    starts: u64,
    person_turns: PersonTurns,
    breaks: Breaks,
    /// Their count once the agent had last started afresh, and not joined.
    breaks_when_opened: u64,
    /// Their count when an attempt last ended in good order.
    breaks_when_closed: u64,
    /// The effects that count as not made, although a late result shows that they were.
    contradicted: BTreeSet<EffectId>,
    /// Whether a person has denied an effect whose tool might still have been running.
    awaits_late_results: bool,
    spending: Spending<u64>,
}

/// How often the agent has restarted or been compacted, and where the run stood the last time.
#[derive(Clone, Debug, Default)]
struct Breaks {
    count: u64,
    effects: u64,
    person_turn: u64,
}

impl Journal {
    /// The journal of a run with no events.
    pub fn new(run: RunId) -> Self {
        Self {
            run,
            summary: Summary::default(),
            effects: Vec::new(),
            reviews: Vec::new(),
            open_reviews: BTreeSet::new(),
            unvisited: BTreeSet::new(),
            conversion: None,
            offers: Vec::new(),
            result_schemas: BTreeMap::new(),
            redactions: Vec::new(),
            worker: None,
            is_joined: false,
            starts: 0,
            person_turns: PersonTurns::default(),
            breaks: Breaks::default(),
            breaks_when_opened: 0,
            breaks_when_closed: 0,
            contradicted: BTreeSet::new(),
            awaits_late_results: false,
            spending: Spending::default(),
        }
    }

    /// The run.
    pub fn run(&self) -> &RunId {
        &self.run
    }

    /// The run at a glance.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Who made the latest attempt.
    pub fn worker(&self) -> Option<&Worker> {
        self.worker.as_ref()
    }

    /// Every effect, oldest first.
    pub fn effects(&self) -> &[Effect] {
        &self.effects
    }

    /// One effect.
    pub fn effect(&self, id: EffectId) -> Option<&Effect> {
        self.effects.get(place(&self.effects, id)?)
    }

    /// Every review, oldest first.
    pub fn reviews(&self) -> &[Review] {
        &self.reviews
    }

    /// One review.
    pub fn review(&self, number: ReviewNumber) -> Option<&Review> {
        self.reviews.get(index(number.0))
    }

    /// The reviews that have not been decided, withdrawn or recorded as expired, oldest first.
    pub fn open_reviews(&self) -> impl Iterator<Item = &Review> {
        self.open_reviews.iter().filter_map(|&number| self.review(number))
    }

    /// What its tools have redacted, oldest first.
    #[doc(hidden)]
    pub fn redactions(&self) -> &[Redacted] {
        &self.redactions
    }

    /// The tools that an edit may name.
    pub(crate) fn offers(&self) -> &[Offer] {
        &self.offers
    }

    pub(super) fn result_schema(&self, tool: &str) -> Option<&Json> {
        self.result_schemas.get(tool)
    }

    /// How often a person has spoken.
    pub(crate) fn person_turn(&self) -> u64 {
        self.person_turns.turn()
    }

    /// Whether no person has asked for more since `person_turn`.
    pub(super) fn is_since_the_person_spoke(&self, person_turn: u64) -> bool {
        self.person_turns.precedes(person_turn)
    }

    /// The last effect that was recorded before the agent last restarted or was compacted.
    pub(super) fn before_the_break(&self) -> EffectId {
        EffectId(self.breaks.effects)
    }

    /// Whether the agent last got this result before that, and no person has asked for more since.
    pub(super) fn may_be_forgotten(&self, effect: &Effect) -> bool {
        effect.breaks < self.breaks.count && self.is_since_the_person_spoke(effect.person_turn)
    }

    /// Whether a person has spoken, or an attempt has ended in good order, since the agent got it.
    pub(super) fn has_moved_on_from(&self, effect: &Effect) -> bool {
        effect.person_turn != self.person_turns.turn() || effect.breaks <= self.breaks_when_closed
    }

    /// Whether an agent that joins has this result: it got it, and has not started afresh since.
    pub(crate) fn is_known_to_the_agent(&self, effect: &Effect) -> bool {
        effect.delivered && effect.breaks >= self.breaks_when_opened
    }

    pub(super) fn has_had_a_break_since_the_person_spoke(&self) -> bool {
        self.breaks.count > 1 && self.is_since_the_person_spoke(self.breaks.person_turn)
    }

    pub(super) fn contradicted(&self) -> impl Iterator<Item = &Effect> {
        self.contradicted.iter().filter_map(|&id| self.effect(id))
    }

    /// Whether others may have stored a decision or a late result that bears on the next call.
    #[doc(hidden)]
    pub fn expects_news(&self) -> bool {
        self.summary.open_reviews + self.summary.unmade_calls > 0 || self.awaits_late_results
    }

    /// Whether a person's message with this id has come.
    #[doc(hidden)]
    pub fn has_had_message(&self, id: &str) -> bool {
        self.person_turns.has_had(id)
    }

    /// Whether the latest attempt is still open for workers to join.
    #[doc(hidden)]
    pub fn can_be_joined(&self) -> bool {
        self.is_joined && !self.summary.closed
    }

    /// Counts what a snapshot has left out.
    pub(super) fn count_in(&mut self, effects: u64, calls: u64, alarms: u64, rule_matches: u64) {
        self.summary.rule_matches += rule_matches;
        self.summary.calls += calls;
        self.summary.alarms += alarms;
        self.summary.effects += effects;
    }

    /// Takes in the run's next event.
    pub fn apply(&mut self, Entry { at, event }: &Entry) {
        self.note_return(event);
        Activity::follow(&mut self.summary.activity, event);
        if self.summary.attempts == 0 {
            self.summary.started_at = *at;
        }
        self.summary.updated_at = self.summary.updated_at.max(*at);
        match event {
            Event::AttemptStarted { worker, goal, joined } => {
                self.is_joined = *joined;
                self.start_attempt(worker, goal.as_deref());
                if !joined {
                    self.breaks_when_opened = self.breaks.count;
                }
            }
            Event::AttemptEnded {} => {
                self.summary.closed = true;
                self.breaks_when_closed = self.breaks.count;
            }
            Event::PersonSpoke {} => self.person_turns.note(None),
            Event::MessageReceived { id } => self.person_turns.note(Some(id)),
            Event::ContextCompacted {} => self.note_break(),
            Event::StepTaken(_) | Event::CallRefused { .. } | Event::CallRepeated(_) => {
                self.summary.calls += 1;
            }
            Event::LabelsSet { labels } => self.summary.labels.extend(labels.clone()),
            Event::RedactionSet(redacted) => self.redactions.push(redacted.clone()),
            Event::RedactionKeyChosen(_) => {}
            Event::RunErased(_) => {
                self.summary.erased = true;
                self.summary.closed = true;
            }
            Event::RuleMatched(_) => self.summary.rule_matches += 1,
            Event::OrderHeard(_) | Event::AgentSeen(_) | Event::MoneySpent(_) => {}
            Event::OrderGiven(_) | Event::Key(_) | Event::Limit(_) | Event::Metered(_) => {}
            Event::InputOwed(_) | Event::Linked(_) | Event::Posted(_) => {}
            Event::EffectStarted(intent) => self.start_effect(intent, *at),
            Event::EffectEnded { effect, outcome } => {
                self.change(*effect, |it| it.end(outcome));
                self.deliver(*effect);
            }
            Event::EffectReplayed { effect, parent, review, .. } => {
                self.summary.calls += 1;
                self.deliver(*effect);
                self.adopt(*parent, *effect);
                if let Some(review) = *review {
                    self.change_review(review, |it| it.used = true);
                }
            }
            Event::EffectReconciled { effect, outcome } => {
                self.change(*effect, |it| match outcome {
                    Outcome::Done(result) => it.settle(Some(result)),
                    _ => it.settle(None),
                })
            }
            Event::CompensationStarted { effect } => {
                self.change(*effect, |it| it.state = EffectState::Compensating);
            }
            Event::CompensationEnded { effect, outcome } => {
                self.change(*effect, |it| it.end_compensation(outcome));
            }
            Event::AlarmRaised(alarm) => {
                self.summary.alarms += 1;
                self.charge_loop(alarm.is_about_a_loop().then_some(alarm.began));
            }
            Event::TurnRelayed(turn) => {
                self.summary.turns += 1;
                self.summary.calls += turn.unjudged_calls().count() as u64;
                let tokens = turn.tokens.unwrap_or(0);
                self.summary.tokens = self.summary.tokens.saturating_add(tokens);
                self.summary.tokens_estimated |= turn.estimated;
                self.spending.add(turn, tokens);
                self.charge_loop(turn.loop_began);
            }
            Event::GoalSet(NewGoal { node: NodeId::ROOT, goal }) => self.note_goal(goal.as_deref()),
            Event::GoalChecked(check) => self.summary.drifts += u64::from(check.verdict.drifting),
            Event::GoalSet(_) | Event::TeamSpoke(_) => {}
            Event::TaskBegan {} | Event::Skipped { .. } => {}
            Event::WordsSaid(_)
            | Event::JudgeAsked(_)
            | Event::JudgeAnswered(_)
            | Event::JudgeHeeded(_) => {}
            Event::ToolsOffered { tools } => self.offers.clone_from(tools),
            Event::LateResult { effect, outcome } => self.keep_late_result(*effect, outcome),
            Event::ReviewOpened { review, question } => self.open_review(*review, question, *at),
            Event::CallConverted { received } => self.conversion = Some(received.clone()),
            Event::ReviewEndorsed { .. }
            | Event::ReviewDecided { .. }
            | Event::ReviewEscalated { .. }
            | Event::ReviewExpired { .. }
            | Event::RequirementsChanged { .. }
            | Event::DecisionDismissed { .. } => self.apply_to_review(event, *at),
            Event::DecisionUsed { review, call_id } => {
                let answered = call_id.clone().zip(Some(self.person_turns.turn()));
                self.change_review(*review, |review| {
                    review.used = true;
                    review.answered = answered;
                });
            }
        }
    }

    fn charge_loop(&mut self, began: Option<usize>) {
        let Some(began) = began else { return };
        let spent = self.spending.charge(began);
        self.summary.loop_tokens = spent.fold(self.summary.loop_tokens, u64::saturating_add);
    }

    fn start_attempt(&mut self, worker: &Worker, goal: Option<&str>) {
        self.worker = Some(worker.clone());
        self.summary.attempts += u64::from(!worker.is_a_bystander());
        self.summary.closed = false;
        self.note_goal(goal);
        self.note_break();
    }

    fn note_break(&mut self) {
        let effects = self.summary.effects;
        let person_turn = self.person_turns.turn();
        self.breaks = Breaks { count: self.breaks.count + 1, effects, person_turn };
    }

    fn note_goal(&mut self, goal: Option<&str>) {
        if let Some(goal) = goal {
            self.summary.goal = Some(goal.chars().take(SUMMARY_GOAL_CHARS).collect());
        }
    }

    fn start_effect(&mut self, intent: &Intent, at: Timestamp) {
        if self.effect(intent.effect).is_none() {
            self.effects.push(Effect::new(intent.clone()));
            self.summary.effects += 1;
            self.summary.in_flight += 1;
        }
        if let Some(schema) = &intent.result_schema {
            self.result_schemas.insert(intent.tool.clone(), schema.clone());
        }
        self.summary.calls += 1;
        self.starts += 1;
        let start = self.starts;
        self.change(intent.effect, |effect| effect.start(intent, start, at));
        self.adopt(intent.parent, intent.effect);
        if let Some(review) = intent.approval {
            self.change_review(review, |review| {
                review.effect = Some(intent.effect);
                review.denied_in = None;
            });
        }
    }

    fn deliver(&mut self, id: EffectId) {
        if let Some(effect) = effect_mut(&mut self.effects, id) {
            effect.person_turn = self.person_turns.turn();
            effect.breaks = self.breaks.count;
            effect.delivered = effect.state == EffectState::Done;
        }
    }

    fn adopt(&mut self, parent: Option<EffectId>, child: EffectId) {
        if let Some(parent) = parent.and_then(|parent| effect_mut(&mut self.effects, parent)) {
            parent.children.push(child);
        }
    }

    /// Changes an effect, and keeps the counts and its reviews in step with it.
    fn change(&mut self, id: EffectId, change: impl FnOnce(&mut Effect)) {
        let Some(effect) = effect_mut(&mut self.effects, id) else { return };
        self.summary.in_flight -= u64::from(effect.is_in_flight());
        self.summary.unknown -= u64::from(effect.doubt().is_some());
        change(effect);
        self.summary.in_flight += u64::from(effect.is_in_flight());
        self.summary.unknown += u64::from(effect.doubt().is_some());
        match effect.contradiction() {
            Some(_) => self.contradicted.insert(id),
            None => self.contradicted.remove(&id),
        };
        let has_run = matches!(effect.state, EffectState::Done | EffectState::Failed);
        let stands = effect.stands();
        let approval = effect.intent.approval;
        if effect.doubt().is_none()
            && let Some(review) = effect.review.take()
        {
            self.change_review(review, |review| {
                if review.is_open() {
                    review.status = ReviewStatus::Withdrawn;
                }
            });
        }
        if let Some(approval) = approval {
            self.change_review(approval, |approval| {
                approval.used |= has_run;
                approval.effect_stands = stands;
            });
        }
    }

    fn keep_late_result(&mut self, id: EffectId, outcome: &Outcome) {
        self.change(id, |effect| {
            effect.late_result = Some(outcome.clone());
            if let Outcome::Done(result) = outcome {
                effect.late_success = Some(result.clone());
            }
        });
        let review = self.effect(id).and_then(|effect| effect.review);
        if let Some(review) = review {
            self.change_review(review, |review| {
                review.revision += u64::from(review.late_result.as_ref() != Some(outcome));
                review.late_result = Some(outcome.clone());
            });
        }
    }
}

fn effect_mut(effects: &mut [Effect], id: EffectId) -> Option<&mut Effect> {
    effects.get_mut(place(effects, id)?)
}

/// An effect lies at its number, unless a snapshot has left earlier ones out.
fn place(effects: &[Effect], id: EffectId) -> Option<usize> {
    match effects.get(index(id.0)) {
        Some(effect) if effect.id() == id => Some(index(id.0)),
        _ => effects.binary_search_by_key(&id, Effect::id).ok(),
    }
}

/// Where the item numbered from 1 lies. Zero lies out of range.
fn index(number: u64) -> usize {
    usize::try_from(number).unwrap_or(0).wrapping_sub(1)
}
