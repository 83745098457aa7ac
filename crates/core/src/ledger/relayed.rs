//! What a ledger keeps of a request that passed through the gateway.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::loops::Alarm;
use crate::money::Spent;

/// How many turns back the start of a loop is looked for.
const RECALLED_TURNS: usize = 256;

/// A request to the model. It is a record, and never an effect.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Relayed {
    /// The model that it named.
    pub model: String,
    /// How many messages the conversation had.
    pub messages: usize,
    /// The calls whose results it brought.
    pub calls: Vec<RelayedCall>,
    /// How many replies the model had made in the conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replies: Option<u64>,
    /// Whether an earlier request had brought the same results, so that `calls` leaves them out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resent: bool,
    /// Why the provider gave no reply, or only part of one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// Whether the reply had no call, and so left the next word to a person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hands_back: bool,
    /// What it cost.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spent: Option<Spent>,
    /// The tokens read and written. None if the model gave no reply.
    pub tokens: Option<u64>,
    /// Whether `tokens` is the request's estimated size, for want of the provider's count.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
    /// How long the reply took to end, in milliseconds.
    pub millis: u64,
    /// Where the loop began that it went on with, once that loop has had an alarm.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loop_began: Option<usize>,
    /// Whether its run had used up its budget.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub over_budget: bool,
}

/// A tool call, as a transcript shows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RelayedCall {
    /// The tool. It is empty if the provider holds the call, and the gateway has seen only its result.
    pub tool: String,
    /// Of the id that the model gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<Fingerprint>,
    /// Whether the gateway had guarded it, so that the ledger has it as a call already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub judged: bool,
    /// Of its tool and arguments.
    pub fingerprint: Fingerprint,
    /// Of its result.
    pub result_fingerprint: Fingerprint,
    /// Whether the result was marked as an error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// Its arguments or an excerpt of them, if they were kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<String>,
    /// Its result or an excerpt of it, if that was kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
}

impl Relayed {
    /// Its calls that no other event records.
    #[doc(hidden)]
    pub fn unjudged_calls(&self) -> impl Iterator<Item = &RelayedCall> {
        self.calls.iter().filter(|call| !call.judged)
    }
}

/// A short hash that tells calls apart. It is not cryptographic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Fingerprint(
    #[serde(with = "hex")]
    #[schemars(with = "String")]
    [u8; 8],
);

impl Fingerprint {
    /// Equal for two lists of the very same texts.
    pub fn of(texts: &[&str]) -> Self {
        Self(texts.iter().fold(0, |seed, it| xxh3_64_with_seed(it.as_bytes(), seed)).to_be_bytes())
    }
}

/// The latest turns that no loop has been charged with: their messages, and what each has spent.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spending<T>(VecDeque<(usize, T)>);

impl<T> Spending<T> {
    pub(crate) fn add(&mut self, turn: &Relayed, spent: T) {
        if self.0.len() == RECALLED_TURNS {
            self.0.pop_front();
        }
        self.0.push_back((turn.messages, spent));
    }

    /// What the turns since a loop `began` have spent. Each is given once.
    pub(crate) fn charge(&mut self, began: usize) -> impl Iterator<Item = T> {
        std::iter::from_fn(move || self.0.pop_back_if(|turn| turn.0 > began)).map(|turn| turn.1)
    }
}

impl Alarm {
    /// How many positions it covers, from where its loop began.
    pub(crate) fn positions(&self) -> usize {
        self.message.saturating_sub(self.began) + 1
    }

    /// Whether it is about going in circles, and not about a budget or a goal.
    pub fn is_about_a_loop(&self) -> bool {
        use crate::loops::Kind::{Budget, Drift, Overruled, Silence};

        !matches!(self.kind, Budget | Drift | Silence | Overruled)
    }
}
