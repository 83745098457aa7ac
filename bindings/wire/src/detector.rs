//! Loop detection alone, with no store.

use std::sync::{Arc, Mutex};

use leeway::embeddings::{self, Embeddings};
use leeway::loops::{Detector, Settings, Step};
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
        Ok(Self { current: Mutex::new(blank.clone()), blank })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    /// The tool, arguments, result, thought and whether it failed: unnamed, since speed counts here.
    Record(Text, Text, Text, Text, bool),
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
            Operation::Record(tool, arguments, result, thought, failed) => {
                let mut step = Step::new(&tool.0, &arguments.0, &result.0);
                (step.thought, step.failed) = (&thought.0, failed);
                answer(current().record(&step))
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
