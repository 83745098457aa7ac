//! This machine: its clock, its randomness, and whether a process on it is alive.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use leeway_core::effects::Fate;
use leeway_core::ledger::{Process, Timestamp, Worker};
use leeway_store::fork::PerProcess;

/// The time by this machine's clock.
pub fn now() -> Timestamp {
    Timestamp(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64))
}

/// The date of `at` in this machine's time zone, such as `2027-01-31`.
pub fn day_of(at: Timestamp) -> String {
    let at = jiff::Timestamp::from_millisecond(at.0.try_into().unwrap_or(0)).unwrap_or_default();
    jiff::tz::TimeZone::system().to_datetime(at).date().to_string()
}

/// From the system each time, since a generator's state would be shared with a forked child.
pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// No run's state is locked while the user's code runs, so a panic there spoils nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// This process's own value, which starts as the default.
pub(crate) fn per_process<T: Default>(slot: &PerProcess<T>) -> Arc<T> {
    let Ok(value) = slot.get(|| Ok::<_, Infallible>(T::default()));
    value
}

/// This process, as the maker of a new attempt.
pub(crate) fn worker(store_is_remote: bool) -> Worker {
    let host = gethostname::gethostname();
    let pid = std::process::id();
    let host = host.to_string_lossy();
    // Two machines can have one name, which matters only if they can share the store.
    let by_name = (!store_is_remote && !cfg!(target_os = "linux")).then(|| host.to_string());
    let started = Status::of(pid).map(|status| status.started);
    let process = pid_namespace().or(by_name).map(|machine| Process { machine, pid, started });
    Worker { name: format!("process {pid} on {host}"), token: random(), process }
}

/// The running process with this id, if its death could be told for certain.
pub(crate) fn process(pid: u32) -> Option<Process> {
    Some(Process { machine: pid_namespace()?, pid, started: Some(Status::of(pid)?.started) })
}

/// Whether it was a process of this machine, and is gone.
pub(crate) fn has_died_here(process: &Process) -> bool {
    pid_namespace().is_some_and(|own| own == process.machine) && has_died(process)
}

/// What `observer` can tell of `worker`. It never calls a process dead that may be alive.
pub(crate) fn fate(worker: &Worker, observer: &Worker) -> Fate {
    match (&worker.process, &observer.process) {
        (Some(it), Some(own)) if it.machine == own.machine && has_died(it) => Fate::Dead,
        _ => Fate::Unknown,
    }
}

fn has_died(process: &Process) -> bool {
    match Status::of(process.pid) {
        Some(status) => status.has_exited || process.started.is_some_and(|it| it != status.started),
        None => is_gone(process.pid),
    }
}

#[cfg(unix)]
fn is_gone(pid: u32) -> bool {
    use rustix::process::{Pid, test_kill_process};
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| test_kill_process(pid) == Err(rustix::io::Errno::SRCH))
}

#[cfg(not(unix))]
fn is_gone(_: u32) -> bool {
    false
}

/// On Linux, which boot this is and which container's process ids it sees.
fn pid_namespace() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = std::fs::read_link("/proc/self/ns/pid").ok()?;
    Some(format!("{} {}", boot.trim(), namespace.display()))
}

/// What Linux says of a process.
struct Status {
    started: u64,
    /// It has ended, and its parent has yet to collect it.
    has_exited: bool,
}

impl Status {
    fn of(pid: u32) -> Option<Self> {
        // A `/proc` that was mounted for another namespace numbers processes differently.
        let own = std::fs::read_link("/proc/self").ok()?;
        (own.to_str()? == std::process::id().to_string()).then_some(())?;
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name before these fields may hold anything. They start at field 3 of proc_pid_stat(5).
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let state = *fields.first()?;
        let threads = *fields.get(17)?;
        let started = fields.get(19)?;
        Some(Self { started: started.parse().ok()?, has_exited: state == "Z" && threads == "1" })
    }
}
