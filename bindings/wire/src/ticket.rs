//! One caller's wait for a result, which may be cut short at any point.

use std::sync::{Arc, Mutex};

use leeway::{Permit, Run};

use crate::lock;
use crate::request::operations;
use crate::span::SpanObject;

/// A permit, until it is finished.
pub(crate) type Slot = Arc<Mutex<Option<Permit>>>;

pub(crate) struct Ticket {
    pub(crate) number: u64,
    pub(crate) span: Option<SpanObject>,
    run: Run,
    permits: Mutex<Vec<Slot>>,
}

impl Ticket {
    pub(crate) fn new(run: Run, span: Option<SpanObject>) -> Self {
        Self { number: leeway::ticket::issue(), span, run, permits: Mutex::default() }
    }

    pub(crate) fn hold(&self, permit: &Slot) {
        lock(&self.permits).push(Arc::clone(permit));
    }
}

operations! {
    impl Ticket as Ticket(self, request) {
        /// With `for_good`, no request of this caller's is under way or to come, so nothing will
        /// finish a permit that it was interrupted in taking.
        fn give_up(for_good: bool) -> () {
            self.run.give_up(self.number);
            if for_good {
                lock(&self.permits).drain(..).for_each(|slot| drop(lock(&slot).take()));
            }
        }
    }
}
