//! The `[budget]` and `[silence]` tables.

use std::fmt;
use std::time::Duration;

use leeway_core::activity::Meter;
use leeway_core::loops::{Alarm, Kind, Level};
use leeway_core::money::Dollars;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{OneOrMany, Seconds, WayIn};

/// Caps on what an agent's model costs, and on how long the agent works. One that is reached stops it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct BudgetConfig {
    /// US dollars for one session, with its subagents.
    session_usd: Option<Cap>,
    /// US dollars for all of one user's sessions in a day.
    day_usd: Option<Cap>,
    /// Hours of work in one session.
    session_hours: Option<Cap>,
    /// Hours of work in all of one user's sessions in a day.
    day_hours: Option<Cap>,
    /// The ways in that this is for. Unset, it is for all.
    pub(crate) via: OneOrMany<WayIn>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(inline, with = "f64", extend("exclusiveMinimum" = 0))]
struct Cap(f64);

/// When a person is told that a coding agent has fallen silent.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SilenceConfig {
    /// How long it may wait at a permission prompt.
    pub prompt_secs: Seconds,
    /// How long it may spend in one call, or otherwise show no sign of life in its turn.
    pub call_secs: Seconds,
}

impl BudgetConfig {
    /// Whether it has any cap.
    #[doc(hidden)]
    pub fn is_set(&self) -> bool {
        self.counts_money() || self.session_hours.is_some() || self.day_hours.is_some()
    }

    /// Whether it has a cap on money.
    #[doc(hidden)]
    pub fn counts_money(&self) -> bool {
        self.session_usd.is_some() || self.day_usd.is_some()
    }

    /// The alarm that stops an agent at the step or message `position`, if it has reached a cap.
    #[doc(hidden)]
    pub fn check(&self, session: &Meter, day: &Meter, position: usize) -> Option<Alarm> {
        let of_money = |name, whose: &str, cap: Option<Cap>, meter: &Meter| {
            let cap = cap.map(|it| Dollars::of(it.0)).filter(|&cap| meter.cost >= cap)?;
            Some((name, format!("{whose} cost {}, and the budget is {cap}.", meter.cost)))
        };
        let of_time = |name, whose: &str, cap: Option<Cap>, meter: &Meter| {
            let hours = meter.time().as_secs_f64() / 3600.0;
            let Cap(cap) = cap.filter(|cap| hours >= cap.0)?;
            Some((name, format!("{whose} worked for {hours:.2} hours, and the budget is {cap}.")))
        };
        let (name, why) = of_money("session_usd", "This session has", self.session_usd, session)
            .or_else(|| of_money("day_usd", "Today's sessions have", self.day_usd, day))
            .or_else(|| of_time("session_hours", "This session has", self.session_hours, session))
            .or_else(|| of_time("day_hours", "Today's sessions have", self.day_hours, day))?;
        let advice =
            format!("To carry on, a person must raise `budget.{name}` in Leeway's settings.");
        Some(Alarm::new(position, Kind::Budget, Level::Stop, why, advice))
    }

    /// Takes the lower of each cap.
    pub(super) fn tighten(&mut self, other: &Self) {
        if !self.is_set() {
            self.via = other.via.clone();
        } else if other.is_set() && *self.via != *other.via {
            self.via = OneOrMany::default();
        }
        let caps = [
            (&mut self.session_usd, other.session_usd),
            (&mut self.day_usd, other.day_usd),
            (&mut self.session_hours, other.session_hours),
            (&mut self.day_hours, other.day_hours),
        ];
        for (own, other) in caps {
            *own = own.iter().chain(&other).copied().min_by(|a, b| a.0.total_cmp(&b.0));
        }
    }
}

impl fmt::Display for BudgetConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let caps = [
            self.session_usd.map(|it| format!("{} a session", Dollars::of(it.0))),
            self.day_usd.map(|it| format!("{} a day", Dollars::of(it.0))),
            self.session_hours.map(|it| format!("{} hours a session", it.0)),
            self.day_hours.map(|it| format!("{} hours a day", it.0)),
        ];
        write!(f, "stops at {}", Vec::from_iter(caps.into_iter().flatten()).join(", "))
    }
}

impl TryFrom<f64> for Cap {
    type Error = &'static str;

    fn try_from(cap: f64) -> Result<Self, Self::Error> {
        (cap > 0.0 && cap.is_finite()).then_some(Self(cap)).ok_or("must be a number above zero")
    }
}

impl Default for SilenceConfig {
    fn default() -> Self {
        Self {
            prompt_secs: Seconds(Duration::from_mins(5)),
            call_secs: Seconds(Duration::from_mins(30)),
        }
    }
}
