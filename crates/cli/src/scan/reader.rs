//! Reads files of logs and transcripts, and hands on each run in them.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use leeway_formats::{Found, Scanned, Scanner};

use super::database;
use super::inputs::{InputOrigin, Inputs, ScanInput};
use super::records::{self, JsonRecord, Records};
use crate::terminal;

/// Less input than this is scanned before a progress bar could be read.
const LONG_WORK_BYTES: u64 = 8 << 20;
/// How much is read before it is scanned, so that every core has work.
const BATCH_BYTES: usize = 4 << 20;
/// What a record costs to hold, besides its text.
const RECORD_BYTES: usize = 256;
/// After this many faults in a row, as in a file that is not JSON, the rest are given as one range.
const LISTED_FAULTS: usize = 10;
const UNKNOWN: &str = "no `messages` list, and not a log of a kind that `leeway scan --help` names";

/// Takes what a [`Reader`] finds.
pub trait Sink {
    /// Takes a run, and gives what is to be printed for it now.
    fn take(&mut self, run: Scanned, place: RunPlace) -> anyhow::Result<Option<String>>;

    /// A fault in the input was reported.
    fn note_problem(&mut self);

    /// A file in a folder had no run in it.
    fn note_unrelated(&mut self) {}
}

pub struct Reader<'a, S> {
    sink: &'a mut S,
    progress: ProgressBar,
    streak: Option<Streak>,
}

/// Where a run was found.
pub struct RunPlace {
    pub file: String,
    /// A run that is spread over several files has no lines to point to.
    pub has_lines: bool,
}

/// Records in a row that could not be read, and their lines.
#[derive(Default)]
struct Streak {
    faults: usize,
    first_unlisted: usize,
    last: usize,
}

/// Faults in the input are reported and passed over. Only a failure to print is returned.
impl<'a, S: Sink> Reader<'a, S> {
    /// It shows its progress if the `inputs` are large, or if each run `is_slow` to scan.
    pub fn new(sink: &'a mut S, inputs: &Inputs, is_slow: bool) -> anyhow::Result<Self> {
        let bytes = inputs.iter().flatten().map(ScanInput::bytes).sum();
        let is_quick = bytes < LONG_WORK_BYTES && !is_slow;
        let progress = if is_quick { ProgressBar::hidden() } else { ProgressBar::new(bytes) };
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        progress.set_style(style);
        Ok(Self { sink, progress, streak: None })
    }

