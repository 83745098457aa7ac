//! `leeway rules try --command`: what was found in the text.

use std::io::{self, Write};

use leeway::policy::Reading;
use serde::Serialize;

use crate::records::words;
use crate::terminal::{DIM, plain};

/// What a line of JSON says beside the verdict.
#[derive(Serialize)]
pub struct Found {
    commands: Vec<FoundCommand>,
    /// The entries of `[commands]` that let a part of it happen once.
    once: Vec<String>,
}

#[derive(Serialize)]
struct FoundCommand {
    text: String,
    writes: Vec<String>,
    outside: bool,
    unseen: Option<&'static str>,
    #[serde(skip)]
    why_unseen: Option<String>,
}

impl Found {
    pub fn new(reading: Reading, once: Vec<String>) -> Self {
        let commands = reading.script.commands.into_iter().map(|it| FoundCommand {
            outside: it.writes.iter().any(|it| it.is_outside),
            writes: it.writes.into_iter().map(|it| it.path).collect(),
            unseen: it.unseen.map(|it| it.name()),
            why_unseen: it.unseen.map(|it| it.to_string()),
            text: it.text,
        });
        Self { commands: commands.collect(), once }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        self.once.iter().try_for_each(|name| {
            writeln!(out, "  once  `{}` is not run a second time", plain(name))
        })?;
        for FoundCommand { text, writes, outside, why_unseen, .. } in &self.commands {
            if !text.is_empty() {
                writeln!(out, "  {DIM}runs{DIM:#}  {}", words::brief(text, words::BRIEF))?;
            }
            if !writes.is_empty() {
                let place = if *outside { ", outside the repository" } else { "" };
                writeln!(
                    out,
                    "        {DIM}writes {}{place}{DIM:#}",
                    words::brief(writes.join(", "), words::BRIEF)
                )?;
            }
            if let Some(why) = why_unseen {
                writeln!(out, "        {DIM}unseen: {why}{DIM:#}")?;
            }
        }
        Ok(())
    }
}
