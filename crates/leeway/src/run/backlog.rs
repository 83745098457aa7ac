//! The limit on the record of read-only calls that waits for the store.

use std::collections::VecDeque;

use leeway_core::ledger::{Entry, Event, Outcome};

/// Past this a call waits for the store, and if the store is down the oldest are dropped.
pub(super) const BACKLOG_BYTES: usize = 64 << 20;

/// Whether no decision rests on it.
pub(super) fn is_a_step(entry: &Entry) -> bool {
    matches!(
        entry.event,
        Event::StepTaken(_)
            | Event::AlarmRaised(_)
            | Event::CallRefused { .. }
            | Event::RuleMatched(_)
    )
}

/// Roughly how much memory the record of a call takes.
pub(super) fn weight(arguments: &str, outcome: &Outcome) -> usize {
    let result = if let Outcome::Done(result) = outcome { result.text().len() } else { 0 };
    1024 + arguments.len() + result
}

/// Drops the oldest of the events that no decision rests on, down to the limit.
pub(super) fn shed_steps(unstored: &mut VecDeque<Entry>) {
    let weigh = |entry: &Entry| match &entry.event {
        Event::StepTaken(step) => weight(step.arguments.json().text(), &step.outcome),
        _ => 1024 * usize::from(is_a_step(entry)),
    };
    let mut total: usize = unstored.iter().map(weigh).sum();
    unstored.retain(|entry| {
        let is_shed = total > BACKLOG_BYTES && is_a_step(entry);
        total -= if is_shed { weigh(entry) } else { 0 };
        !is_shed
    });
}
