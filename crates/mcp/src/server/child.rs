//! A server that is a child process. Neither it nor its own children outlive the proxy.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufReader};
use std::process::{self, ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;

use self::group::ProcessGroup;
use super::Transport;
use crate::lines::{lines, write_line};
use crate::message::RpcMessage;
use crate::proxy::{EndReason, wait_until};
use crate::router::Router;

/// How long the server gets to end after its input is closed, and again after it is told to.
const GRACE: Duration = Duration::from_secs(1);
const EXIT_POLL: Duration = Duration::from_millis(200);

pub(super) struct Child {
    process: Arc<Mutex<process::Child>>,
    input: Mutex<Option<ChildStdin>>,
    reader: JoinHandle<()>,
    group: ProcessGroup,
}

impl Child {
    pub fn start(
        program: &OsStr,
        arguments: &[OsString],
        router: &Arc<Router>,
        ends: &Sender<EndReason>,
    ) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let group = ProcessGroup::adopt(&mut command)?;
        let mut process = command.spawn()?;
        let input = Mutex::new(process.stdin.take());
        let output = BufReader::new(process.stdout.take().expect("it is piped"));
        let process = Arc::new(Mutex::new(process));

        let router = Arc::clone(router);
        let watched = Arc::clone(&process);
        let reports = ends.clone();
        let reader = thread::Builder::new().spawn(move || {
            let why = match lines(output).try_for_each(|line| line.map(|it| router.route_line(&it)))
            {
                Err(error) => format!("the server was ended, since {error}"),
                Ok(()) => {
                    wait_until(GRACE, || exit_of(&watched).is_some());
                    exit_of(&watched).unwrap_or_else(|| "the server closed its output".into())
                }
            };
            let _ = reports.send(EndReason::Server(why));
        })?;
        // The server's own children may keep its output open after it has died.
        let watched = Arc::clone(&process);
        let reports = ends.clone();
        thread::Builder::new().spawn(move || {
            loop {
                match exit_of(&watched) {
                    Some(why) => return drop(reports.send(EndReason::Server(why))),
                    None => thread::sleep(EXIT_POLL),
                }
            }
        })?;
        Ok(Self { process, input, reader, group })
    }
}

fn exit_of(process: &Mutex<process::Child>) -> Option<String> {
    process.lock().try_wait().ok()?.map(|status| format!("the server ended ({status})"))
}

impl Transport for Child {
    fn send(&self, message: &RpcMessage) -> Result<(), String> {
        let mut input = self.input.lock();
        let input = input.as_mut().ok_or("the server has ended")?;
        write_line(input, message.text.as_bytes())
            .map_err(|error| format!("the server reads no more: {error}"))
    }

    fn is_answering(&self) -> bool {
        false
    }

    fn close(&self) {
        // A write to a server that does not read holds the lock until the server is killed.
        if let Some(mut input) = self.input.try_lock_for(GRACE / 10) {
            *input = None;
        }
        let has_ended = || exit_of(&self.process).is_some();
        wait_until(GRACE, has_ended);
        self.group.terminate();
        wait_until(GRACE, || has_ended() && self.reader.is_finished());
        self.group.kill();
        let _ = self.process.lock().kill();
        wait_until(GRACE, || has_ended() && self.reader.is_finished());
    }
}

#[cfg(unix)]
mod group {
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command, Stdio};

    use rustix::process::{Pid, Signal, kill_process_group};

    /// Waits for its input to close, as it does however the proxy dies, and then ends its group.
    const WATCHDOG: &str = "trap '' TERM; read -r _; kill -TERM 0; sleep 1; kill -KILL 0";

    /// A process group. Its leader is not collected until this is dropped, so its id is not reused.
    pub struct ProcessGroup(Child);

    impl ProcessGroup {
        pub fn adopt(command: &mut Command) -> io::Result<Self> {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", WATCHDOG]).process_group(0);
            shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            let leader = shell.spawn().map_err(|it| io::Error::other(format!("/bin/sh: {it}")))?;
            command.process_group(Pid::from_child(&leader).as_raw_pid());
            Ok(Self(leader))
        }

        pub fn terminate(&self) {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::TERM);
        }

        pub fn kill(&self) {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        }
    }

    impl Drop for ProcessGroup {
        fn drop(&mut self) {
            self.kill();
            let _ = self.0.wait();
        }
    }
}

/// With no process groups, only the server itself is killed.
#[cfg(not(unix))]
mod group {
    pub struct ProcessGroup;

    impl ProcessGroup {
        pub fn adopt(_: &mut std::process::Command) -> std::io::Result<Self> {
            Ok(Self)
        }

        pub fn terminate(&self) {}

        pub fn kill(&self) {}
    }
}
