//! Which format version each event needs.
//!
//! A record has the lowest version that holds its event. So an earlier release reads every run that
//! has nothing new in it, and says of any other that a newer Leeway wrote it.
//!
//! No match here has a wildcard, so a new variant does not compile until it has a version.

use super::{Event, Outcome};
use crate::drift::{Checked, Progress, Reason, Tools};
use crate::effects::EffectKind;
use crate::loops::{Alarm, Kind, Level};
use crate::reviews::{Decision, DecisionType, Question};

/// The newest version of the stored format that this build reads and writes.
pub const FORMAT_VERSION: u32 = 2;

impl Event {
    /// The lowest format version whose readers either understand it, or know how to do without.
    pub(super) fn version(&self) -> u32 {
        match self {
            Self::AttemptStarted { .. }
            | Self::AttemptEnded {}
            | Self::PersonSpoke {}
            | Self::CallRefused { .. }
            | Self::TurnRelayed(_)
            | Self::GoalSet(_)
            | Self::EffectReplayed { .. }
            | Self::CompensationStarted { .. }
            | Self::ToolsOffered { .. }
            | Self::ReviewExpired { .. }
            | Self::DecisionUsed { .. } => 1,
            Self::StepTaken(step) => of_outcome(&step.outcome),
            Self::EffectEnded { outcome, .. }
            | Self::EffectReconciled { outcome, .. }
            | Self::CompensationEnded { outcome, .. }
            | Self::LateResult { outcome, .. } => of_outcome(outcome),
            Self::AlarmRaised(alarm) => of_alarm(alarm),
            Self::GoalChecked(check) => of_check(check),
            Self::TeamSpoke(turn) => of_reason(turn.reason),
            Self::EffectStarted(intent) if intent.holds.is_some() => 2,
            Self::EffectStarted(intent) => intent.kind.map_or(1, of_effect_kind),
            Self::ReviewOpened { question, .. } => of_question(question),
            Self::ReviewDecided { ruling, .. } => of_decision(&ruling.decision),
            Self::TaskBegan {}
            | Self::MessageReceived { .. }
            | Self::ContextCompacted {}
            | Self::CallConverted { .. }
            | Self::ReviewEndorsed { .. }
            | Self::ReviewEscalated { .. }
            | Self::RequirementsChanged { .. }
            | Self::DecisionDismissed { .. }
            | Self::LabelsSet { .. }
            | Self::RuleMatched(_)
            | Self::CallRepeated(_)
            | Self::OrderHeard(_)
            | Self::AgentSeen(_)
            | Self::MoneySpent(_)
            | Self::WordsSaid(_)
            | Self::JudgeAsked(_)
            | Self::JudgeAnswered(_)
            | Self::JudgeHeeded(_)
            | Self::Posted(_)
            | Self::Metered(_)
            | Self::InputOwed(_)
            | Self::Linked(_)
            | Self::RedactionSet(_)
            | Self::RedactionKeyChosen(_)
            | Self::RunErased(_)
            | Self::OrderGiven(_)
            | Self::Key(_)
            | Self::Limit(_)
            | Self::Skipped { .. } => 2,
        }
    }

    /// Whether a reader that does not know it may go on without it. No effect or review may rest
    /// on such an event. Readers of version 1 skip nothing, so none of its events has the mark.
    pub(super) fn is_skippable(&self) -> bool {
        matches!(
            self,
            Self::TaskBegan {}
                | Self::RuleMatched(_)
                | Self::AgentSeen(_)
                | Self::MoneySpent(_)
                | Self::InputOwed(_)
                | Self::WordsSaid(_)
                | Self::JudgeAsked(_)
                | Self::JudgeAnswered(_)
                | Self::JudgeHeeded(_)
                | Self::Skipped { .. }
        )
    }
}

fn of_alarm(alarm: &Alarm) -> u32 {
    let level = match alarm.level {
        Level::Nudge | Level::Block | Level::Stop => 1,
    };
    let kind = match alarm.kind {
        Kind::IdenticalCall
        | Kind::Cycle
        | Kind::EditRevert
        | Kind::RepeatedWrite
        | Kind::EndlessWait
        | Kind::RewordedCall
        | Kind::Counter
        | Kind::SameFailure
        | Kind::RepeatedThought
        | Kind::Reverification
        | Kind::NoProgress
        | Kind::Chanting
        | Kind::Echo
        | Kind::DoomLoop
        | Kind::Budget
        | Kind::Drift => 1,
        // Readers of version 2 keep a kind that they do not know, so every later kind belongs here.
        Kind::EmptyReplies
        | Kind::Delegation
        | Kind::Silence
        | Kind::Overruled
        | Kind::Unknown(_) => 2,
    };
    let judges = if alarm.departure.is_some() || !alarm.evidence.is_empty() { 2 } else { 1 };
    level.max(kind).max(judges)
}

fn of_outcome(outcome: &Outcome) -> u32 {
    match outcome {
        Outcome::Done(_)
        | Outcome::NotApplied(_)
        | Outcome::Failed(_)
        | Outcome::CutOff(_)
        | Outcome::Abandoned(_) => 1,
    }
}

fn of_effect_kind(kind: EffectKind) -> u32 {
    match kind {
        EffectKind::ReadOnly
        | EffectKind::Idempotent
        | EffectKind::Compensatable
        | EffectKind::Irreversible
        | EffectKind::ReadThenWrite => 1,
    }
}

fn of_question(question: &Question) -> u32 {
    match question {
        // An earlier release would let any one person decide it, in any way.
        Question::Approval(approval)
            if !approval.requirements.is_empty()
                || !approval.redacted.is_empty()
                || approval.follows.is_some()
                || approval.rejects_on_expiry =>
        {
            2
        }
        Question::Approval(approval) => {
            approval.allowed_decisions.iter().copied().map(of_decision_type).fold(1, u32::max)
        }
        Question::UnknownOutcome { .. } | Question::Diverged { .. } => 1,
        Question::Drift(escalation) => of_reason(escalation.reason),
    }
}

fn of_decision_type(allowed: DecisionType) -> u32 {
    match allowed {
        DecisionType::Approve
        | DecisionType::Edit
        | DecisionType::Reject
        | DecisionType::Respond => 1,
    }
}

fn of_decision(decision: &Decision) -> u32 {
    match decision {
        Decision::Approve
        | Decision::Edit { .. }
        | Decision::Reject { .. }
        | Decision::Respond { .. }
        | Decision::Happened { .. }
        | Decision::DidNotHappen
        | Decision::Same { .. }
        | Decision::New => 1,
    }
}

fn of_check(check: &Checked) -> u32 {
    let progress = match check.progress {
        None | Some(Progress::Advancing | Progress::Stuck | Progress::Circling) => 1,
    };
    let tools = match check.tools {
        Tools::Unseen | Tools::Progress | Tools::Idle => 1,
    };
    of_reason(check.verdict.reason).max(progress).max(tools)
}

fn of_reason(reason: Reason) -> u32 {
    match reason {
        Reason::Grounded
        | Reason::Advancing
        | Reason::GoalDrift
        | Reason::Stalled
        | Reason::Stuck
        | Reason::Circling
        | Reason::Ungrammatical
        | Reason::TopicDrift
        | Reason::EchoSpiral
        | Reason::DeliberationStall => 1,
    }
}
