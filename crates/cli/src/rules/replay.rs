//! `leeway rules replay`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use leeway::config::Config;
use leeway::policy::{PastCall, Rehearsal};
use leeway::{Arguments, Labels};
use serde::Serialize;

use super::report::{self, MatchCounts};
use super::{RulesFlags, ledgers, logs};
use crate::terminal::{self, count};
use crate::{FAILED, records};

#[derive(clap::Args)]
#[command(after_help = "Example: leeway rules replay ~/.claude/projects")]
pub struct Args {
    /// Files or folders of logs, as `leeway scan` reads them; - reads standard input [default: the store's ledgers]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    flags: RulesFlags,
}

/// The calls that have been read so far.
pub struct Replay {
    pub rehearsal: Rehearsal<CallPlace>,
    /// For runs that have none of their own.
    pub labels: Labels,
    pub read: Read,
}

#[derive(Default)]
pub struct Read {
    pub runs: usize,
    pub calls: usize,
    /// Calls whose arguments were not kept whole, or are no JSON object.
    pub unreadable: usize,
    /// Faults in the input, each of which has been reported.
    pub problems: usize,
}

/// Where a call was found.
#[derive(Serialize)]
pub struct CallPlace {
    pub run: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

pub fn run(Args { paths, flags }: &Args, config: Config) -> anyhow::Result<ExitCode> {
    let rehearsal = Rehearsal::new(config.clone(), flags.via)?;
    let mut counts = MatchCounts::of(rehearsal.names());
    let mut replay = Replay { rehearsal, labels: flags.labels()?, read: Read::default() };
    if paths.is_empty() {
        ledgers::read(&records::open(config)?, &mut replay)?;
    } else {
        logs::read(paths, &mut replay)?;
    }

    let Replay { rehearsal, read, .. } = replay;
    let out = &mut anstream::stdout().lock();
    let mut untimed = 0;
    for (past, trial, place) in rehearsal.finish() {
        untimed += usize::from(past.at.0 == 0 && !trial.spends.is_empty());
        if !trial.matches.is_empty() {
            counts.add(&trial);
            report::write_past_call(out, &past, &trial, &place, flags.json)?;
        }
    }
    if !flags.json {
        counts.write(out, &read)?;
    }
    warn(read.unreadable, "could not be judged, since the arguments are not a whole JSON object")?;
    warn(untimed, "had no time, so limits counted all of those as made at once")?;
    Ok(if read.problems > 0 { FAILED.into() } else { ExitCode::SUCCESS })
}

fn warn(calls: usize, what: &str) -> std::io::Result<()> {
    if calls == 0 {
        return Ok(());
    }
    let warning = terminal::warning(&format!("{} {what}", count(calls, "call")));
    writeln!(anstream::stderr(), "{warning}")
}

impl Replay {
    /// Takes a call whose tool the rehearsal has learnt.
    pub fn add(&mut self, past: PastCall, labels: &Labels, place: CallPlace) -> anyhow::Result<()> {
        self.read.calls += 1;
        Ok(self.rehearsal.add(past, labels, place)?)
    }

    /// The arguments of a call that is known only as text. If it cannot be judged, that is counted.
    pub fn arguments(&mut self, tool: &str, text: Option<&str>) -> Option<Arguments> {
        let is_named = !tool.is_empty() && !tool.contains(char::is_control);
        let arguments = text.filter(|_| is_named).and_then(|text| Arguments::from_text(text).ok());
        self.read.unreadable += usize::from(arguments.is_none());
        arguments
    }
}
