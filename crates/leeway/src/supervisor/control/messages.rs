//! The texts that people tell runs. Each has a ledger of its own, so that it can be erased.

use leeway_core::control::{Order, OrderKind, Target};
use leeway_core::ledger::{Event, RunId};

use super::{ledger, new_order};
use crate::shared::SharedLedger;
use crate::{Error, Supervisor, host};

impl Supervisor {
    /// Stores the text of `order` until that lapses, and says where.
    pub(super) fn keep_text(&self, order: &Order) -> Result<RunId, Error> {
        let name = u128::from_le_bytes(host::random());
        let id = RunId::shared("message", format_args!("{name:032x}"));
        let event = Event::OrderGiven(order.clone());
        SharedLedger::new(id.clone()).append(self.archive(), event, order.expires_at, |_| {})?;
        Ok(id)
    }

    /// `order` with its text, unless it has none or that is gone.
    pub(crate) fn with_text(&self, order: &Order) -> Result<Order, Error> {
        let mut order = order.clone();
        if let Some(ledger) = order.kept_in.take() {
            self.archive().replay_first(&ledger, 1, |_, entry| {
                if let Event::OrderGiven(kept) = entry.event {
                    order.text = kept.text;
                }
            })?;
        }
        Ok(order)
    }

    /// Ends a message for one run, which has had it. The run's ledger keeps it from having it twice,
    /// so a failure here only leaves it listed.
    pub(crate) fn note_delivered(&self, order: &Order) {
        if matches!(order.target, Target::Run(_)) {
            let _ = self.withdraw(order.number, "Leeway", Some("the message was delivered"));
        }
    }

    /// Withdraws the messages that wait for `targets`. Returns the ledgers of all that were ever
    /// addressed to them, some of which may be deleted already.
    pub(crate) fn withdraw_messages(
        &self,
        targets: &[Target],
        by: &str,
    ) -> Result<Vec<RunId>, Error> {
        let mut messages = ledger::history(self.archive())?;
        messages.retain(|order| order.kind == OrderKind::Tell && targets.contains(&order.target));
        let resume = new_order(OrderKind::Resume, Target::All, by, Some("the message was erased"))?;
        for message in &messages {
            self.lift(&resume, |order| order.number == message.number)?;
        }
        Ok(messages.into_iter().filter_map(|order| order.kept_in).collect())
    }
}
