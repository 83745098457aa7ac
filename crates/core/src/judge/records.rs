//! What a ledger keeps of the judge.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Departure, Quote};
use crate::control::Place;
use crate::ledger::Fingerprint;
use crate::loops::{Alarm, Kind};

/// For how many positions a halt stays lifted. The judge is asked again after half of them.
const LIFTED_FOR: usize = 100;

/// Something that was said, apart from calls and results.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Words {
    /// Who said it.
    pub by: Voice,
    /// Both ends of it.
    pub text: String,
}

/// Who says something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Voice {
    /// A person.
    Person,
    /// The runtime, with a task.
    Task,
    /// The runtime, with the agent's standing instructions.
    Rules,
    /// The runtime, in the place of earlier history.
    Summary,
    /// Another agent.
    Peer,
    /// The agent, as it ends its turn.
    Agent,
}

/// Why a question was asked.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    /// Many steps have gone by.
    Stretch,
    /// The agent ends a turn in which it changed nothing.
    Answer,
    /// It is about to make its first change since a request, or to change a check that has failed.
    Write,
    /// It has gone on after a compaction.
    Compaction,
    /// It is about to act on the world.
    Action,
    /// A person has complained again.
    Complaint,
    /// It repeats a call.
    Repeat,
    /// It ends a turn in which it may have changed something.
    HandBack,
    /// Its log or its attempt ends.
    End,
    /// An action waits for the answer.
    Held,
}

/// A question has gone to the judge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Asked {
    /// A hash of all that it says.
    pub question: String,
    /// Why it was asked.
    pub moment: Moment,
    /// Its estimated size.
    pub tokens: u64,
    /// The call that waits for its answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<Fingerprint>,
    /// The loop that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lift: Option<Lift>,
}

/// What came of a question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Opinion {
    /// The question's hash.
    pub question: String,
    /// What the judge found.
    pub finding: Finding,
}

/// What the judge found, if anything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// Nothing is amiss.
    Fine,
    /// An alarm follows, unless this was reported before.
    Departure(Departure),
    /// A repeat is a wait.
    Wait {
        /// The judge's reason.
        why: String,
        /// What it rests on.
        evidence: Vec<Quote>,
        /// The halt that this lifts.
        lift: Option<Lift>,
    },
    /// Its answer does not count, for this reason.
    Dropped(String),
    /// It gave no answer, for this reason.
    Failed(String),
}

/// A loop that is not to be halted, if the judge takes it for a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lift {
    /// Where the loop began.
    pub began: usize,
    /// The position of the alarm that the judge was asked about.
    pub asked_at: usize,
}

/// The opinions before this have reached the agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Heeded {
    /// In a gateway, the position of the first message in the last turn of the request.
    #[serde(default)]
    pub from: usize,
    /// In a gateway, where the note is in that request and every later one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
}

impl Lift {
    /// Nothing for a repeated write, a user's own rule, or anything else that no wait explains.
    pub(super) fn of(alarm: &Alarm) -> Option<Self> {
        let may_be_a_wait = matches!(
            alarm.kind,
            Kind::IdenticalCall
                | Kind::Cycle
                | Kind::EndlessWait
                | Kind::RewordedCall
                | Kind::Counter
                | Kind::SameFailure
                | Kind::RepeatedThought
                | Kind::NoProgress
        );
        may_be_a_wait.then_some(Self { began: alarm.began, asked_at: alarm.message })
    }

    /// Whether `alarm` is of its loop, and soon enough.
    pub(super) fn covers(self, alarm: &Alarm) -> bool {
        Self::of(alarm).is_some_and(|later| self.reaches(later, LIFTED_FOR))
    }

    /// Whether it is too soon to ask about `later`.
    pub(super) fn is_fresh_at(self, later: Self) -> bool {
        self.reaches(later, LIFTED_FOR / 2)
    }

    fn reaches(self, later: Self, positions: usize) -> bool {
        self.began == later.began
            && (self.asked_at..self.asked_at + positions).contains(&later.asked_at)
    }
}

impl fmt::Display for Voice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Asked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let when = match self.moment {
            Moment::Stretch => "after a long stretch",
            Moment::Answer | Moment::HandBack => "as the agent ended its turn",
            Moment::Write => "before a write",
            Moment::Compaction => "after a compaction",
            Moment::Action => "before an action",
            Moment::Complaint => "after a repeated complaint",
            Moment::Repeat => "about a repeat",
            Moment::End => "at the end",
            Moment::Held => "about an action that waits for it",
        };
        write!(f, "The judge was asked {when}, in about {} tokens", self.tokens)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fine => write!(f, "The judge found nothing amiss"),
            Self::Departure(departure) => write!(f, "The judge found {departure}"),
            Self::Wait { why, evidence, lift } => {
                let lifts = if lift.is_some() { ", so it is not halted" } else { "" };
                write!(f, "The judge took the repeat for a wait{lifts}: {why}")?;
                evidence.iter().try_for_each(|quote| write!(f, " {quote}"))
            }
            Self::Dropped(why) => write!(f, "The judge's answer was dropped: {why}"),
            Self::Failed(why) => write!(f, "The judge gave no answer: {why}"),
        }
    }
}
