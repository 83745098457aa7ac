//! The totals of limits, and the keys that are held.

use std::collections::{BTreeMap, HashMap};

use leeway::oversight::{Amount, HeldKey, KEYS, LIMITS, LimitTotal};
use leeway::store::RunInfo;
use leeway::{Error, RunId};

use super::catalogue::Catalogue;
use super::{Kept, Scope, Source, View};

#[derive(Default)]
pub(crate) struct Limits {
    /// By the limit's name, and then by how much is used.
    totals: BTreeMap<String, BTreeMap<(Amount, RunId), LimitTotal>>,
    /// Where each ledger's total is in that.
    places: HashMap<RunId, (String, Amount)>,
}

/// The most recently claimed first. A call's arguments stay in its run, where they can be erased.
#[derive(Default)]
pub(crate) struct Keys(pub Catalogue<HeldKey>);

impl Limits {
    /// For each limit, how many totals it has, and the `most` that are fullest.
    pub fn fullest(&self, most: usize) -> Vec<(usize, Vec<LimitTotal>)> {
        let fullest =
            |all: &BTreeMap<_, LimitTotal>| all.values().rev().take(most).cloned().collect();
        self.totals.values().map(|all| (all.len(), fullest(all))).collect()
    }
}

impl View for Limits {
    const SCOPE: Scope = Scope::Shared(LIMITS);

    fn take(&mut self, ledger: &RunInfo, source: &Source) -> Result<Kept, Error> {
        let total = source.supervisor.total_in(ledger)?;
        let Some(total) = total.filter(|it| it.used > Amount::default()) else {
            return Ok(Kept::No);
        };
        self.remove(&ledger.id);
        let (name, used, due) = (total.terms.limit.clone(), total.used.clone(), total.next_fall);
        self.places.insert(ledger.id.clone(), (name.clone(), used.clone()));
        self.totals.entry(name).or_default().insert((used, ledger.id.clone()), total);
        Ok(Kept::Until(due))
    }

    fn remove(&mut self, ledger: &RunId) {
        let Some((name, used)) = self.places.remove(ledger) else { return };
        let totals = self.totals.entry(name.clone()).or_default();
        totals.remove(&(used, ledger.clone()));
        if totals.is_empty() {
            self.totals.remove(&name);
        }
    }
}

impl View for Keys {
    const SCOPE: Scope = Scope::Shared(KEYS);

    fn take(&mut self, ledger: &RunInfo, source: &Source) -> Result<Kept, Error> {
        let Some(key) = source.supervisor.key_in(&ledger.id)? else { return Ok(Kept::No) };
        let (due, rank) = (key.expires_at, u64::MAX - key.changed_at.0);
        self.0.put(ledger.id.as_str(), rank, &format!("{}\n{}", key.id, key.run), Vec::new(), key);
        Ok(Kept::Until(due))
    }

    fn remove(&mut self, ledger: &RunId) {
        self.0.remove(ledger.as_str());
    }
}
