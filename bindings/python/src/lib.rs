//! `leeway._native`: the wire's objects, and the command.
//!
//! The GIL is never held inside Leeway, since a thread in there may be waiting for it to call the
//! user's code.

mod exit;

use std::cell::RefCell;
use std::ffi::OsString;
use std::sync::Arc;

use leeway::store::fork;
use leeway_hooks::Agent;
use leeway_wire::{Answer, Host, Request};
use pyo3::exceptions::{PyException, PyTypeError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(_native, Fault, PyException, "Its one argument is the error, as JSON.");

thread_local! {
    /// What a callable raised during this thread's current request.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
    static FORK_PAUSE: RefCell<Option<fork::Pause>> = const { RefCell::new(None) };
}

#[pyclass(frozen, module = "leeway._native")]
struct Object(Option<Arc<dyn leeway_wire::Object>>);

impl Object {
    fn inner(&self) -> &Arc<dyn leeway_wire::Object> {
        self.0.as_ref().expect("it is taken only when it is dropped")
    }
}

#[pymethods]
impl Object {
    fn ask(
        &self,
        py: Python<'_>,
        json: &[u8],
        peers: Vec<Bound<'_, Self>>,
        host: Option<Py<PyAny>>,
    ) -> PyResult<(String, Option<Self>)> {
        let peers: Vec<_> = peers.iter().map(|peer| Arc::clone(peer.get().inner())).collect();
        let request = Request::new(json, &peers, host.map(host_of));
        let answer = py.detach(|| self.inner().ask(request));
        let answer = answer.map(|Answer { json, object }| (json, object.map(|it| Self(Some(it)))));
        match (answer, RAISED.take()) {
            (_, Some(exit)) if !exit.is_instance_of::<PyException>(py) => Err(exit),
            (Ok(answer), _) => Ok(answer),
            (Err(fault), cause) => {
                let error = Fault::new_err(fault.json());
                error.set_cause(py, cause);
                Err(error)
            }
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        let inner = self.0.take();
        Python::try_attach(|py| py.detach(|| drop(inner)));
    }
}

fn host_of(function: Py<PyAny>) -> Host {
    Host::new(move |request| {
        exit::unless_ending(|| {
            Python::attach(|py| {
                function.call1(py, (request,)).and_then(|it| it.extract(py)).map_err(|error| {
                    let message = error.to_string();
                    RAISED.set(Some(error));
                    message.into()
                })
            })
        })
    })
}

#[pyfunction]
fn root() -> Object {
    Object(Some(leeway_wire::root()))
}

#[pyfunction]
fn main(py: Python<'_>, launcher: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| leeway_cli::main(&launcher, arguments))
}

#[pyfunction]
fn claude_hook_events() -> Vec<&'static str> {
    Agent::ClaudeCode.events().collect()
}

#[pyfunction]
fn claude_hook(py: Python<'_>, supervisor: &Object, input: &str) -> PyResult<Option<String>> {
    let supervisor = leeway_wire::supervisor_of(&**supervisor.inner())
        .ok_or_else(|| PyTypeError::new_err("expected a supervisor"))?;
    let output = py.detach(|| leeway_hooks::respond(Agent::ClaudeCode, supervisor, input));
    // If a callable raised, the output says so.
    RAISED.take();
    output.map_err(|error| PyValueError::new_err(error.to_string()))
}

#[pyfunction]
fn before_fork() {
    FORK_PAUSE.set(Some(fork::pause()));
}

#[pyfunction]
fn after_fork() {
    FORK_PAUSE.take();
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::exit::dismiss_judges;
    #[pymodule_export]
    use super::{
        Fault, Object, after_fork, before_fork, claude_hook, claude_hook_events, main, root,
    };
}
