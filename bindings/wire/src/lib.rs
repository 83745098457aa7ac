//! The Rust SDK as JSON requests to objects, so that Python and Node share one binding.
//!
//! A request is `{"operation": {…}}`. Its answer is a JSON value, and perhaps a new object. Values
//! of the user's stay exact text all the way. None of this is public: a package and its native
//! module are always built together.

mod adapters;
mod call;
mod detector;
mod drift;
mod fault;
mod functions;
mod harness;
mod host;
mod permit;
mod run;
mod setup;
mod supervisor;
mod ticket;
mod values;

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use fault::Fault;
pub use host::Host;
use serde::{Deserialize, Serialize};

/// Something that takes requests. Any request may block, and may call the [`Host`].
pub trait Object: Any + Send + Sync {
    /// Carries out `request`.
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault>;
}

/// The object that needs no other: it has the free functions, and makes supervisors and detectors.
pub fn root() -> Arc<dyn Object> {
    Arc::new(functions::Functions)
}

/// The supervisor that `object` is, if it is one.
pub fn supervisor_of(object: &dyn Object) -> Option<&leeway::Supervisor> {
    (object as &dyn Any).downcast_ref::<supervisor::SupervisorObject>().map(|it| &it.supervisor)
}

/// What an object is asked.
pub struct Request<'a> {
    /// The operation, with its parameters.
    pub json: &'a [u8],
    /// Other objects that take part. No two are of one type.
    pub peers: &'a [Arc<dyn Object>],
    /// The user's callables, for an operation that keeps them.
    pub host: Option<Host>,
}

impl<'a> Request<'a> {
    fn operation<T: Deserialize<'a>>(&self) -> Result<T, Fault> {
        Ok(serde_json::from_slice(self.json)?)
    }

    fn peer<T: Object>(&self) -> Option<&'a T> {
        self.peers.iter().find_map(|peer| (&**peer as &dyn Any).downcast_ref())
    }

    fn host(&self) -> Result<Host, Fault> {
        self.host.clone().ok_or_else(|| Fault::invalid("the request has no callables"))
    }
}

/// What an object answers.
pub struct Answer {
    /// A JSON value.
    pub json: String,
    /// The object that the request made, if any.
    pub object: Option<Arc<dyn Object>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn answer(value: impl Serialize) -> Result<Answer, Fault> {
    Ok(Answer { json: serde_json::to_string(&value)?, object: None })
}

fn answer_with(value: impl Serialize, object: impl Object) -> Result<Answer, Fault> {
    Ok(Answer { object: Some(Arc::new(object)), ..answer(value)? })
}
