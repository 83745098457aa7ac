//! One caller's wait for a result, which may be cut short at any point.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use leeway::{Permit, Run};
use serde::Deserialize;

use crate::{Answer, Fault, Object, Request, answer, lock};

/// A permit, until it is finished.
pub(crate) type Slot = Arc<Mutex<Option<Permit>>>;

pub(crate) struct Ticket {
    pub(crate) number: u64,
    run: Run,
    permits: Mutex<Vec<Slot>>,
}

impl Ticket {
    pub(crate) fn new(run: Run) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { number: NEXT.fetch_add(1, Ordering::Relaxed), run, permits: Mutex::default() }
    }

    pub(crate) fn hold(&self, permit: &Slot) {
        lock(&self.permits).push(Arc::clone(permit));
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    /// With `for_good`, no request of this caller's is under way or to come, so nothing will finish
    /// a permit that it was interrupted in taking.
    GiveUp { for_good: bool },
}

impl Object for Ticket {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        let Operation::GiveUp { for_good } = request.operation()?;
        self.run.give_up(self.number);
        if for_good {
            lock(&self.permits).drain(..).for_each(|slot| drop(lock(&slot).take()));
        }
        answer(())
    }
}