    /// Reads each input with a new scanner.
    pub fn read<'d>(mut self, inputs: Inputs, scanner: impl Fn() -> Scanner<'d>) -> io::Result<()> {
        for input in inputs {
            match input {
                Ok(input) => self.input(&input, scanner())?,
                Err(problem) => self.problem(&problem)?,
            }
        }
        self.progress.finish_and_clear();
        Ok(())
    }

    fn input(&mut self, input: &ScanInput, mut scanner: Scanner<'_>) -> io::Result<()> {
        for file in input.files() {
            self.file(input, file, &mut scanner)?;
            self.end_streak(file)?;
        }
        scanner.finish().into_iter().try_for_each(|found| self.found(input, &input.path, found))
    }

    fn file(
        &mut self,
        input: &ScanInput,
        file: &Path,
        scanner: &mut Scanner<'_>,
    ) -> io::Result<()> {
        let name = file.display();
        if database::is_one(file) {
            return self.database(input, scanner);
        }
        let mut records = match input.open(file, &self.progress) {
            Ok(reader) => Records::new(reader, records::MAX_BYTES),
            Err(error) => return self.problem(&format!("{name}: {error}")),
        };
        // What comes down a pipe is reported as it comes.
        let batch_bytes = if matches!(input.origin, InputOrigin::Stdin) { 0 } else { BATCH_BYTES };
        let mut is_empty = true;
        let mut batch = Vec::new();
        let mut bytes = 0;
        loop {
            let problem = match records.next() {
                Ok(Some(JsonRecord { line, text: Some(text) })) => {
                    bytes += text.len() + RECORD_BYTES;
                    batch.push((text, line));
                    None
                }
                Ok(Some(JsonRecord { line, text: None })) => {
                    let limit = records::MAX_BYTES >> 20;
                    Some(format!("{name}:{line}: larger than the limit of {limit} MiB"))
                }
                Ok(None) if is_empty => return self.unrelated(input, "it is empty"),
                Ok(None) => return self.batch(input, file, scanner, batch),
                Err(error) => {
                    self.batch(input, file, scanner, batch)?;
                    return self.problem(&format!("{name}:{}: {error}", records.line()));
                }
            };
            if bytes > batch_bytes || is_empty || problem.is_some() {
                self.batch(input, file, scanner, std::mem::take(&mut batch))?;
                bytes = 0;
            }
            if let Some(problem) = problem {
                self.problem(&problem)?;
            }
            is_empty = false;
        }
    }

    fn database(&mut self, input: &ScanInput, scanner: &mut Scanner<'_>) -> io::Result<()> {
        let mut printed = Ok(());
        let read = database::read(&input.path, |export| {
            printed = self.batch(input, &input.path, scanner, vec![(export.into_bytes(), 1)]);
            printed.is_ok()
        });
        printed?;
        read.or_else(|error| self.problem(&format!("{}: {error}", input.path.display())))
    }

    fn batch(
        &mut self,
        input: &ScanInput,
        file: &Path,
        scanner: &mut Scanner<'_>,
        records: Vec<(Vec<u8>, usize)>,
    ) -> io::Result<()> {
        let records: Vec<_> = records.iter().map(|(text, line)| (&text[..], *line)).collect();
        for found in scanner.read_all(&records) {
            if !matches!(found[..], [Found::Unreadable { .. }]) {
                self.end_streak(file)?;
            }
            found.into_iter().try_for_each(|found| self.found(input, file, found))?;
        }
        Ok(())
    }

    fn found(&mut self, input: &ScanInput, file: &Path, found: Found) -> io::Result<()> {
        let name = file.display();
        match found {
            Found::Run(run) if run.is_quoted && has_its_own_file(file, &run) => Ok(()),
            Found::Run(mut run) => {
                let has_lines = !matches!(input.origin, InputOrigin::Events(_));
                if !has_lines {
                    run.line = 1;
                }
                let place = RunPlace { file: input.path.display().to_string(), has_lines };
                let text = self.sink.take(run, place).map_err(io::Error::other)?;
                let print = |text| self.progress.suspend(|| writeln!(anstream::stdout(), "{text}"));
                text.map_or(Ok(()), print)
            }
            Found::Unreadable { line, error } => {
                let streak = self.streak.get_or_insert_default();
                streak.faults += 1;
                streak.last = line;
                if streak.faults <= LISTED_FAULTS + 1 {
                    streak.first_unlisted = line;
                }
                if streak.faults > LISTED_FAULTS {
                    return Ok(());
                }
                self.problem(&format!("{name}:{line}: {error}"))
            }
            Found::Unknown(lines) => self.problem(&format!("{name}:{}: {UNKNOWN}", range(lines))),
            Found::Unrelated => self.unrelated(input, UNKNOWN),
        }
    }

    fn end_streak(&mut self, file: &Path) -> io::Result<()> {
        let Some(streak) = self.streak.take().filter(|streak| streak.faults > LISTED_FAULTS) else {
            return Ok(());
        };
        let lines = range(streak.first_unlisted..=streak.last);
        let more = terminal::count(streak.faults - LISTED_FAULTS, "more record");
        self.problem(&format!("{}:{lines}: {more} could not be read", file.display()))
    }

    /// A file with no run in it is a problem only if it was asked for by name.
    fn unrelated(&mut self, input: &ScanInput, why: &str) -> io::Result<()> {
        match input.origin {
            InputOrigin::Stdin | InputOrigin::Named => {
                return self.problem(&format!("{}: {why}", input.path.display()));
            }
            InputOrigin::Found | InputOrigin::Events(_) => self.sink.note_unrelated(),
        }
        Ok(())
    }

    fn problem(&mut self, problem: &str) -> io::Result<()> {
        self.sink.note_problem();
        self.progress.suspend(|| writeln!(anstream::stderr(), "{}", terminal::error(problem)))
    }
}

/// Whether a subagent that was read from its session's log has a log of its own beside that.
fn has_its_own_file(session: &Path, subagent: &Scanned) -> bool {
    let id = subagent.id.as_deref().and_then(|id| id.rsplit('/').next()).unwrap_or_default();
    let name = format!("agent-{id}.jsonl");
    session.with_extension("").join("subagents").join(&name).exists()
        || session.with_file_name(name).exists()
}

fn range(lines: RangeInclusive<usize>) -> String {
    match lines.into_inner() {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    }
}
