//! Counts in the store what each session has spent, so that every replica knows.

use std::sync::Arc;
use std::time::Duration;

use hyper::http::request::Parts;
use leeway::config::{Budget, Config, LabelCap, Prices};
use leeway::ledger::Digest;
use leeway::loops::{Alarm, Kind, Level};
use leeway::{Labels, Supervisor};
use leeway_core::activity::Meter;
use leeway_core::money::Usage;
use leeway_formats::{WatchedConversation, payer};
use tokio::time::timeout;

use crate::STORE_PATIENCE;
use crate::bounded::Bounded;
use crate::sender::RunName;
use crate::total::Total;
use crate::warnings::Warnings;

/// How many totals are remembered, to go by while the store is down.
const TOTALS: usize = 100_000;
/// No more of one gap between a run's requests counts as work, since it may be the person's.
const LONGEST_GAP: Duration = Duration::from_mins(5);

pub(crate) struct Budgets {
    budget: Budget,
    /// For `[budget]` and `[prices]`.
    config: Arc<Config>,
    supervisor: Supervisor,
    totals: Bounded<Vec<String>, Arc<Total>>,
    warnings: Warnings,
}

/// The totals that one request adds to.
pub(crate) struct Account {
    session: Arc<Total>,
    day: Option<Arc<Total>>,
    labelled: Vec<(LabelCap, Arc<Total>)>,
}

impl Budgets {
    pub fn new(supervisor: &Supervisor) -> Self {
        let (config, totals) = (supervisor.config(), Bounded::new(TOTALS));
        let (supervisor, warnings) = (supervisor.clone(), Warnings::default());
        Self { budget: config.gateway.budget, config, supervisor, totals, warnings }
    }

    pub fn prices(&self) -> &Prices {
        &self.config.prices
    }

    pub fn counts_tokens(&self) -> bool {
        self.budget.tokens.is_some() || self.config.budget.counts_money()
    }

    /// Nothing if no budget is set. With `is_new`, the session starts from zero.
    pub fn account(
        &self,
        request: &Parts,
        session: &RunName,
        labels: &Labels,
        is_new: bool,
    ) -> Option<Arc<Account>> {
        if self.budget.turns.is_none()
            && self.budget.tokens.is_none()
            && !self.config.budget.is_set()
        {
            return None;
        }
        let payer = Digest::of_fields([payer(request).as_str()]).to_string();
        let today = leeway::day_of(leeway::now());
        let session = self.total(&["gateway's session", &payer, session.id().as_str()]);
        if is_new {
            session.start_afresh();
        }
        let day =
            self.config.budget.is_set().then(|| self.total(&["gateway's day", &payer, &today]));
        let caps = self.config.budget.label_caps(labels, &today).into_iter();
        let labelled =
            caps.map(|cap| (self.total(&cap.total), cap)).map(|(total, cap)| (cap, total));
        Some(Arc::new(Account { session, day, labelled: labelled.collect() }))
    }

    fn total(&self, name: &[impl AsRef<str>]) -> Arc<Total> {
        let name = Vec::from_iter(name.iter().map(|it| it.as_ref().to_owned()));
        let mut totals = self.totals.lock();
        let total =
            totals.get(&name).cloned().unwrap_or_else(|| Arc::new(Total::new(name.clone())));
        totals.insert(name, Arc::clone(&total), 1);
        total
    }

    /// The alarm that stops a session which has used up its budget.
    pub async fn check(
        &self,
        account: &Account,
        conversation: &WatchedConversation,
    ) -> Option<Alarm> {
        self.sync(account).await;
        self.count_time(account);
        let spent = account.session.now();
        let message = conversation.messages().saturating_sub(1);
        // The transcript's own count of turns is a floor, for a conversation that began elsewhere.
        let caps = [
            ("turns", spent.turns.max(conversation.turns()), self.budget.turns),
            ("tokens", spent.tokens, self.budget.tokens),
        ];
        let of_a_count = |(unit, used, cap): (_, u64, Option<std::num::NonZeroU64>)| {
            let cap = cap.filter(|cap| used >= cap.get())?;
            let why = format!("It has used {used} {unit}, and its budget is {cap}.");
            let advice = "To carry on, start a new run or raise the budget.".into();
            Some(Alarm::new(message, Kind::Budget, Level::Stop, why, advice))
        };
        (account.day.as_ref().and_then(|day| self.config.budget.check(&spent, &day.now(), message)))
            .or_else(|| {
                account.labelled.iter().find_map(|(cap, total)| cap.check(&total.now(), message))
            })
            .or_else(|| caps.into_iter().find_map(of_a_count))
    }

    /// Adds one turn. It counts here at once, and elsewhere after a [`sync`](Self::sync).
    pub fn charge(&self, account: &Account, model: &str, usage: Usage) {
        let mut turn = Meter { turns: 1, tokens: usage.total(), ..Meter::default() };
        if self.config.budget.counts_money() {
            turn.cost = self.config.prices.at_most(model, &usage);
            if self.config.prices.get(model).is_none() {
                self.warnings.once(Prices::lack_in_words(model));
            }
        }
        account.totals().for_each(|total| total.add(&turn));
        self.count_time(account);
    }

    pub async fn sync(&self, account: &Account) {
        let all = async {
            for total in account.totals() {
                Arc::clone(total)
                    .sync(self.supervisor.clone())
                    .await
                    .map_err(|it| it.to_string())?;
            }
            Ok(())
        };
        if let Err(why) =
            timeout(STORE_PATIENCE, all).await.unwrap_or(Err("the store is slow".to_owned()))
        {
            self.warnings.once(format!("budgets go by this gateway's own count for now: {why}"));
        }
    }

    fn count_time(&self, account: &Account) {
        if let Some(day) = account.day.as_ref().filter(|_| self.config.budget.counts_time()) {
            let heard_at = leeway::now();
            let millis = account.session.now().hear(heard_at, LONGEST_GAP);
            let worked = Meter { millis, heard_at, ..Meter::default() };
            account.session.add(&worked);
            day.add(&worked);
        }
    }
}

impl Account {
    fn totals(&self) -> impl Iterator<Item = &Arc<Total>> {
        [&self.session].into_iter().chain(&self.day).chain(self.labelled.iter().map(|it| &it.1))
    }
}
