//! Loop detection alone, with no store.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use leeway::loops::{Alarm, Detector, Event, Step};
use leeway::{Json, Refusal};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::request::operations;
use crate::values::Text;
use crate::{Fault, lock};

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
    pub(crate) fn new(blank: Detector) -> Self {
        let clock = Mutex::new(Clock { last_step: Instant::now(), reading: Duration::ZERO });
        Self { current: Mutex::new(blank.clone()), blank, clock }
    }
}

#[derive(Deserialize, JsonSchema)]
struct FinishedStep {
    tool: Text,
    arguments: Text,
    result: Text,
    thought: Option<Text>,
    #[serde(default)]
    failed: bool,
    duration: Option<Json>,
}

operations! {
    impl DetectorObject as Detector(self, request) {
        fn record(step: FinishedStep) -> Option<Alarm> {
            let mut taken = Step::new(&step.tool.0, &step.arguments.0, &step.result.0);
            taken.thought = step.thought.as_ref().map_or("", |thought| &thought.0);
            taken.failed = step.failed;
            taken.took = step.duration.as_ref().map(duration).transpose()?;
            let mut detector = lock(&self.current);
            let began = lock(&self.clock).step(taken.took.unwrap_or_default());
            detector.observe(0, Event::Clock(began));
            detector.record(&taken)
        }
        fn admit(tool: Text, arguments: Text) -> () {
            if let Some(alarm) = lock(&self.current).check(&tool.0, &arguments.0) {
                return Err(Refusal::LoopBlocked(Box::new(alarm)).into());
            }
        }
        fn inspect(transcript: Json) -> Vec<Alarm> {
            leeway_formats::scan(transcript.text().as_bytes(), &self.blank)?.alarms
        }
        fn stopped() -> Option<Alarm> { lock(&self.current).stopped().cloned() }
        fn reset() -> () { lock(&self.current).reset() }
    }
}

fn duration(seconds: &Json) -> Result<Duration, Fault> {
    let duration = seconds.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    duration.ok_or_else(|| Fault::invalid("`duration` must be a number, and not below 0"))
}
