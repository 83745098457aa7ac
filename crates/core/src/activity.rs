//! What a coding agent is at, and what it has used, as far as its hooks have heard.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{Event, Process, Timestamp};
use crate::money::Dollars;

/// What an agent that lives in another process was last heard to be at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    /// What it is at.
    pub phase: Phase,
    /// Its process. In an event, none means the same as before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<Process>,
}

/// Where an agent is in its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// It is at work on a prompt.
    Working,
    /// It asks its user for permission.
    Asking,
    /// Its turn is over.
    Idle,
    /// It has fallen silent, and a person has been told.
    Silent,
}

impl Activity {
    /// Takes in a run's next event.
    pub(crate) fn follow(known: &mut Option<Self>, event: &Event) {
        match (event, known) {
            (Event::AgentSeen(seen), known) => {
                let process = seen.process.clone().or_else(|| known.take()?.process);
                *known = Some(Self { phase: seen.phase, process });
            }
            // A call may end after the turn that it was made in.
            (Event::EffectEnded { .. }, Some(Self { phase: Phase::Idle, .. })) => {}
            (
                Event::StepTaken(_) | Event::EffectStarted(_) | Event::EffectEnded { .. },
                Some(known),
            ) => {
                known.phase = Phase::Working;
            }
            _ => {}
        }
    }
}

/// A running total, of which only the latest counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Meter {
    /// What the replies have cost.
    pub cost: Dollars,
    /// How long the agent has worked, in milliseconds.
    pub millis: u64,
    /// How many replies a gateway has passed.
    #[serde(skip_serializing_if = "is_zero")]
    pub turns: u64,
    /// Their tokens.
    #[serde(skip_serializing_if = "is_zero")]
    pub tokens: u64,
    /// When it was last heard from.
    pub heard_at: Timestamp,
    /// How many bytes of its log are counted.
    pub read: u64,
    /// The latest replies, since a log may give one several times.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replies: Vec<CountedReply>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// A reply, and what it has been counted as.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CountedReply {
    id: String,
    cost: Dollars,
}

impl Meter {
    /// How many replies are remembered.
    const REPLIES: usize = 8;

    /// How long the agent has worked.
    pub fn time(&self) -> Duration {
        Duration::from_millis(self.millis)
    }

    /// Counts the time since it was last heard from as work, up to `longest`, and gives that in milliseconds.
    pub fn hear(&mut self, now: Timestamp, longest: Duration) -> u64 {
        let last = std::mem::replace(&mut self.heard_at, now);
        let worked =
            if last.0 == 0 { 0 } else { now.min(last.after(longest)).0.saturating_sub(last.0) };
        self.millis += worked;
        worked
    }

    /// Adds the money, time, turns and tokens of `more`.
    pub fn add(&mut self, more: &Self) {
        self.cost += more.cost;
        self.millis = self.millis.saturating_add(more.millis);
        self.turns = self.turns.saturating_add(more.turns);
        self.tokens = self.tokens.saturating_add(more.tokens);
        self.heard_at = self.heard_at.max(more.heard_at);
    }

    /// Notes that the reply `id` has cost this much so far, and gives the part that is new.
    pub fn count(&mut self, id: &str, cost: Dollars) -> Dollars {
        let place = self.replies.iter().position(|known| !id.is_empty() && known.id == id);
        let counted = place.map(|place| self.replies.remove(place).cost).unwrap_or_default();
        self.replies.insert(0, CountedReply { id: id.into(), cost: cost.max(counted) });
        self.replies.truncate(Self::REPLIES);
        Dollars(cost.0.saturating_sub(counted.0))
    }
}
