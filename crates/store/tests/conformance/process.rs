//! Other processes that use a SQLite store.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::{env, fs, io};

use crate::{batch, bodies, id, open, take};

/// A process with a store open. It obeys a line at a time, and is killed when this is dropped.
pub struct Agent {
    child: Child,
    answers: BufReader<ChildStderr>,
}

impl Agent {
    /// It works in `folder`, and has `home` as its home. The error is the store's.
    pub fn start(folder: &Path, home: &Path, url: &str) -> Result<Self, String> {
        let mut child = Command::new(env::current_exe().unwrap())
            .args(["--exact", "process::agent", "--ignored", "--nocapture"])
            .current_dir(folder)
            .env("HOME", home)
            .env("STORE", url)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut agent = Self { answers: BufReader::new(child.stderr.take().unwrap()), child };
        let answer = agent.answer();
        if answer == "ok" { Ok(agent) } else { Err(answer) }
    }

    /// One that uses `store.db` in `folder`.
    pub fn at(folder: &Path) -> Self {
        Self::start(folder, folder, "sqlite:///store.db").unwrap()
    }

    pub fn ask(&mut self, line: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        self.answer()
    }

    #[track_caller]
    pub fn tell(&mut self, lines: &[&str]) {
        for line in lines {
            assert_eq!(self.ask(line), "ok", "{line}");
        }
    }

    pub fn close(mut self) {
        drop(self.child.stdin.take());
        assert!(self.child.wait().unwrap().success());
    }

    fn answer(&mut self) -> String {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        line.trim().into()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[test]
#[ignore = "it is the process that other tests start"]
fn agent() {
    let Ok(url) = env::var("STORE") else { return };
    let answer = |text: &str| writeln!(io::stderr(), "{text}").unwrap();
    let store = match open(&url) {
        Ok(store) => store,
        Err(error) => return answer(&error.to_string()),
    };
    answer("ok");
    for line in io::stdin().lines() {
        match line.unwrap().split_once(' ').unwrap() {
            ("take", run) => _ = take(&*store, run),
            ("search", folder) => read_every_file(folder.as_ref()),
            ("append", body) => {
                let length = store.run(&id("r")).unwrap().unwrap().length;
                store.append(batch("r", length, None, &[body])).unwrap();
            }
            (_, run) => {
                answer(&bodies(&*store, run).join(" "));
                continue;
            }
        }
        answer("ok");
    }
}

/// What a tool does that searches a folder.
fn read_every_file(folder: &Path) {
    for entry in fs::read_dir(folder).unwrap() {
        let _ = fs::read(entry.unwrap().path());
    }
}

/// Plain SQLite, which locks as earlier releases do.
pub fn sqlite3(folder: &Path, sql: &str) -> String {
    let arguments = ["-cmd", ".timeout 60000", "store.db", sql];
    let output = Command::new("sqlite3").current_dir(folder).args(arguments).output();
    let output = output.expect("sqlite3 is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}
