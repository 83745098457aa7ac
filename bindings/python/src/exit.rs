//! Keeps the judge's threads out of an interpreter that is ending, which would abort the process.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use leeway::Cause;
use pyo3::prelude::*;

/// A forked child counts its parent's threads, which never leave.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

static IS_ENDING: AtomicBool = AtomicBool::new(false);
static INSIDE: AtomicUsize = AtomicUsize::new(0);

/// Does `call`, unless this is a judge's thread and the interpreter is ending.
pub(crate) fn unless_ending<T>(call: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    if std::thread::current().name() != Some(leeway::judge::THREAD_NAME) {
        return call();
    }
    INSIDE.fetch_add(1, SeqCst);
    let result = if IS_ENDING.load(SeqCst) { Err("the program has ended".into()) } else { call() };
    INSIDE.fetch_sub(1, SeqCst);
    result
}

/// Lets no more of them in, and waits for those inside to leave.
#[pyfunction]
pub(crate) fn dismiss_judges(py: Python<'_>) {
    IS_ENDING.store(true, SeqCst);
    let started = Instant::now();
    py.detach(|| {
        while INSIDE.load(SeqCst) > 0 && started.elapsed() < LONGEST_WAIT {
            std::thread::sleep(Duration::from_millis(1));
        }
    });
}
