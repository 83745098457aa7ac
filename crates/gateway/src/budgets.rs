//! Counts what each run has spent.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use leeway::config::{Budget, Config, Prices};
use leeway::loops::{Alarm, Kind, Level};
use leeway_core::activity::Meter;
use leeway_core::money::Usage;
use leeway_formats::WatchedConversation;

use crate::bounded::Bounded;
use crate::headers::{RunName, Tenant};

/// How many runs are remembered.
const RUNS: usize = 100_000;

/// No more of one gap between a run's requests counts as work, since it may be the person's.
const LONGEST_GAP: Duration = Duration::from_mins(5);
/// How many models with no price are named in the log.
const WARNINGS: usize = 100;

pub(crate) struct Budgets {
    budget: Budget,
    /// For `[budget]` and `[prices]`.
    config: Arc<Config>,
    spent: Bounded<(Tenant, RunName), Spent>,
    /// By the date.
    days: Bounded<(Tenant, String), Meter>,
    unpriced: Mutex<HashSet<String>>,
}

#[derive(Clone, Default)]
struct Spent {
    turns: u64,
    tokens: u64,
    meter: Meter,
}

impl Budgets {
    pub fn new(config: Arc<Config>) -> Self {
        let (spent, days) = (Bounded::new(RUNS), Bounded::new(RUNS));
        Self { budget: config.gateway.budget, config, spent, days, unpriced: Mutex::default() }
    }

    pub fn are_set(&self) -> bool {
        self.budget.turns.is_some() || self.counts_tokens() || self.config.budget.is_set()
    }

    pub fn counts_tokens(&self) -> bool {
        self.budget.tokens.is_some() || self.config.budget.counts_money()
    }

    /// The alarm that stops a run which has used up its budget.
    pub fn check(
        &self,
        tenant: Tenant,
        run: &RunName,
        conversation: &WatchedConversation,
    ) -> Option<Alarm> {
        if !self.are_set() {
            return None;
        }
        let key = (tenant, run.clone());
        let mut runs = self.spent.lock();
        // Yesterday's run of a scheduled job had the same opening as today's.
        if matches!(run, RunName::Opening(_)) && conversation.turns() == 0 {
            runs.remove(&key);
        }
        let mut spent = runs.get(&key).cloned().unwrap_or_default();
        let message = conversation.messages().saturating_sub(1);
        if self.config.budget.is_set() {
            let day = self.count(tenant, &mut spent.meter, None);
            runs.insert(key, spent.clone(), 1);
            if let Some(alarm) = self.config.budget.check(&spent.meter, &day, message) {
                return Some(alarm);
            }
        }
        // The transcript's own count of turns is a floor that outlasts a restart.
        let caps = [
            ("turns", spent.turns.max(conversation.turns()), self.budget.turns),
            ("tokens", spent.tokens, self.budget.tokens),
        ];
        caps.into_iter().find_map(|(unit, used, cap)| {
            let cap = cap.filter(|cap| used >= cap.get())?;
            let why = format!("It has used {used} {unit}, and its budget is {cap}.");
            let advice = "To carry on, start a new run or raise the budget.".into();
            Some(Alarm::new(message, Kind::Budget, Level::Stop, why, advice))
        })
    }

    /// Adds one turn to a run.
    pub fn charge(&self, tenant: Tenant, run: RunName, model: &str, usage: Usage) {
        let key = (tenant, run);
        let mut runs = self.spent.lock();
        let mut spent = runs.get(&key).cloned().unwrap_or_default();
        spent.turns += 1;
        spent.tokens = spent.tokens.saturating_add(usage.total());
        if self.config.budget.is_set() {
            self.count(tenant, &mut spent.meter, Some((model, usage)));
        }
        runs.insert(key, spent, 1);
    }

    /// Adds the time that has passed, and any reply, to a run's total and to the day's, which it gives.
    fn count(&self, tenant: Tenant, run: &mut Meter, reply: Option<(&str, Usage)>) -> Meter {
        let now = leeway::now();
        let key = (tenant, leeway::day_of(now));
        let mut days = self.days.lock();
        let mut day = days.get(&key).cloned().unwrap_or_default();
        day.millis += run.hear(now, LONGEST_GAP);
        if let Some((model, usage)) = reply.filter(|_| self.config.budget.counts_money()) {
            let cost = self.config.prices.at_most(model, &usage);
            run.cost += cost;
            day.cost += cost;
            let mut unpriced = self.unpriced.lock().unwrap_or_else(PoisonError::into_inner);
            if self.config.prices.get(model).is_none()
                && unpriced.len() < WARNINGS
                && unpriced.insert(model.into())
            {
                tracing::warn!("{}", Prices::lack_in_words(model));
            }
        }
        days.insert(key, day.clone(), 1);
        day
    }
}
