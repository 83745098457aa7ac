//! What `[privacy]` lets be stored of a goal.

use leeway_core::ledger::{Entry, Event, Summary};
use leeway_core::privacy::{mask_personal, withhold_goal};

use crate::Supervisor;
use crate::config::Goals;

impl Supervisor {
    /// A goal as an attempt holds it. Drift is judged on this, so that both sides are masked alike.
    pub(crate) fn masked_goal(&self, goal: &str) -> String {
        match self.config().privacy.goals {
            Goals::Masked => mask_personal(goal),
            Goals::None | Goals::AsGiven => goal.to_owned(),
        }
    }

    pub(crate) fn stores_goals(&self) -> bool {
        self.config().privacy.stores_goals()
    }

    /// `events` as they may be stored.
    pub(crate) fn without_goals(&self, mut events: Vec<Event>) -> Vec<Event> {
        events.iter_mut().filter(|_| !self.stores_goals()).for_each(withhold_goal);
        events
    }

    /// Takes the goals out of what is about to be stored, if none may be.
    pub(crate) fn withhold_goals<'a>(
        &self,
        entries: impl Iterator<Item = &'a mut Entry>,
        summary: &mut Summary,
    ) {
        if !self.stores_goals() {
            entries.for_each(|entry| withhold_goal(&mut entry.event));
            summary.goal = None;
        }
    }
}
