//! `leeway scan`.

mod database;
mod inputs;
mod judge;
mod money;
mod page;
mod preset;
mod reader;
mod records;
mod report;
mod run;
mod seen;

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use leeway::config::Config;
use leeway::drift::Setup;
use leeway_formats::{Scanned, Scanner, SubagentChains};

pub use self::inputs::find;
use self::judge::ScanJudge;
use self::page::Findings;
use self::preset::PresetTrial;
pub use self::reader::{Reader, RunPlace, Sink};
use self::report::Totals;
use self::run::RunReport;
pub use self::seen::Seen;
use crate::loop_flags::LoopFlags;
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "\
Reads OpenAI and Anthropic transcripts; Claude Code, Codex, Gemini CLI, opencode, pi, Copilot CLI \
and Cline sessions; Leeway's audit exports; ATIF, \
SWE-agent, mini-swe-agent and OpenHands trajectories; and OpenTelemetry GenAI spans. Any of them \
may be compressed with gzip or zstd.

Example: leeway scan ~/.claude/projects

Exit codes: 0 no alarm, 1 alarms, 2 bad input, or the judge or the embedder failed.")]
pub struct Args {
    /// Files or folders of transcripts, agent logs or traces; - or none reads standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print one line of JSON per run
    #[arg(long)]
    json: bool,
    /// Also write one page, with charts and each finding in its context
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also find turns that have left the task, by the [embeddings] model
    #[arg(long)]
    drift: bool,
    #[command(flatten)]
    judge: judge::Flags,
    #[command(flatten)]
    loops: LoopFlags,
}

struct Scan {
    report: Totals,
    chains: SubagentChains<RunPlace>,
    preset: PresetTrial,
    /// The name of the project in each folder.
    projects: HashMap<String, String>,
    findings: Option<Findings>,
    judge: Option<ScanJudge>,
}

pub fn run(args: Args, mut config: Config) -> anyhow::Result<ExitCode> {
    args.loops.apply(&mut config.loops);
    config.loops.validate()?;
    let inputs = inputs::find(&args.paths)?;
    config.drift.unspelled |= args.drift;
    let setup = Setup::new(&config, None)?;
    let judge = ScanJudge::new(args.judge, &config)?;
    let mut detector = setup.detector().clone();
    if let Some(judge) = &judge {
        detector = detector.with_lookout(judge.asker.lookout_for_transcripts());
    }
    let is_slow =
        config.embeddings.is_some() || judge.as_ref().is_some_and(ScanJudge::asks_a_model);
    let mut scan = Scan {
        judge,
        report: Totals::new(args.json, config.prices.clone()),
        chains: SubagentChains::default(),
        preset: PresetTrial::new()?,
        projects: HashMap::new(),
        findings: args.html.is_some().then(Findings::default),
    };
    let reader = Reader::new(&mut scan, &inputs, is_slow)?;
    let scanner = || Scanner::new(&detector).keeping_calls_of_logs();
    reader
        .read(inputs, || if args.html.is_some() { scanner().keeping_calls() } else { scanner() })?;
    for (run, place) in std::mem::take(&mut scan.chains).finish(&config.loops) {
        if let Some(text) = scan.describe(run, &place)? {
            writeln!(anstream::stdout(), "{text}")?;
        }
    }
    if let Some((missed, why)) = setup.missed_embeddings() {
        let problem =
            format!("{} went without an embedding: {why}", terminal::count(missed, "text"));
        writeln!(anstream::stderr(), "{}", terminal::error(&problem))?;
        scan.report.embedder_failed = true;
    }
    if let Some((words, is_a_failure)) =
        scan.judge.take().map(ScanJudge::finish).transpose()?.flatten()
    {
        if is_a_failure {
            writeln!(anstream::stderr(), "{}", terminal::error(&words))?;
            scan.report.judge_failed = true;
        } else {
            writeln!(anstream::stderr(), "{}", terminal::warning(&words))?;
        }
    }
    if let Some((file, findings)) = args.html.zip(scan.findings).filter(|_| scan.report.runs > 0) {
        let written = std::fs::write(&file, page::render(&scan.report, &findings));
        written.with_context(|| format!("cannot write {}", file.display()))?;
    }
    scan.report.finish()
}

impl Scan {
    fn describe(&mut self, mut run: Scanned, place: &RunPlace) -> anyhow::Result<Option<String>> {
        let judged = self.judge.as_mut().map(|judge| judge.judge(&mut run)).transpose()?;
        let run = &run;
        let project = run.folder.clone().map(|folder| {
            let name = |folder: &String| match Path::new(folder).has_root()
                && Path::new(folder).exists()
            {
                true => leeway::repository_name(Path::new(folder)),
                false => folder.clone(),
            };
            self.projects.entry(folder).or_insert_with_key(name).clone()
        });
        let cost = self.report.money.add(run, project.as_deref());
        let mut report = RunReport::new(place, run, project, cost, self.preset.catches(run));
        report.judge = judged;
        if let Some(findings) = &mut self.findings {
            findings.add(&report);
        }
        Ok(self.report.add(&report))
    }
}

impl Sink for Scan {
    fn take(&mut self, run: Scanned, place: RunPlace) -> anyhow::Result<Option<String>> {
        self.chains.sift(run, place).map_or(Ok(None), |(run, place)| self.describe(run, &place))
    }

    fn note_problem(&mut self) {
        self.report.problems += 1;
    }

    fn note_unrelated(&mut self) {
        self.report.unrelated += 1;
    }
}
