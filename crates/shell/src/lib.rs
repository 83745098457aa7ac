//! The commands that a tool call would run, and the files that it would write.
//!
//! Nothing is run, and no file is read. This finds mistakes, and is no sandbox: a program may do
//! anything, whatever its command line says.
//!
//! ```
//! use leeway_shell::{Place, Script};
//!
//! let script = Script::parse("cd app && sudo git -C lib push -fu origin main", &Place::at("/work"));
//! let push = script.commands.last().unwrap();
//! assert!(push.has("--force"));
//! assert_eq!(push.folder.as_deref(), Some("/work/app/lib"));
//! ```

mod command;
mod patch;
mod paths;
mod pattern;
mod programs;
mod reader;
mod tools;
mod word;
mod writes;

pub use command::{Command, Unseen, Written};
pub use paths::{PathPattern, Place};
pub use pattern::CommandPattern;
pub use reader::{MAX_BYTES, MAX_COMMANDS, MAX_DEPTH};
pub use word::Word;

/// What one call would do.
#[derive(Clone, Debug, Default)]
pub struct Script {
    /// Each command that may run, in order. One that runs another, as `sudo` does, comes before it.
    pub commands: Vec<Command>,
    /// Whether it is past a limit, so that it may have more commands than these.
    pub is_cut_short: bool,
}
