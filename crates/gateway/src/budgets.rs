//! Counts what each run has spent.

use leeway::config::Budget;
use leeway::loops::{Alarm, Kind, Level};
use leeway_formats::WatchedConversation;

use crate::bounded::Bounded;
use crate::headers::{RunName, Tenant};

/// How many runs are remembered.
const RUNS: usize = 100_000;

pub(crate) struct Budgets {
    budget: Budget,
    spent: Bounded<(Tenant, RunName), Spent>,
}

#[derive(Clone, Copy, Default)]
struct Spent {
    turns: u64,
    tokens: u64,
}

impl Budgets {
    pub fn new(budget: Budget) -> Self {
        Self { budget, spent: Bounded::new(RUNS) }
    }

    pub fn are_set(&self) -> bool {
        self.budget.turns.is_some() || self.counts_tokens()
    }

    pub fn counts_tokens(&self) -> bool {
        self.budget.tokens.is_some()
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
        let spent = runs.get(&key).copied().unwrap_or_default();
        // The transcript's own count of turns is a floor that outlasts a restart.
        let caps = [
            ("turns", spent.turns.max(conversation.turns()), self.budget.turns),
            ("tokens", spent.tokens, self.budget.tokens),
        ];
        caps.into_iter().find_map(|(unit, used, cap)| {
            let cap = cap.filter(|cap| used >= cap.get())?;
            let why = format!("It has used {used} {unit}, and its budget is {cap}.");
            let advice = "To carry on, start a new run or raise the budget.".into();
            let message = conversation.messages().saturating_sub(1);
            Some(Alarm::new(message, Kind::Budget, Level::Stop, why, advice))
        })
    }

    /// Adds one turn to a run.
    pub fn charge(&self, tenant: Tenant, run: RunName, tokens: u64) {
        let key = (tenant, run);
        let mut runs = self.spent.lock();
        let before = runs.get(&key).copied().unwrap_or_default();
        let spent = Spent { turns: before.turns + 1, tokens: before.tokens.saturating_add(tokens) };
        runs.insert(key, spent, 1);
    }
}
