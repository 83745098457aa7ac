//! The `[budget]` and `[silence]` tables.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use leeway_core::activity::Meter;
use leeway_core::ledger::Labels;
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
    /// Caps for each value of a label, such as each team, by the label's name.
    per: BTreeMap<String, LabelBudget>,
    /// The ways in that this applies to. By default, it applies to all.
    pub(crate) via: OneOrMany<WayIn>,
}

/// Caps on the sessions that share a label's value.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct LabelBudget {
    /// US dollars in total, for all the sessions that share a value of the label.
    usd: Option<Cap>,
    /// US dollars in a day, for all the sessions that share a value of the label.
    day_usd: Option<Cap>,
}

/// A cap on money for one value of a label.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct LabelCap {
    /// The name of its total: a word, the label's name, its value, and the date or nothing.
    pub total: [String; 4],
    cap: Dollars,
}

impl LabelCap {
    /// Whether it is for one day.
    pub fn is_daily(&self) -> bool {
        !self.total[3].is_empty()
    }

    /// The alarm that stops an agent at `position`, if the total has reached it.
    pub fn check(&self, total: &Meter, position: usize) -> Option<Alarm> {
        let ([_, name, value, _], cap) = (&self.total, self.cap);
        let (key, whose) =
            if self.is_daily() { ("day_usd", "Today's sessions") } else { ("usd", "The sessions") };
        let why = format!(
            "{whose} with {name}={value} have cost {}, and the budget is {cap}.",
            total.cost
        );
        (total.cost >= cap).then(|| alarm(&format!("per.{name}.{key}"), why, position))
    }
}

fn alarm(key: &str, why: String, position: usize) -> Alarm {
    let advice = format!("To carry on, a person must raise `budget.{key}` in Leeway's settings.");
    Alarm::new(position, Kind::Budget, Level::Stop, why, advice)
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
    /// How many seconds an agent may wait at a permission prompt. By default, 300.
    pub prompt_secs: Seconds,
    /// How many seconds an agent may spend in one call, or otherwise show no sign of life in its turn.
    /// By default, 1800.
    pub call_secs: Seconds,
}

impl BudgetConfig {
    /// Whether it has any cap.
    #[doc(hidden)]
    pub fn is_set(&self) -> bool {
        self.counts_money() || self.counts_time()
    }

    /// Whether it has a cap on hours.
    #[doc(hidden)]
    pub fn counts_time(&self) -> bool {
        self.session_hours.is_some() || self.day_hours.is_some()
    }

    /// Whether it has a cap on money.
    #[doc(hidden)]
    pub fn counts_money(&self) -> bool {
        self.session_usd.is_some() || self.day_usd.is_some() || !self.per.is_empty()
    }

    /// The caps that a session with these labels is under `today`.
    #[doc(hidden)]
    pub fn label_caps(&self, labels: &Labels, today: &str) -> Vec<LabelCap> {
        let mut caps = Vec::new();
        for (name, budget) in &self.per {
            // Sessions that lack the label share one total, or leaving it out would lift the cap.
            let value = labels.get(name).map_or("", String::as_str);
            for (cap, date) in [(budget.usd, ""), (budget.day_usd, today)] {
                let total = ["label", name, value, date].map(String::from);
                caps.extend(cap.map(|cap| LabelCap { total, cap: Dollars::of(cap.0) }));
            }
        }
        caps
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
        Some(alarm(name, why, position))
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
        let lower = |own: &mut Option<Cap>, other: Option<Cap>| {
            *own = own.iter().chain(&other).copied().min_by(|a, b| a.0.total_cmp(&b.0));
        };
        caps.into_iter().for_each(|(own, other)| lower(own, other));
        for (name, other) in &other.per {
            let own = self.per.entry(name.clone()).or_default();
            lower(&mut own.usd, other.usd);
            lower(&mut own.day_usd, other.day_usd);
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
        let of_labels = self.per.iter().flat_map(|(name, budget)| {
            let cap = |cap: Option<Cap>, period| {
                Some(format!("{}{period} for each {name}", Dollars::of(cap?.0)))
            };
            [cap(budget.usd, ""), cap(budget.day_usd, " a day")]
        });
        write!(
            f,
            "stops at {}",
            Vec::from_iter(caps.into_iter().chain(of_labels).flatten()).join(", ")
        )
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
