//! Loop detection alone, with no store.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use leeway::embeddings::{self, Embeddings};
use leeway::loops::{Detector, Event, Settings, Step};
use leeway::{Error, Json, Refusal};
use serde::Deserialize;

use crate::values::Text;
use crate::{Answer, Fault, Object, Request, answer, lock};

#[derive(Deserialize)]
pub(crate) struct DetectorOptions {
    settings: Settings,
    embeddings: Option<embeddings::Settings>,
    has_embedder: bool,
}

pub(crate) struct DetectorObject {
    blank: Detector,
    current: Mutex<Detector>,
    clock: Mutex<Clock>,
}

/// The host's clock, which runs ahead when steps are said to have taken longer than has passed.
struct Clock {
    last_step: Instant,
    reading: Duration,
}

impl Clock {
    /// Takes a step that has just ended, and returns when it began.
    fn step(&mut self, took: Duration) -> Duration {
        let passed = std::mem::replace(&mut self.last_step, Instant::now()).elapsed();
        let began = self.reading.saturating_add(passed.saturating_sub(took));
        self.reading = began.saturating_add(took);
        began
    }
}

impl DetectorObject {
    pub(crate) fn new(options: DetectorOptions, request: &Request<'_>) -> Result<Self, Fault> {
        options.settings.validate().map_err(Fault::invalid)?;
        let mut blank = Detector::new(options.settings);
        if options.has_embedder {
            blank = blank.with_embedder(Arc::new(request.host()?));
        } else if let Some(settings) = options.embeddings {
            blank =
                blank.with_embedder(Arc::new(Embeddings::open(&settings).map_err(Error::from)?));
        }
        let clock = Mutex::new(Clock { last_step: Instant::now(), reading: Duration::ZERO });
        Ok(Self { current: Mutex::new(blank.clone()), blank, clock })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    /// The tool, arguments, result, thought, whether it failed and the seconds that it took. They
    /// are unnamed, since speed counts here.
    Record(Text, Text, Text, Text, bool, Option<Json>),
    Admit {
        tool: Text,
        arguments: Text,
    },
    Inspect {
        transcript: Json,
    },
    Stopped {},
    Reset {},
}

impl Object for DetectorObject {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        let current = || lock(&self.current);
        match request.operation()? {
            Operation::Record(tool, arguments, result, thought, failed, seconds) => {
                let mut step = Step::new(&tool.0, &arguments.0, &result.0);
                (step.thought, step.failed) = (&thought.0, failed);
                step.took = seconds.as_ref().map(duration).transpose()?;
                let mut detector = current();
                let began = lock(&self.clock).step(step.took.unwrap_or_default());
                detector.observe(0, Event::Clock(began));
                answer(detector.record(&step))
            }
            Operation::Admit { tool, arguments } => match current().check(&tool.0, &arguments.0) {
                Some(alarm) => Err(Refusal::LoopBlocked(Box::new(alarm)).into()),
                None => answer(()),
            },
            Operation::Inspect { transcript } => {
                answer(leeway_formats::scan(transcript.text().as_bytes(), &self.blank)?.alarms)
            }
            Operation::Stopped {} => answer(current().stopped()),
            Operation::Reset {} => {
                current().reset();
                answer(())
            }
        }
    }
}

fn duration(seconds: &Json) -> Result<Duration, Fault> {
    let duration = seconds.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    duration.ok_or_else(|| Fault::invalid("a step's duration must be a number, and not below 0"))
}
