//! One order, and the words in which it reaches a person or a model.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{Fingerprint, Labels, RunId, Timestamp};

const MAX_NAME_BYTES: usize = 256;
const MAX_REASON_BYTES: usize = 1 << 10;
const MAX_TEXT_BYTES: usize = 16 << 10;

const DAY: Duration = Duration::from_secs(86_400);
/// A run may sit out a long review before it has another result.
const DAYS_FOR_ONE_RUN: u32 = 7;

/// Whom an order is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Target {
    /// Every run in the store.
    All,
    /// One run, which need not have started.
    Run(RunId),
    /// Every run that has this label.
    Label {
        /// The label's name.
        name: String,
        /// Its value.
        value: String,
    },
}

impl Target {
    /// Whether it means this run.
    pub fn covers(&self, run: &RunId, labels: &Labels) -> bool {
        match self {
            Self::All => true,
            Self::Run(id) => id == run,
            Self::Label { name, value } => labels.get(name) == Some(value),
        }
    }

    /// Whether it means the coding agent's session of which this run is a subagent.
    pub(super) fn is_session_of(&self, run: &RunId, labels: &Labels) -> bool {
        let Self::Run(id) = self else { return false };
        let rest = run.as_str().strip_prefix(id.as_str());
        rest.is_some_and(|rest| rest.starts_with('/')) && labels.contains_key("session")
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all runs"),
            Self::Run(run) => write!(f, "run {run}"),
            Self::Label { name, value } => write!(f, "runs with {name}={value}"),
        }
    }
}

/// What an order says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OrderKind {
    /// Make no call and take no turn for now.
    Pause,
    /// End the work.
    Stop,
    /// Read this message.
    Tell,
    /// Earlier orders hold no more.
    Resume,
}

impl fmt::Display for OrderKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A person's order to agents at work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Order {
    /// Its place among the store's orders, from 1.
    pub number: u64,
    /// What it says.
    pub kind: OrderKind,
    /// Whom it is for.
    pub target: Target,
    /// Who gave it.
    pub by: String,
    /// Their reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// When they gave it.
    pub at: Timestamp,
    /// For `tell`: the message, unless it has been erased.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// For `tell`: when it is no longer passed on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// For `tell`: the ledger that has the text, apart from the orders so that it can be erased.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_in: Option<RunId>,
    /// For `resume`: the numbers of the orders that it ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lifts: Vec<u64>,
}

/// A part of an order is empty, or past its limit.
#[derive(Debug, thiserror::Error)]
#[error("an order's `{0}` must have some text, and at most {1} bytes")]
#[doc(hidden)]
pub struct InvalidOrder(&'static str, usize);

fn within(part: &'static str, text: &str, most: usize) -> Result<String, InvalidOrder> {
    let text = text.trim();
    (1..=most).contains(&text.len()).then(|| text.to_owned()).ok_or(InvalidOrder(part, most))
}

impl Order {
    /// An order that has no number yet.
    #[doc(hidden)]
    pub fn new(
        kind: OrderKind,
        target: Target,
        by: &str,
        why: Option<&str>,
        at: Timestamp,
    ) -> Result<Self, InvalidOrder> {
        let by = within("by", by, MAX_NAME_BYTES)?;
        let why = why.filter(|why| !why.trim().is_empty());
        let why = why.map(|why| within("why", why, MAX_REASON_BYTES)).transpose()?;
        Ok(Self {
            number: 0,
            kind,
            target,
            by,
            why,
            at,
            text: None,
            expires_at: None,
            kept_in: None,
            lifts: Vec::new(),
        })
    }

    /// With a message, which lapses so that it does not surprise next month's runs.
    #[doc(hidden)]
    pub fn with_text(self, text: &str) -> Result<Self, InvalidOrder> {
        let text = within("text", text, MAX_TEXT_BYTES)?;
        let days = if matches!(self.target, Target::Run(_)) { DAYS_FOR_ONE_RUN } else { 1 };
        Ok(Self { text: Some(text), expires_at: Some(self.at.after(DAY * days)), ..self })
    }

    /// Whether it is among the orders that a run has heard.
    #[doc(hidden)]
    pub fn is_among(&self, heard: &[Heard]) -> bool {
        heard.iter().any(|it| it.order.number == self.number && it.order.at == self.at)
    }

    /// Its message, in words for the model.
    #[doc(hidden)]
    pub fn message(&self) -> Option<String> {
        let text = self.text.as_ref()?;
        Some(format!("[Leeway] A message from {}, who supervises this run: {text}", self.by))
    }

    /// Its reason in brackets, to follow other words.
    fn reason(&self) -> String {
        self.why.as_ref().map(|why| format!(" ({why})")).unwrap_or_default()
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { by, target, .. } = self;
        match self.kind {
            OrderKind::Pause => write!(f, "{by} paused {target}")?,
            OrderKind::Stop => write!(f, "{by} stopped {target}")?,
            OrderKind::Tell => write!(f, "{by} told {target}")?,
            OrderKind::Resume => {
                let numbers: Vec<_> = self.lifts.iter().map(u64::to_string).collect();
                write!(f, "{by} lifted order {} for {target}", numbers.join(" and "))?;
            }
        }
        f.write_str(&self.reason())?;
        self.text.as_ref().map_or(Ok(()), |text| write!(f, ": {text}"))
    }
}

/// An order that has reached a run, as that run's ledger keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Heard {
    /// The order.
    pub order: Order,
    /// Where the gateway put its message.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
}

impl From<Order> for Heard {
    fn from(order: Order) -> Self {
        Self { order, place: None }
    }
}

/// A message of a transcript, as every later request shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[doc(hidden)]
pub struct Place {
    /// Its position. A client that trims its history moves it forward.
    pub position: usize,
    /// Of the message and the model's reply before it.
    pub fingerprint: Fingerprint,
}

/// Why a run may make no call and take no turn. The message is fit to give to the model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Halt {
    /// The pause or the stop.
    pub order: Order,
}

impl Halt {
    /// `paused` or `stopped`.
    pub fn code(&self) -> &'static str {
        if self.is_pause() { "paused" } else { "stopped" }
    }

    /// Whether the work is to go on later.
    pub fn is_pause(&self) -> bool {
        self.order.kind == OrderKind::Pause
    }

    /// Who halted the agent and why, with no advice for the model.
    #[doc(hidden)]
    pub fn cause(&self) -> String {
        let order = &self.order;
        format!("{} has {} this agent through Leeway{}.", order.by, self.code(), order.reason())
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let advice = match self.is_pause() {
            true => "No call runs until it is resumed.",
            false => "No call runs, and the work is over.",
        };
        write!(f, "{} {advice} End your turn, and tell the user.", self.cause())
    }
}

impl std::error::Error for Halt {}
