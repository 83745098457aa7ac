//! Remembers each run's alarms, so that one which goes on is logged and counted once.

use leeway::loops::Alarm;
use leeway_core::raised::RaisedAlarms;

use crate::bounded::Bounded;
use crate::headers::Tenant;
use crate::sender::RunName;

/// How many runs with an alarm are remembered.
const RUNS: usize = 16_384;

pub(crate) struct Alarms {
    standing: Bounded<(Tenant, RunName), RaisedAlarms>,
}

impl Alarms {
    pub fn new() -> Self {
        Self { standing: Bounded::new(RUNS) }
    }

    /// Takes in a request, before its alarms.
    pub fn note_request(&self, tenant: Tenant, run: &RunName, messages: usize, over_budget: bool) {
        self.change(tenant, run, |standing| standing.note_request(messages, over_budget));
    }

    /// Takes in an alarm, and marks it as ongoing if the run has had it before.
    pub fn admit(&self, tenant: Tenant, run: &RunName, alarm: &mut Alarm) {
        self.change(tenant, run, |standing| standing.admit(alarm));
    }

    fn change(&self, tenant: Tenant, run: &RunName, change: impl FnOnce(&mut RaisedAlarms)) {
        let key = (tenant, run.clone());
        let mut runs = self.standing.lock();
        let mut standing = runs.remove(&key).unwrap_or_default();
        change(&mut standing);
        if !standing.is_empty() {
            runs.insert(key, standing, 1);
        }
    }
}
