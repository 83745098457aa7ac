//! A script that provides a server, and takes orders for it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

/// A server of one's own. It ends when it is dropped, or with this process.
pub struct Server {
    script: Mutex<(Child, BufReader<ChildStdout>)>,
    /// What the script printed first, which begins with a store's URL.
    pub(crate) greeting: String,
}

impl Server {
    /// Starts the server of `scripts/NAME`. If that fails, so does the test.
    pub(crate) fn start(name: &str) -> Self {
        let mut script =
            Command::new(format!("{}/../../scripts/{name}", env!("CARGO_MANIFEST_DIR")));
        let mut child =
            script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("the script runs");
        let mut answers = BufReader::new(child.stdout.take().expect("it is piped"));
        let greeting = read_line(&mut answers);
        assert!(!greeting.is_empty(), "scripts/{name} did not start its server");
        Self { script: Mutex::new((child, answers)), greeting }
    }

    /// The URL of its first store.
    pub fn url(&self) -> &str {
        self.greeting.split(' ').next().unwrap_or_default()
    }

    /// Stops the server at once, so that it must recover from its log.
    pub fn crash(&self) {
        self.execute("crash");
    }

    /// Starts it again on the same port, after a [`crash`](Self::crash).
    pub fn recover(&self) {
        self.execute("start");
    }

    /// Has the script obey one order, which must succeed, and gives its answer.
    pub fn execute(&self, order: &str) -> String {
        let (child, answers) = &mut *self.script.lock().expect("no order has failed");
        writeln!(child.stdin.as_ref().expect("it is piped"), "{order}")
            .expect("the script listens");
        read_line(answers).strip_prefix("done").expect(order).trim().into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Ok((child, _)) = self.script.get_mut() {
            // This closes its input first, which is its cue.
            let _ = child.wait();
        }
    }
}

fn read_line(answers: &mut impl BufRead) -> String {
    answers.lines().next().and_then(Result::ok).unwrap_or_default()
}
