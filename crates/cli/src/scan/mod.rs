//! `leeway scan`.

mod inputs;
mod records;
mod report;
mod run;

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};
use leeway::config::Config;
use leeway::drift::Setup;
use leeway::loops::Detector;
use leeway_formats::{Found, Scanned, Scanner, SubagentChains};

use self::inputs::{InputOrigin, ScanInput};
use self::records::{JsonRecord, Records};
use self::report::Totals;
use self::run::RunReport;
use crate::loop_flags::LoopFlags;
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

#[derive(clap::Args)]
#[command(after_help = "\
Reads OpenAI and Anthropic transcripts; Claude Code, Codex and Gemini CLI sessions; ATIF, \
SWE-agent, mini-swe-agent and OpenHands trajectories; and OpenTelemetry GenAI spans. Any of them \
may be compressed with gzip or zstd.

Example: leeway scan ~/.claude/projects

Exit codes: 0 no alarm, 1 alarms, 2 bad input.")]
pub struct Args {
    /// Files or folders of transcripts, agent logs or traces; - or none reads standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print one line of JSON per run
    #[arg(long)]
    json: bool,
    /// Also find turns that have left the task, by the [embeddings] model
    #[arg(long)]
    drift: bool,
    #[command(flatten)]
    loops: LoopFlags,
}

struct Scan {
    report: Totals,
    progress: ProgressBar,
    streak: Option<Streak>,
    chains: SubagentChains<RunPlace>,
}

/// Where a run was found.
struct RunPlace {
    file: String,
    has_lines: bool,
}

/// Records in a row that could not be read, and their lines.
#[derive(Default)]
struct Streak {
    faults: usize,
    first_unlisted: usize,
    last: usize,
}

pub fn run(args: Args, mut config: Config) -> anyhow::Result<ExitCode> {
    args.loops.apply(&mut config.loops);
    config.loops.validate()?;
    let inputs = inputs::find(&args.paths)?;
    config.drift.unspelled |= args.drift;
    let setup = Setup::new(&config, None)?;
    let bytes = inputs.iter().flatten().map(ScanInput::bytes).sum();
    let is_quick = bytes < LONG_WORK_BYTES && config.embeddings.is_none();
    let progress = if is_quick { ProgressBar::hidden() } else { ProgressBar::new(bytes) };
    progress
        .set_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?);
    let report = Totals::new(args.json);
    let mut scan = Scan { report, progress, streak: None, chains: SubagentChains::default() };
    for input in inputs {
        match input {
            Ok(input) => scan.input(&input, setup.detector())?,
            Err(problem) => scan.problem(&problem)?,
        }
    }
    for (run, place) in std::mem::take(&mut scan.chains).finish(&config.loops) {
        scan.print(&run, &place)?;
    }
    if let Some((missed, why)) = setup.missed_embeddings() {
        let texts = terminal::count(missed, "text");
        scan.problem(&format!("{texts} went without an embedding: {why}"))?;
    }
    scan.progress.finish_and_clear();
    scan.report.finish()
}

/// Faults in the input are reported and passed over. Only a failure to print is returned.
impl Scan {
    fn input(&mut self, input: &ScanInput, detector: &Detector) -> io::Result<()> {
        let mut scanner = Scanner::new(detector);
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
            Found::Run(mut run) => {
                let has_lines = !matches!(input.origin, InputOrigin::Events(_));
                if !has_lines {
                    run.line = 1;
                }
                let place = RunPlace { file: input.path.display().to_string(), has_lines };
                self.chains.sift(run, place).map_or(Ok(()), |(run, place)| self.print(&run, &place))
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

    fn print(&mut self, run: &Scanned, place: &RunPlace) -> io::Result<()> {
        let Some(text) = self.report.add(&RunReport::new(&place.file, run, place.has_lines)) else {
            return Ok(());
        };
        self.progress.suspend(|| writeln!(anstream::stdout(), "{text}"))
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
            InputOrigin::Found | InputOrigin::Events(_) => self.report.unrelated += 1,
        }
        Ok(())
    }

    fn problem(&mut self, problem: &str) -> io::Result<()> {
        self.report.problems += 1;
        self.progress.suspend(|| writeln!(anstream::stderr(), "{}", terminal::error(problem)))
    }
}

fn range(lines: RangeInclusive<usize>) -> String {
    match lines.into_inner() {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    }
}
