//! `leeway scan`.

mod inputs;
mod reader;
mod records;
mod report;
mod run;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use leeway::config::Config;
use leeway::drift::Setup;
use leeway_formats::{Scanned, Scanner, SubagentChains};

pub use self::inputs::find;
pub use self::reader::{Reader, RunPlace, Sink};
use self::report::Totals;
use self::run::RunReport;
use crate::loop_flags::LoopFlags;
use crate::terminal;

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
    chains: SubagentChains<RunPlace>,
}

pub fn run(args: Args, mut config: Config) -> anyhow::Result<ExitCode> {
    args.loops.apply(&mut config.loops);
    config.loops.validate()?;
    let inputs = inputs::find(&args.paths)?;
    config.drift.unspelled |= args.drift;
    let setup = Setup::new(&config, None)?;
    let mut scan = Scan { report: Totals::new(args.json), chains: SubagentChains::default() };
    let reader = Reader::new(&mut scan, &inputs, config.embeddings.is_some())?;
    reader.read(inputs, || Scanner::new(setup.detector()))?;
    for (run, place) in std::mem::take(&mut scan.chains).finish(&config.loops) {
        if let Some(text) = scan.describe(&run, &place) {
            writeln!(anstream::stdout(), "{text}")?;
        }
    }
    if let Some((missed, why)) = setup.missed_embeddings() {
        let problem =
            format!("{} went without an embedding: {why}", terminal::count(missed, "text"));
        writeln!(anstream::stderr(), "{}", terminal::error(&problem))?;
        scan.note_problem();
    }
    scan.report.finish()
}

impl Scan {
    fn describe(&mut self, run: &Scanned, place: &RunPlace) -> Option<String> {
        self.report.add(&RunReport::new(&place.file, run, place.has_lines))
    }
}

impl Sink for Scan {
    fn take(&mut self, run: Scanned, place: RunPlace) -> anyhow::Result<Option<String>> {
        Ok(self.chains.sift(run, place).and_then(|(run, place)| self.describe(&run, &place)))
    }

    fn note_problem(&mut self) {
        self.report.problems += 1;
    }

    fn note_unrelated(&mut self) {
        self.report.unrelated += 1;
    }
}
