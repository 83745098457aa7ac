//! A folder in which the real command runs, with nothing of this machine's environment.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

pub struct Folder {
    root: TempDir,
    /// The subfolder that commands start in.
    pub current: &'static str,
    pub variables: Vec<(String, String)>,
}

impl Folder {
    pub fn with(settings: &str) -> Self {
        let folder = Self { root: TempDir::new().unwrap(), current: ".", variables: Vec::new() };
        folder.write("leeway.toml", settings);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// A command line with no quoting.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_leeway"));
        command.current_dir(self.path(self.current)).env_clear().env("HOME", self.root.path());
        command.envs(self.variables.clone()).args(line.split_whitespace());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// All that a command prints, given `input`.
    pub fn run(&self, line: &str, input: &str) -> String {
        self.write("input", input);
        let input = fs::File::open(self.path("input")).unwrap();
        let output = self.command(line).stdin(input).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }
}
