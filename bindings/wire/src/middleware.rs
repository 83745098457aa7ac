//! The rules of the built-in middleware. A host runs the chain itself, and does the sleeping.

use leeway::middleware::{CallLimit, FailureKind, Retry, Tries};

use crate::request::{Peer, operations};
use crate::run::RunObject;

operations! {
    impl Retry as Retry(self, request) {
        /// The seconds until the next try, if there is to be one.
        fn delay(failure: FailureKind, retried: u32) -> Option<f64> {
            self.delay_after(failure, retried).map(|delay| delay.as_secs_f64())
        }
    }
}

operations! {
    impl Tries as Tries(self, request) {
        fn note(worked: bool) -> () { self.note(worked) }
    }
}

operations! {
    impl CallLimit as CallLimit(self, request) {
        fn admit(run: Peer<RunObject>, tool: Option<String>) -> () {
            self.admit(&request.peer(run)?.run, tool.as_deref())?
        }
    }
}
