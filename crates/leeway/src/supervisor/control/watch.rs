//! Keeps a process's view of the orders fresh, off the path of its calls.
//!
//! While calls keep coming, a thread reads the store a few times a second and no call waits. An idle
//! process reads nothing, so its next call waits for one read.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use leeway_core::control::{InForce, Order};
use leeway_store::StoreError;
use leeway_store::fork::PerProcess;

use super::ledger::OrderLedger;
use crate::host::{lock, per_process};
use crate::{Error, Supervisor};

/// A view of this age is read again.
const REFRESH: Duration = Duration::from_millis(250);
/// No call goes by a view of this age, unless the store fails.
const STALE: Duration = Duration::from_millis(500);
/// How long a call that needs no store waits for one that does not answer.
const PATIENCE: Duration = Duration::from_secs(2);

/// The orders in force, as this process last read them.
#[derive(Default)]
pub(crate) struct Orders(PerProcess<Watch>);

#[derive(Default)]
struct Watch {
    /// Held during I/O. Whoever needs both locks takes this one first.
    ledger: Mutex<OrderLedger>,
    view: Mutex<View>,
    has_read: Condvar,
}

#[derive(Default)]
struct View {
    in_force: Arc<InForce>,
    /// When the last read began, or when it failed.
    read_at: Option<Instant>,
    has_failed: bool,
    /// While a thread reads: until when it is worth waiting for.
    awaited_until: Option<Instant>,
}

/// The orders that were last known.
pub(crate) struct Known {
    pub(crate) in_force: Arc<InForce>,
    /// False while the store fails, or does not answer.
    pub(crate) is_current: bool,
}

impl View {
    fn age(&self) -> Duration {
        self.read_at.map_or(Duration::MAX, |at| at.elapsed())
    }

    fn known(&self) -> Known {
        let is_overdue = self.awaited_until.is_some() && self.age() >= STALE;
        let is_current = !self.has_failed && !is_overdue;
        Known { in_force: Arc::clone(&self.in_force), is_current }
    }

    /// How long a call should still wait for a better view.
    fn patience(&self) -> Option<Duration> {
        let until = self.awaited_until.filter(|_| self.age() >= STALE)?;
        until.checked_duration_since(Instant::now())
    }
}

impl Watch {
    fn publish(&self, ledger: &OrderLedger, began: Instant, error: Option<&StoreError>) {
        let mut view = lock(&self.view);
        let had_failed = view.has_failed;
        view.in_force = Arc::clone(&ledger.in_force);
        view.read_at = Some(if error.is_some() { Instant::now() } else { began });
        view.has_failed = error.is_some();
        drop(view);
        if let Some(error) = error.filter(|_| !had_failed) {
            tracing::warn!("cannot read people's orders, so the last known ones hold: {error}");
        }
    }
}

impl Supervisor {
    /// The orders that a call which needs no store goes by. It never fails, and waits only briefly.
    pub(crate) fn known_orders(&self) -> Known {
        let watch = self.order_watch();
        self.refresh_if_due(&watch);
        let mut view = lock(&watch.view);
        while let Some(patience) = view.patience() {
            let waited = watch.has_read.wait_timeout(view, patience);
            view = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        view.known()
    }

    /// The same, or nothing if that would wait.
    pub(crate) fn known_orders_at_once(&self) -> Option<Known> {
        let watch = self.order_watch();
        self.refresh_if_due(&watch);
        let view = lock(&watch.view);
        view.patience().is_none().then(|| view.known())
    }

    /// The orders that a write goes by. It fails if they cannot be read.
    pub(crate) fn current_orders(&self) -> Result<Arc<InForce>, StoreError> {
        let watch = self.order_watch();
        let view = lock(&watch.view);
        let is_fresh = !view.has_failed && view.age() < STALE;
        let in_force = Arc::clone(&view.in_force);
        drop(view);
        if !is_fresh {
            return self.read_orders();
        }
        self.refresh_if_due(&watch);
        Ok(in_force)
    }

    /// The orders in force by the store, now.
    pub(super) fn read_orders(&self) -> Result<Arc<InForce>, StoreError> {
        let asked_at = Instant::now();
        let watch = self.order_watch();
        let mut ledger = lock(&watch.ledger);
        let view = lock(&watch.view);
        // Calls that queued behind one read share the next.
        let is_answered = !view.has_failed && view.read_at.is_some_and(|at| at > asked_at);
        drop(view);
        if !is_answered {
            let began = Instant::now();
            let read = ledger.catch_up(self.archive());
            watch.publish(&ledger, began, read.as_ref().err());
            read?;
        }
        Ok(Arc::clone(&ledger.in_force))
    }

    /// See [`OrderLedger::append`]. The order holds in this process at once.
    pub(super) fn append_order(
        &self,
        write: impl FnMut(&InForce) -> Result<Option<Order>, Error>,
    ) -> Result<Option<Order>, Error> {
        let watch = self.order_watch();
        let mut ledger = lock(&watch.ledger);
        let began = Instant::now();
        let given = ledger.append(self.archive(), write)?;
        watch.publish(&ledger, began, None);
        Ok(given)
    }

    fn refresh_if_due(&self, watch: &Arc<Watch>) {
        let mut view = lock(&watch.view);
        let age = view.age();
        if age < REFRESH || view.awaited_until.is_some() {
            return;
        }
        let has_just_failed = view.has_failed && age < STALE;
        let patience = if has_just_failed { Duration::ZERO } else { PATIENCE };
        view.awaited_until = Some(Instant::now() + patience);
        drop(view);
        let supervisor = self.clone();
        let thread = std::thread::Builder::new().name("leeway-orders".into());
        if thread.spawn(move || supervisor.refresh_orders()).is_err() {
            self.refresh_orders();
        }
    }

    fn refresh_orders(&self) {
        // The view keeps the failure.
        let _ = self.read_orders();
        let watch = self.order_watch();
        lock(&watch.view).awaited_until = None;
        watch.has_read.notify_all();
    }

    fn order_watch(&self) -> Arc<Watch> {
        per_process(&self.0.orders.0)
    }
}
