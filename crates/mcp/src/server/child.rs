//! A server that is a child process. Neither it nor its own children outlive the proxy.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufReader};
use std::process::{self, ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;

use self::family::Family;
use super::Server;
use crate::lines::{lines, write_line};
use crate::message::Message;
use crate::proxy::{End, wait_until};
use crate::switchboard::Switchboard;

/// How long the server gets to end after its input is closed, and again after it is told to.
const GRACE: Duration = Duration::from_secs(1);
const EXIT_POLL: Duration = Duration::from_millis(200);

pub(super) struct Child {
    process: Arc<Mutex<process::Child>>,
    input: Mutex<Option<ChildStdin>>,
    reader: JoinHandle<()>,
    family: Family,
}

impl Child {
    pub fn start(
        program: &OsStr,
        arguments: &[OsString],
        board: &Arc<Switchboard>,
        ends: &Sender<End>,
    ) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let family = Family::adopt(&mut command)?;
        let mut process = command.spawn()?;
        let input = Mutex::new(process.stdin.take());
        let output = BufReader::new(process.stdout.take().expect("it is piped"));
        let process = Arc::new(Mutex::new(process));

        let (board, watched, reports) = (Arc::clone(board), Arc::clone(&process), ends.clone());
        let reader = thread::Builder::new().spawn(move || {
            let why = match lines(output).try_for_each(|line| line.map(|it| board.hear_line(&it))) {
                Err(error) => format!("the server was ended, since {error}"),
                Ok(()) => {
                    wait_until(GRACE, || exit_of(&watched).is_some());
                    exit_of(&watched).unwrap_or_else(|| "the server closed its output".into())
                }
            };
            let _ = reports.send(End::Server(why));
        })?;
        // The server's own children may keep its output open after it has died.
        let (watched, reports) = (Arc::clone(&process), ends.clone());
        thread::Builder::new().spawn(move || {
            loop {
                match exit_of(&watched) {
                    Some(why) => return drop(reports.send(End::Server(why))),
                    None => thread::sleep(EXIT_POLL),
                }
            }
        })?;
        Ok(Self { process, input, reader, family })
    }
}

fn exit_of(process: &Mutex<process::Child>) -> Option<String> {
    process.lock().try_wait().ok()?.map(|status| format!("the server ended ({status})"))
}

impl Server for Child {
    fn send(&self, message: &Message) -> Result<(), String> {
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
        self.input.try_lock_for(GRACE / 10).map(|mut input| input.take());
        let has_ended = || exit_of(&self.process).is_some();
        wait_until(GRACE, has_ended);
        self.family.terminate();
        wait_until(GRACE, || has_ended() && self.reader.is_finished());
        self.family.kill();
        let _ = self.process.lock().kill();
        wait_until(GRACE, || has_ended() && self.reader.is_finished());
    }
}

#[cfg(unix)]
mod family {
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command, Stdio};

    use rustix::process::{Pid, Signal, kill_process_group};

    /// Waits for its input to close, as it does however the proxy dies, and then ends its group.
    const WATCHDOG: &str = "trap '' TERM; read -r _; kill -TERM 0; sleep 1; kill -KILL 0";

    /// A process group. Its leader is not collected until this is dropped, so its id is not reused.
    pub struct Family(Child);

    impl Family {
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

    impl Drop for Family {
        fn drop(&mut self) {
            self.kill();
            let _ = self.0.wait();
        }
    }
}

/// With no process groups, only the server itself is killed.
#[cfg(not(unix))]
mod family {
    pub struct Family;

    impl Family {
        pub fn adopt(_: &mut std::process::Command) -> std::io::Result<Self> {
            Ok(Self)
        }

        pub fn terminate(&self) {}

        pub fn kill(&self) {}
    }
}
