//! Giving orders to agents at work.

mod labelled;
mod ledger;
mod messages;
mod watch;

use std::sync::Arc;

use leeway_core::control::{Halt, InForce, InvalidOrder, Order, OrderKind, Target};
use leeway_core::ledger::{Labels, RunId};

pub(crate) use self::watch::Orders;
use super::Supervisor;
use crate::{Error, check_labels, host};

impl Supervisor {
    /// Holds back every call and turn of `target`, until it is [resumed](Self::resume).
    ///
    /// An order holds here at once, and within a second in every process that has this store. It
    /// holds for a run that starts later too. A call that has started runs to its end.
    pub fn pause(&self, target: Target, by: &str, why: Option<&str>) -> Result<Order, Error> {
        self.give(new_order(OrderKind::Pause, target, by, why)?)
    }

    /// Ends the work of `target`. Unlike a pause, nothing waits for it to be lifted.
    pub fn stop(&self, target: Target, by: &str, why: Option<&str>) -> Result<Order, Error> {
        self.give(new_order(OrderKind::Stop, target, by, why)?)
    }

    /// Lifts the pause and the stop that were given for this very target, and returns them.
    ///
    /// Orders for other targets hold on. So a run that is resumed stays paused while everything is.
    pub fn resume(&self, target: Target, by: &str, why: Option<&str>) -> Result<Vec<Order>, Error> {
        let resume = new_order(OrderKind::Resume, target.clone(), by, why)?;
        self.lift(&resume, |order| order.kind != OrderKind::Tell && order.target == target)
    }

    /// Gives the model of each run of `target` a message, once, beside its next result.
    ///
    /// The message waits a week for one run, and a day for a label or everything. It approves
    /// nothing, and allows no irreversible call again.
    pub fn tell(
        &self,
        target: Target,
        text: &str,
        by: &str,
        why: Option<&str>,
    ) -> Result<Order, Error> {
        let mut order = new_order(OrderKind::Tell, target, by, why)?.with_text(text)?;
        order.kept_in = Some(self.keep_text(&order)?);
        let text = order.text.take();
        let mut given = self.give(order)?;
        given.kept_in = None;
        given.text = text;
        Ok(given)
    }

    /// Lifts the order with this number, such as a message that still waits, and returns it.
    pub fn withdraw(&self, number: u64, by: &str, why: Option<&str>) -> Result<Order, Error> {
        let resume = new_order(OrderKind::Resume, Target::All, by, why)?;
        let lifted = self.lift(&resume, |order| order.number == number)?.pop();
        let missing = || Error::Invalid(format!("no order {number} is in force"));
        self.with_text(&lifted.ok_or_else(missing)?)
    }

    /// The orders in force, oldest first.
    pub fn orders(&self) -> Result<Vec<Order>, Error> {
        let in_force = self.read_orders()?;
        in_force.orders(host::now()).map(|order| self.with_text(order)).collect()
    }

    /// Every order that was ever given, oldest first.
    #[doc(hidden)]
    pub fn order_history(&self) -> Result<Vec<Order>, Error> {
        ledger::history(self.archive())?.iter().map(|order| self.with_text(order)).collect()
    }

    /// What holds back a run that need not be open, or exist. `labels` add to those that it has.
    ///
    /// While the store cannot be read, it goes by the orders that were last known.
    #[doc(hidden)]
    pub fn halt_of(&self, run: &RunId, labels: &Labels) -> Result<Option<Halt>, Error> {
        let known = self.known_orders();
        let mut all_labels = Labels::new();
        if known.is_current
            && known.in_force.halts().any(|order| matches!(order.target, Target::Label { .. }))
            && let Ok(Some(stored)) = self.store()?.run(run)
        {
            all_labels = stored.summary.labels;
        }
        all_labels.extend(labels.clone());
        Ok(known.in_force.halt(run, &all_labels))
    }

    /// The orders in force, or while the store cannot be read those that were last known.
    #[doc(hidden)]
    pub fn last_known_orders(&self) -> Arc<InForce> {
        self.known_orders().in_force
    }

    fn give(&self, order: Order) -> Result<Order, Error> {
        let given = self.append_order(|in_force| {
            if in_force.has_room_for(&order) {
                return Ok(Some(order.clone()));
            }
            let most = InForce::MOST;
            Err(Error::Invalid(format!("{most} orders are in force already; lift some first")))
        })?;
        Ok(given.unwrap_or(order))
    }

    /// Lifts the orders that are `wanted`, which must share one target, as `resume` says who and why.
    fn lift(&self, resume: &Order, wanted: impl Fn(&Order) -> bool) -> Result<Vec<Order>, Error> {
        let mut lifted = Vec::new();
        self.append_order(|in_force| {
            lifted = in_force.orders(resume.at).filter(|order| wanted(order)).cloned().collect();
            Ok(lifted.first().map(|first: &Order| {
                let mut resume = resume.clone();
                resume.target = first.target.clone();
                resume.lifts = lifted.iter().map(|order| order.number).collect();
                resume
            }))
        })?;
        Ok(lifted)
    }
}

fn new_order(kind: OrderKind, target: Target, by: &str, why: Option<&str>) -> Result<Order, Error> {
    if let Target::Label { name, value } = &target {
        check_labels(&[(name.clone(), value.clone())].into())?;
    }
    Ok(Order::new(kind, target, by, why, host::now())?)
}

impl From<InvalidOrder> for Error {
    fn from(error: InvalidOrder) -> Self {
        Self::Invalid(error.to_string())
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../../../docs/concepts/control.md")]
struct Manual;
