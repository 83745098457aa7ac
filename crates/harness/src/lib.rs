//! A real PostgreSQL for tests, from `scripts/postgres`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

/// A server of one's own. It ends when it is dropped, or with this process.
pub struct Postgres {
    script: Mutex<(Child, BufReader<ChildStdout>)>,
    url: String,
    /// The file of the certificate that vouches for the server, as 127.0.0.1.
    pub root_certificate: String,
}

impl Postgres {
    /// Starts a server. If that fails, so does the test.
    pub fn start() -> Self {
        let mut script =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/postgres"));
        let mut child =
            script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("the script runs");
        let mut answers = BufReader::new(child.stdout.take().expect("it is piped"));
        let first = read_line(&mut answers);
        let (url, root) = first.split_once(' ').expect("PostgreSQL starts");
        Self {
            script: Mutex::new((child, answers)),
            url: url.into(),
            root_certificate: root.into(),
        }
    }

    /// The server of all the tests in this process that leave it running.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::start);
        &SHARED
    }

    /// The URL of a new, empty schema, and its name.
    pub fn new_schema(&self) -> (String, String) {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test_{}", MADE.fetch_add(1, Ordering::Relaxed));
        self.execute(&format!("CREATE SCHEMA {name}"));
        (format!("{}?options=-csearch_path%3D{name}", self.url), name)
    }

    /// Stops the server at once, with no checkpoint, so that it must recover from its log.
    pub fn crash(&self) {
        self.execute("crash");
    }

    /// Starts it again on the same port, after a [`crash`](Self::crash).
    pub fn recover(&self) {
        self.execute("start");
    }

    /// Runs one line of SQL, which must succeed.
    pub fn execute(&self, order: &str) {
        let (child, answers) = &mut *self.script.lock().expect("no order has failed");
        writeln!(child.stdin.as_ref().expect("it is piped"), "{order}")
            .expect("the script listens");
        assert_eq!(read_line(answers), "done", "{order}");
    }
}

impl Drop for Postgres {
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
