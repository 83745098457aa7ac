//! The Rust SDK as JSON requests to objects, so that Python and Node share one binding.
//!
//! A request is `{"operation": {…}}`, and its answer is a JSON value. Values of the user's stay
//! exact text all the way. Each object declares its operations with `operations!`, and the hosts'
//! types are generated from that by `scripts/generate-types`. None of this is public: a package
//! and its native module are always built together.

mod adapters;
mod call;
mod control;
mod decisions;
mod detector;
mod drift;
mod fault;
mod harness;
mod host;
mod middleware;
mod permit;
mod records;
mod request;
mod root;
mod run;
mod schema;
mod setup;
mod span;
mod supervisor;
mod ticket;
mod values;

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use fault::Fault;
pub use host::Host;
pub use request::{Answer, Object, Request};

/// The object that needs no other: it has the free functions, and makes supervisors and detectors.
pub fn root() -> Arc<dyn Object> {
    Arc::new(root::Root)
}

/// The supervisor that `object` is, if it is one.
pub fn supervisor_of(object: &dyn Object) -> Option<&leeway::Supervisor> {
    (object as &dyn Any).downcast_ref::<supervisor::SupervisorObject>().map(|it| &it.supervisor)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
