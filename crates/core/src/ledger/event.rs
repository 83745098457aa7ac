//! What a ledger records.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Labels, Relayed, Worker};
use crate::activity::{Activity, Meter};
use crate::control::{Heard, Order};
use crate::drift::{Checked, NewGoal, TeamTurn};
use crate::effects::{Call, EffectId, Intent, Received};
use crate::json::{Arguments, Json};
use crate::judge::{Asked, Heeded, Opinion, Words};
use crate::links::{Link, Owed, Post};
use crate::loops::Alarm;
use crate::money::Spent;
use crate::privacy::{Erasure, KeyChoice, Redacted};
use crate::reviews::{Offer, Question, Requirement, ReviewNumber, Ruling};
use crate::rules::RuleMatch;
use crate::shared::{KeyEvent, LimitEvent, Repeat};

/// Milliseconds since the Unix epoch, by the clock of whoever wrote the event.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// The time `duration` later.
    #[must_use]
    pub fn after(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

/// An event, and when it happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// When it happened.
    pub at: Timestamp,
    /// What happened.
    pub event: Event,
}

/// Something that happened in a run.
///
/// Only the holder of the run's lease writes events, except for people's answers, what time does to
/// a review, [`Event::LateResult`], the judge's answers, and what a gateway records of a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The run was opened.
    AttemptStarted {
        /// Who opened it.
        worker: Worker,
        /// What the run is for.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        goal: Option<String>,
        /// Whether its agent lives in another process, so that any number of workers may join it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        joined: bool,
    },
    /// The run was closed in good order.
    AttemptEnded {},
    /// A person gave the agent new instructions.
    PersonSpoke {},
    /// A person's message came, which counts as new instructions only the first time.
    MessageReceived {
        /// The caller's id for it.
        id: String,
    },
    /// The agent's earlier messages were summarised or dropped.
    ContextCompacted {},
    /// The runtime gave the agent a new task, such as a timer's tick. It clears loop checks, and is
    /// no person's word.
    TaskBegan {},
    /// A call that changed nothing.
    StepTaken(Step),
    /// A call did not run.
    CallRefused {
        /// The tool.
        tool: String,
        /// Its arguments.
        arguments: Arguments,
        /// The [code](crate::effects::Refusal::code) of the refusal.
        code: String,
    },
    /// The detector found a loop.
    AlarmRaised(Alarm),
    /// The gateway took a request to the model.
    TurnRelayed(Relayed),
    /// A person moved a ground.
    GoalSet(NewGoal),
    /// The agent's state was checked against a goal.
    GoalChecked(Checked),
    /// A member of a team took its turn.
    TeamSpoke(TeamTurn),
    /// A tool that writes is about to run. An effect that is tried again keeps its id.
    EffectStarted(Intent),
    /// The tool came back, or will not.
    EffectEnded {
        /// The effect.
        effect: EffectId,
        /// How it ended.
        outcome: Outcome,
    },
    /// A call was answered with an effect's sealed result.
    EffectReplayed {
        /// The effect.
        effect: EffectId,
        /// The id of the call that was answered.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call_id: Option<String>,
        /// The effect whose tool made the call.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent: Option<EffectId>,
        /// The review in which a person said that the call is this effect.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        review: Option<ReviewNumber>,
    },
    /// A tool's `reconcile` hook found out what became of an effect.
    EffectReconciled {
        /// The effect.
        effect: EffectId,
        /// What the hook found.
        outcome: Outcome,
    },
    /// A tool's `compensate` hook is about to run.
    CompensationStarted {
        /// The effect to undo.
        effect: EffectId,
    },
    /// The `compensate` hook came back, or will not.
    CompensationEnded {
        /// The effect to undo.
        effect: EffectId,
        /// How the hook ended.
        outcome: Outcome,
    },
    /// A worker's tool came back after it had lost the run. This is evidence, and settles nothing.
    LateResult {
        /// The effect.
        effect: EffectId,
        /// What that worker saw.
        outcome: Outcome,
    },
    /// These are the tools that a person's edit may name from now on.
    ToolsOffered {
        /// The tools.
        tools: Vec<Offer>,
    },
    /// A person is asked.
    ReviewOpened {
        /// The review.
        review: ReviewNumber,
        /// What is asked.
        question: Question,
    },
    /// What a binding converted the arguments of a call to. The next review to be opened asks
    /// whether that call has diverged.
    CallConverted {
        /// The values.
        #[doc(hidden)]
        received: Received,
    },
    /// A person answered.
    ReviewDecided {
        /// The review.
        review: ReviewNumber,
        /// Who decided what, and why.
        ruling: Ruling,
    },
    /// Nobody answered a request for approval in time.
    ReviewExpired {
        /// The review.
        review: ReviewNumber,
    },
    /// A decision was acted on, other than by starting an effect.
    DecisionUsed {
        /// The review.
        review: ReviewNumber,
        /// The id of the call that it was used for.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call_id: Option<String>,
    },
    /// A person said that a call may run, and its review needs more people.
    ReviewEndorsed {
        /// The review.
        review: ReviewNumber,
        /// Who said what, and why.
        ruling: Ruling,
    },
    /// A rule's people did not answer in time, so that another role may.
    ReviewEscalated {
        /// The review.
        review: ReviewNumber,
        /// The rule or the limit.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        rule: Option<String>,
        /// The other role.
        role: String,
    },
    /// The rules or the roles changed while a request for approval was open.
    RequirementsChanged {
        /// The review.
        review: ReviewNumber,
        /// All that it demands now.
        requirements: Vec<Requirement>,
    },
    /// A person gave up on a call that has not acted on its review's answer, which no longer holds.
    DecisionDismissed {
        /// The review.
        review: ReviewNumber,
        /// Who.
        by: String,
        /// Their reason.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        why: Option<String>,
    },
    /// The run got these labels, beside those that it had.
    LabelsSet {
        /// The labels.
        labels: Labels,
    },
    /// A rule or a limit denied the call that is recorded next, or is observed and matched it.
    RuleMatched(RuleMatch),
    /// A call was answered with the result that it had in another run.
    CallRepeated(Repeat),
    /// A person's order reached the run.
    OrderHeard(Heard),
    /// An agent that lives in another process was heard to be at this.
    AgentSeen(#[doc(hidden)] Activity),
    /// An agent's own log shows that its model has cost this much more.
    MoneySpent(#[doc(hidden)] Spent),
    /// A person or the agent said this, which only the judge needs.
    WordsSaid(#[doc(hidden)] Words),
    /// The judge was sent a question.
    JudgeAsked(#[doc(hidden)] Asked),
    /// The judge answered one, or failed to.
    JudgeAnswered(#[doc(hidden)] Opinion),
    /// The judge's answers so far have reached the agent.
    JudgeHeeded(#[doc(hidden)] Heeded),
    /// In the ledger of a review's message in a chat: it is here, and shows this.
    Posted(#[doc(hidden)] Post),
    /// In the ledger of a budget: this much is used.
    Metered(#[doc(hidden)] Meter),
    /// The gateway changed a reply whose history the provider holds.
    InputOwed(#[doc(hidden)] Owed),
    /// In the ledger of a reply or a call that passed the gateway: it belongs here.
    Linked(#[doc(hidden)] Link),
    /// A tool's calls are stored with placeholders from now on, or with others than before.
    RedactionSet(Redacted),
    /// In the ledger of the store's placeholders: this is their key.
    RedactionKeyChosen(KeyChoice),
    /// The run's earlier events were erased.
    RunErased(Erasure),
    /// In the store's ledger of orders: a person gave one.
    OrderGiven(Order),
    /// In the ledger of a key.
    Key(KeyEvent),
    /// In the ledger of a limit's total.
    Limit(LimitEvent),
    /// Stands for an event that a newer Leeway wrote, and marked as safe to go on without.
    Skipped {
        /// What its writer calls it.
        name: String,
    },
}

impl Event {
    /// Whether only the holder of the run's lease may write it.
    #[doc(hidden)]
    pub fn needs_the_lease(&self) -> bool {
        !matches!(
            self,
            Self::ReviewEndorsed { .. }
                | Self::ReviewDecided { .. }
                | Self::ReviewEscalated { .. }
                | Self::ReviewExpired { .. }
                | Self::DecisionDismissed { .. }
                | Self::LateResult { .. }
                | Self::TurnRelayed(_)
                | Self::LabelsSet { .. }
                | Self::OrderHeard(_)
                | Self::JudgeAsked(_)
                | Self::JudgeAnswered(_)
                | Self::JudgeHeeded(_)
                | Self::AlarmRaised(Alarm { departure: Some(_), .. })
                | Self::Skipped { .. }
        )
    }

    /// The review whose answer, deadline or requirements it is about.
    pub(crate) fn changed_review(&self) -> Option<ReviewNumber> {
        match self {
            Self::ReviewEndorsed { review, .. }
            | Self::ReviewDecided { review, .. }
            | Self::ReviewEscalated { review, .. }
            | Self::ReviewExpired { review }
            | Self::RequirementsChanged { review, .. }
            | Self::DecisionDismissed { review, .. } => Some(*review),
            _ => None,
        }
    }

    /// Whether a person or the runtime asks for something, so that loop checks start afresh.
    #[doc(hidden)]
    pub fn sets_a_task(&self) -> bool {
        matches!(self, Self::PersonSpoke {} | Self::MessageReceived { .. } | Self::TaskBegan {})
    }
}

/// A call that changed nothing, and how it ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Step {
    /// The tool.
    pub tool: String,
    /// Its arguments.
    pub arguments: Arguments,
    /// What a binding converted those of an emulated call to.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub received: Option<Received>,
    /// The id that the model gave the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// How it ended.
    pub outcome: Outcome,
    /// Whether the outcome is made up, and the tool did not run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub emulated: bool,
}

impl Step {
    pub(crate) fn call(&self) -> Call {
        let call = Call::new(&self.tool, self.arguments.clone());
        Call { id: self.call_id.clone(), received: self.received.clone(), ..call }
    }
}

/// How a tool, or one of its hooks, ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It returned this result.
    Done(Json),
    /// It failed, and is sure that it changed nothing.
    NotApplied(String),
    /// It failed, perhaps after it had changed something.
    Failed(String),
    /// No answer can be had: it was cancelled or died, or its result cannot be stored.
    CutOff(String),
    /// It was given up on, or its worker lost the run, and it may be running still.
    Abandoned(String),
}

impl Outcome {
    /// What went wrong, unless it is done.
    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Done(_) => None,
            Self::NotApplied(why)
            | Self::Failed(why)
            | Self::CutOff(why)
            | Self::Abandoned(why) => Some(why),
        }
    }
}
