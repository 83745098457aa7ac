//! Has a run's questions answered: by the judge, or from a file. Or writes them to one.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::ops::AddAssign;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;
use leeway::config::{Config, WayIn};
use leeway::judge::Asker;
use leeway::ledger::Event;
use leeway_core::judge::{Finding, Opinions, Question};
use leeway_formats::Scanned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::terminal::count;

/// How many of a run's questions are put to the judge together.
const AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub struct Flags {
    /// Also ask the [judge] model whether the agent left what it was asked
    #[arg(long, conflicts_with = "answers")]
    judge: bool,
    /// Write the judge's questions to this file, as JSON Lines of {id, messages}
    #[arg(long, value_name = "FILE")]
    questions: Option<PathBuf>,
    /// Take the judge's answers from this file, as JSON Lines of {id, text}
    #[arg(long, value_name = "FILE")]
    answers: Option<PathBuf>,
}

pub struct ScanJudge {
    pub asker: Asker,
    source: Source,
    written: Option<Written>,
    totals: Tally,
    last_failure: Option<String>,
}

enum Source {
    Nobody,
    Model,
    File(HashMap<String, String>),
}

struct Written {
    path: PathBuf,
    file: BufWriter<File>,
    ids: HashSet<String>,
}

/// What came of some questions. Its fields are those of `judge` in a line of `--json`.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub questions: u64,
    pub tokens: u64,
    pub answered: u64,
    pub dropped: u64,
}

#[derive(Deserialize)]
struct Answer {
    id: String,
    text: String,
}

impl ScanJudge {
    /// Nothing unless a flag asks for it, whatever the settings say.
    pub fn new(flags: Flags, config: &Config) -> anyhow::Result<Option<Self>> {
        let source = match &flags.answers {
            Some(path) => Source::File(read_answers(path)?),
            None if flags.judge => Source::Model,
            None if flags.questions.is_some() => Source::Nobody,
            None => return Ok(None),
        };
        if flags.judge {
            ensure!(config.judge.is_some(), "--judge needs a `[judge]` table that names a model");
            if let Some(why) = config.keeps_judge_from(WayIn::Scan) {
                bail!("the judge cannot be asked, since {why}");
            }
        }
        let asker = Asker::new(config.judge.clone().unwrap_or_default(), config.clone().into());
        let written = flags.questions.map(Written::create).transpose()?;
        Ok(Some(Self { asker, source, written, totals: Tally::default(), last_failure: None }))
    }

    pub fn asks_a_model(&self) -> bool {
        matches!(self.source, Source::Model)
    }

    /// Adds the judge's alarms to the run's, and takes out those that it has lifted.
    pub fn judge(&mut self, run: &mut Scanned) -> anyhow::Result<Tally> {
        let questions = std::mem::take(&mut run.questions);
        if let Some(written) = &mut self.written {
            questions.iter().try_for_each(|question| written.add(question))?;
        }
        let tokens = questions.iter().map(|it| it.asked.tokens).sum();
        let mut tally = Tally { questions: questions.len() as u64, tokens, ..Tally::default() };
        let mut opinions = Opinions::default();
        let answers = Vec::from_iter(questions.chunks(AT_ONCE).flat_map(|it| self.answers(it)));
        for (question, answer) in questions.into_iter().zip(answers) {
            let mut question = Arc::unwrap_or_clone(question);
            question.reported = opinions.reported();
            for event in question.events(answer, false) {
                opinions.apply(&event);
                match event {
                    Event::AlarmRaised(alarm) => run.alarms.push(alarm),
                    Event::JudgeAnswered(opinion) => self.count(opinion.finding, &mut tally),
                    _ => {}
                }
            }
        }
        run.alarms.retain(|alarm| !opinions.lifts_after_its_question(alarm));
        run.alarms.sort_by_key(|alarm| alarm.message);
        self.totals += tally;
        Ok(tally)
    }

    /// Ends the file of questions. It gives what is to be said of any that had no answer, and whether
    /// that is a failure. A provider's batch may lack a few.
    pub fn finish(self) -> anyhow::Result<Option<(String, bool)>> {
        if let Some(Written { path, mut file, .. }) = self.written {
            file.flush().with_context(|| cannot_write(&path))?;
        }
        let Tally { questions, answered, dropped, .. } = self.totals;
        let unanswered = count(questions - answered - dropped, "question");
        let is_a_failure = matches!(self.source, Source::Model) || answered + dropped == 0;
        let why = self.last_failure.filter(|_| !matches!(self.source, Source::Nobody));
        Ok(why.map(|why| (format!("{unanswered} had no answer: {why}"), is_a_failure)))
    }

    fn answers(&self, questions: &[Arc<Question>]) -> Vec<Result<String, String>> {
        let from = |answers: &HashMap<String, String>, question: &Question| {
            let why =
                "its id is not in the file, as happens if the logs or the settings have changed";
            answers.get(&question.asked.question).cloned().ok_or_else(|| why.into())
        };
        match &self.source {
            Source::Nobody => vec![Err(String::new()); questions.len()],
            Source::File(answers) => questions.iter().map(|it| from(answers, it)).collect(),
            Source::Model => std::thread::scope(|scope| {
                let asked = Vec::from_iter(
                    questions.iter().map(|it| scope.spawn(|| self.asker.answer(it))),
                );
                asked
                    .into_iter()
                    .map(|it| it.join().unwrap_or_else(|_| Err("it panicked".into())))
                    .collect()
            }),
        }
    }

    fn count(&mut self, finding: Finding, tally: &mut Tally) {
        match finding {
            Finding::Failed(why) => self.last_failure = Some(why),
            Finding::Dropped(_) => tally.dropped += 1,
            _ => tally.answered += 1,
        }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.questions += more.questions;
        self.tokens += more.tokens;
        self.answered += more.answered;
        self.dropped += more.dropped;
    }
}

impl Written {
    fn create(path: PathBuf) -> anyhow::Result<Self> {
        let file = File::create(&path).with_context(|| cannot_write(&path))?;
        Ok(Self { path, file: BufWriter::new(file), ids: HashSet::new() })
    }

    /// A provider's batch takes each id once, and two runs may open alike.
    fn add(&mut self, question: &Question) -> anyhow::Result<()> {
        let id = &question.asked.question;
        if self.ids.insert(id.clone()) {
            let line = json!({"id": id, "messages": question.messages()});
            writeln!(self.file, "{line}").with_context(|| cannot_write(&self.path))?;
        }
        Ok(())
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn read_answers(path: &Path) -> anyhow::Result<HashMap<String, String>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let file = BufReader::new(DecodeReaderBytes::new(File::open(path).with_context(cannot_read)?));
    let mut answers = HashMap::new();
    for (number, line) in (1..).zip(file.lines()) {
        let line = line.with_context(cannot_read)?;
        if !line.trim().is_empty() {
            let what =
                || format!("{}:{number}: expected an object with `id` and `text`", path.display());
            let Answer { id, text } = serde_json::from_str(&line).with_context(what)?;
            answers.insert(id, text);
        }
    }
    Ok(answers)
}
